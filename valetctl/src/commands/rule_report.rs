//! `rule report`

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use valet_planner::cluster::Kind;
use valet_planner::report::{self, RuleRow};

use crate::exit_status::ExitStatus;
use crate::load;
use crate::options::Global;
use crate::output::table;

#[derive(Serialize)]
struct Report {
    rules: Vec<RuleRow>,
}

pub async fn run(global: &Global) -> Result<ExitStatus> {
    let (cluster, namespace) = (global.connect().await?, global.namespace.as_deref());
    let mut state = load::rules(&cluster, namespace).await?;
    cluster.load(&mut state, Kind::Pod, namespace).await?;
    let rules = report::rules(&state, namespace);
    global.output.report(&Report { rules }, render)?;
    Ok(ExitStatus::Success)
}

fn render(report: &Report) -> String {
    if report.rules.is_empty() {
        return "There is no rule.\n".into();
    }
    let rows = report.rules.iter().map(|rule| {
        let selects = match rule.state {
            "Invalid" => rule.problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "),
            _ if rule.selects.is_empty() => "every pod".into(),
            _ => rule.selects.join("; "),
        };
        let namespace = rule.namespace.clone().unwrap_or_default();
        [
            rule.name.to_string(),
            namespace,
            rule.pods.to_string(),
            rule.last_matched.map(|time| format!("{} ago", age(time))).unwrap_or_default(),
            rule.priority.to_string(),
            rule.mode(),
            rule.state.into(),
            selects,
        ]
    });
    table(["RULE", "NAMESPACE", "PODS", "LAST MATCH", "PRIORITY", "MODE", "STATE", "SELECTS"], rows)
}

/// In its largest unit, once there are two of that.
fn age(time: Timestamp) -> String {
    let seconds = time.duration_until(Timestamp::now()).as_secs().max(0);
    let (size, unit) =
        [(86_400, 'd'), (3600, 'h'), (60, 'm')].into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}
