//! `plan`

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgGroup, Args, ValueHint};
use serde::Serialize;
use valet_planner::catalog::Source;
use valet_planner::pools::{Move, Reason};
use valet_planner::report::{self, GroupPreview, Override, SplitRow, UnlabelledPod};

use crate::drifted::{self, WorkloadEntry};
use crate::exit_status::ExitStatus;
use crate::load;
use crate::options::Global;
use crate::output::{Tone, count, paint, printable, some_of, table};
use valet_manifests::ObjectName;
use valet_manifests::{Input, overlay};

#[derive(Args)]
#[command(group = ArgGroup::new("change").required(true).multiple(true))]
#[command(
    after_help = "Nothing is written. The status is 1 if running pods would be left misplaced, or a workload with \
no node.

Examples:
  valetctl group create work jobs:2:LabelAndTaint rest:DEFAULT --dry-run | valetctl plan -f -
  valetctl plan --delete cpar/jobs
  valetctl plan --enforce"
)]
pub struct Plan {
    /// Files, folders, or - for standard input
    #[arg(short, long, group = "change", num_args = 1.., value_name = "PATH", value_hint = ValueHint::AnyPath)]
    filename: Vec<PathBuf>,
    /// A group or a rule to delete: nag/NAME, cpar/NAME or par/NAME
    #[arg(long, group = "change", num_args = 1.., value_name = "KIND/NAME", value_parser = ObjectName::parse)]
    delete: Vec<ObjectName>,
    /// Give audited rules action: Apply, and audited pools access: Exclusive
    #[arg(long, group = "change")]
    enforce: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    moves: Vec<MoveEntry>,
    /// The files' groups, as they would end up.
    groups: Vec<GroupEntry>,
    /// Here and in the next two, only those that the change is the cause of.
    misplaced: Vec<WorkloadEntry>,
    pending: Vec<WorkloadEntry>,
    idle: Vec<WorkloadEntry>,
    left_without_label: Vec<UnlabelledPod>,
    /// Those that the change brings or alters.
    splits: Vec<SplitRow>,
    /// The workloads' own values that the change has a rule replace.
    overridden: Vec<Override>,
    /// The files' rules and groups that would select no pod or no node.
    selecting_nothing: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MoveEntry {
    node: String,
    group: String,
    from: Option<String>,
    to: Option<String>,
    reason: Reason,
    /// It counts toward `maxMovesPerMinute`.
    paced: bool,
    /// The group is paused, so that the move waits.
    paused: bool,
    /// The move waits, for whatever reason.
    held: bool,
    /// Those that depend on its label.
    waits_for_pods: usize,
}

#[derive(Serialize)]
struct GroupEntry {
    name: String,
    pools: String,
    reason: String,
    message: String,
}

impl Plan {
    pub async fn run(self, global: &Global) -> Result<ExitStatus> {
        let input = Input::read(&self.filename)?;
        let cluster = global.connect().await?;
        let mut before = load::rules(&cluster, None).await?;
        let mut after = before.clone();
        let namespace = global.namespace.as_deref().unwrap_or(cluster.namespace());
        let given = load::files(&mut after, &input, namespace)?.groups_and_rules;
        if let Some(problem) =
            overlay::obstacle_to_preview(&before, &after, &input, &given).filter(|_| !self.filename.is_empty())
        {
            bail!(problem);
        }
        for name in &self.delete {
            let source = Source::of_object(&name.kind, namespace, &name.name);
            let source = source
                .with_context(|| format!("cannot preview deleting {name}; give nag/NAME, cpar/NAME or par/NAME"))?;
            let place =
                if name.kind == "PodAssignmentRule" { format!(" in the namespace {namespace}") } else { String::new() };
            ensure!(after.catalog.contains(&source), "there is no {source}{place}");
            after.catalog.delete(&source);
        }
        if self.enforce {
            after.catalog.enforce();
        }

        load::rest(&cluster, None, &mut before).await?;
        let preview = report::preview(load::view(&before), &after.catalog, &after.namespaces, &given);
        let has_findings = preview.needs_attention();
        let summary = paint(preview.severity().map_or(Tone::Good, Tone::from), preview.summary());
        let paused: Vec<_> =
            preview.groups.iter().filter(|it| it.reason == "Paused").map(|it| it.name.clone()).collect();
        let groups = preview.groups.into_iter().filter(|it| given.contains(&Source::Group(it.name.as_str().into())));
        let report = Report {
            moves: preview.moves.into_iter().map(|it| MoveEntry::new(it, &paused)).collect(),
            groups: groups.map(GroupEntry::from).collect(),
            misplaced: drifted::entries(global, preview.drift.misplaced),
            pending: drifted::entries(global, preview.drift.pending),
            idle: drifted::entries(global, preview.drift.idle),
            left_without_label: preview.left_without_label,
            splits: preview.drift.splits,
            overridden: preview.overridden,
            selecting_nothing: preview.selecting_nothing.iter().map(Source::to_string).collect(),
        };
        global.output.report(&report, |report| format!("{}{summary}\n", render(report)))?;
        Ok(ExitStatus::findings_if(has_findings))
    }
}

impl MoveEntry {
    fn new(Move { node, group, from, to, reason, paced, held, waits_for_pods, .. }: Move, paused: &[String]) -> Self {
        Self { paused: paused.contains(&group), node, group, from, to, reason, paced, held, waits_for_pods }
    }

