//! `assignment report`

use anyhow::Result;
use serde::Serialize;
use valet_api::v1alpha1::Action;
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
    let state = load::rules(&cluster, namespace).await?;
    let rules = report::rules(state.view(), &cluster.pods(namespace).await?);
    global.output.report(&Report { rules }, render)?;
    Ok(ExitStatus::Success)
}

fn render(report: &Report) -> String {
    if report.rules.is_empty() {
        return "There is no rule.\n".into();
    }
    let rows = report.rules.iter().map(|rule| {
        let mode = match rule.action {
            Action::Audit => "Audit".into(),
            _ if rule.enforced => "Enforced".into(),
            _ => format!("{:?}", rule.strategy),
        };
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
            rule.priority.to_string(),
            mode,
            rule.state.into(),
            selects,
        ]
    });
    table(["RULE", "NAMESPACE", "PODS", "PRIORITY", "MODE", "STATE", "SELECTS"], rows)
}
