//! `assignment report`

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use valet_api::{Action, MergeStrategy};
use valet_client::{Query, Resource};
use valet_planner::diagnose::{Stage, StoredPod};
use valet_planner::pods::Source;
use valet_planner::{Selector, validate};

use crate::exit_status::ExitStatus;
use crate::options::Global;
use crate::output::table;
use crate::setting::Setting;

#[derive(Serialize)]
struct Report {
    rules: Vec<Rule>,
}

#[derive(Serialize)]
struct Rule {
    name: String,
    namespace: Option<String>,
    /// The running pods that it selects today.
    pods: usize,
    priority: i32,
    strategy: MergeStrategy,
    action: Action,
    enforced: bool,
    selects: Vec<String>,
    /// Valid, Invalid or UnknownPool.
    state: &'static str,
    problems: Vec<String>,
}

pub async fn run(global: &Global) -> Result<ExitStatus> {
    let (cluster, namespace) = (global.connect().await?, global.namespace.as_deref());
    let setting = Setting::fetch(&cluster, namespace).await?;
    let (book, groups) = (setting.rulebook(), setting.definitions.groups());
    let mut pods = HashMap::<Source, usize>::new();
    let tally = |pod: Value| {
        let pod = StoredPod::new(&pod, None);
        if matches!(pod.stage(), Stage::Running(_)) {
            book.selecting(&pod).into_iter().for_each(|source| *pods.entry(source).or_default() += 1);
        }
    };
    cluster.each(Query::within(Resource::PODS, namespace), tally).await?;

    let rules = setting.definitions.0.iter().filter_map(|(source, object)| {
        let Source::Rule(id) = source else { return None };
        let report = validate::rule(id.kind(), &object["spec"]);
        let (state, problems) =
            match report.spec.as_ref().map(|spec| validate::unknown_pools(spec, |name| groups.get(name))) {
                None => ("Invalid", report.errors),
                Some(unknown) => (if unknown.is_empty() { "Valid" } else { "UnknownPool" }, unknown),
            };
        let spec = report.spec.or_else(|| serde_json::from_value(object["spec"].clone()).ok()).unwrap_or_default();
        let selects = [
            ("", Selector::new(&spec.target_labels, spec.target_selector.as_ref()).to_string()),
            ("namespace ", Selector::new(&Default::default(), spec.namespace_selector.as_ref()).to_string()),
            ("owner ", spec.target_owner_kinds.join(" or ")),
            ("owner not ", spec.exclude_owner_kinds.join(" or ")),
            ("asks for ", spec.target_resources.join(" or ")),
        ];
        Some(Rule {
            name: source.to_string(),
            namespace: id.namespace().map(Into::into),
            pods: pods.get(source).copied().unwrap_or_default(),
            priority: spec.priority,
            strategy: spec.scheduling.merge_strategy,
            action: spec.action,
            enforced: spec.enforced,
            selects: selects
                .iter()
                .filter(|(_, what)| !what.is_empty())
                .map(|(by, what)| format!("{by}{what}"))
                .collect(),
            state,
            problems: problems.iter().map(ToString::to_string).collect(),
        })
    });
    global.output.report(&Report { rules: rules.collect() }, render)?;
    Ok(ExitStatus::Success)
}

fn render(report: &Report) -> String {
    if report.rules.is_empty() {
        return "There is no rule.\n".into();
    }
    let rows = report.rules.iter().map(|rule| {
        let mode = match rule.action {
            Action::Audit => "Audit".into(),
            Action::Apply if rule.enforced => "Enforced".into(),
            Action::Apply => format!("{:?}", rule.strategy),
        };
        let selects = match rule.state {
            "Invalid" => rule.problems.join("; "),
            _ if rule.selects.is_empty() => "every pod".into(),
            _ => rule.selects.join("; "),
        };
        let namespace = rule.namespace.clone().unwrap_or_default();
        [
            rule.name.clone(),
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