    fn condition(&self) -> String {
        match self.waits_for_pods {
            _ if self.paused => " (once the group is resumed)".into(),
            0 if self.held => " (held back)".into(),
            0 => String::new(),
            pods => format!(" (after {})", count(pods, "dependent pod")),
        }
    }
}

impl From<GroupPreview> for GroupEntry {
    fn from(GroupPreview { name, pools, reason, message }: GroupPreview) -> Self {
        let pools: Vec<_> = pools.iter().map(|it| format!("{} {}/{}", it.name, it.current, it.desired)).collect();
        Self { name, pools: pools.join(", "), reason, message }
    }
}

fn render(report: &Report) -> String {
    let mut text = String::new();
    if !report.moves.is_empty() {
        let rows = report.moves.iter().map(|it| {
            let reason = format!("{}{}", it.reason, it.condition());
            [
                it.node.clone(),
                it.group.clone(),
                it.from.clone().unwrap_or_default(),
                it.to.clone().unwrap_or_default(),
                reason,
            ]
        });
        text += &(table(["NODE", "GROUP", "FROM", "TO", "REASON"], rows) + "\n");
    }
    if !report.splits.is_empty() {
        let rows = report
            .splits
            .iter()
            .map(|it| [it.namespace.clone(), it.owner.clone(), it.rule.to_string(), it.to_string()]);
        text += &(table(["NAMESPACE", "OWNER", "SPLIT BY", "PODS NOW/WANTED"], rows) + "\n");
    }
    if !report.overridden.is_empty() {
        let rows = report.overridden.iter().map(|it| [it.namespace.clone(), it.owner.clone(), it.value.clone()]);
        text += &(table(["NAMESPACE", "OWNER", "A RULE OVERRIDES ITS OWN"], rows) + "\n");
    }
    text.extend([&report.misplaced, &report.pending, &report.idle].map(|workloads| drifted::render(workloads)));
    if !report.left_without_label.is_empty() {
        let pods: Vec<_> =
            report.left_without_label.iter().map(|pod| format!("{}/{}", pod.namespace, pod.name)).collect();
        let ends_pool = |it: &MoveEntry| matches!(it.reason, Reason::GroupDeleted | Reason::AssignmentDropped);
        let remedy = if report.moves.iter().any(ends_pool) { "" } else { ", which releaseNodes: Idle would prevent" };
        let note = format!("Left without their pool's label{remedy}: {}", some_of(&pods));
        text += &(paint(Tone::Caution, printable(&note)) + "\n");
    }
    for group in &report.groups {
        let state = match group.reason.as_str() {
            "Satisfied" => paint(Tone::Good, &group.reason),
            _ => paint(Tone::Caution, printable(&format!("{}: {}", group.reason, group.message))),
        };
        text += &format!(
            "nag/{} would have {} ({state})\n",
            group.name,
            if group.pools.is_empty() { "no pool" } else { &group.pools }
        );
    }
    text
}
