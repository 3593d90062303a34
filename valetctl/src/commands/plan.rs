//! `plan`

use anyhow::{Result, bail, ensure};
use clap::Args;
use jiff::Timestamp;
use serde::Serialize;
use valet_planner::catalog::Source;
use valet_planner::pools::{Move, Reason};
use valet_planner::report::{self, GroupPreview, UnlabelledPod};

use crate::drifted::{self, WorkloadEntry};
use crate::exit_status::ExitStatus;
use crate::input::Input;
use crate::options::{Files, Global};
use crate::output::{self, Tone, count, paint, printable, some_of, table};
use crate::{load, overlay};

#[derive(Args)]
#[command(after_help = "Nothing is written. The status is 1 if running pods would be left misplaced.

Example:
  valetctl group create work jobs:2:LabelAndTaint rest:DEFAULT --dry-run | valetctl plan -f -")]
pub struct Plan {
    #[command(flatten)]
    files: Files,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    moves: Vec<MoveEntry>,
    /// The files' groups, as they would end up.
    groups: Vec<GroupEntry>,
    /// Only those that the files are the cause of.
    misplaced: Vec<WorkloadEntry>,
    left_without_label: Vec<UnlabelledPod>,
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
    /// Under `releaseNodes: Idle`.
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
        let input = Input::read(&self.files.filename)?;
        let cluster = global.connect().await?;
        let mut before = load::rules(&cluster, None).await?;
        let mut after = before.clone();
        let given =
            overlay::everything(&mut after, &input, global.namespace.as_deref().unwrap_or(cluster.namespace()))?;
        let has_namespace = input.objects().any(|object| object.kind == "Namespace");
        ensure!(has_namespace || !given.is_empty(), "the input has no group, rule or namespace");
        if let Some(group) = report::immutable_change(&before.catalog, &after.catalog) {
            bail!("{group}: spec.existingLabel cannot be changed; create a new group");
        }

        load::nodes_and_owners(&cluster, None, &mut before).await?;
        let pods = cluster.pods(None).await?;
        let volumes = cluster.volumes().await?.inspect_err(|warning| output::warn(warning)).ok();
        let preview = report::preview(
            before.view(),
            &after.catalog,
            &after.namespaces,
            &pods,
            volumes.as_ref(),
            Timestamp::now(),
        );
        let paused: Vec<_> =
            preview.groups.iter().filter(|it| it.reason == "Paused").map(|it| it.name.clone()).collect();
        let groups = preview.groups.into_iter().filter(|it| given.contains(&Source::Group(it.name.as_str().into())));
        let report = Report {
            moves: preview.moves.into_iter().map(|it| MoveEntry::new(it, &paused)).collect(),
            groups: groups.map(GroupEntry::from).collect(),
            misplaced: drifted::entries(global, preview.misplaced),
            left_without_label: preview.left_without_label,
        };
        global.output.report(&report, render)?;
        Ok(ExitStatus::findings_if(!report.misplaced.is_empty() || !report.left_without_label.is_empty()))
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
    text += &drifted::render(&report.misplaced);
    if !report.left_without_label.is_empty() {
        let pods: Vec<_> =
            report.left_without_label.iter().map(|pod| format!("{}/{}", pod.namespace, pod.name)).collect();
        let note =
            format!("Left without their pool's label, which releaseNodes: Idle would prevent: {}", some_of(&pods));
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
    let made: Vec<_> = report.moves.iter().filter(|it| !it.held).collect();
    let paced = match made.iter().filter(|it| it.paced).count() {
        0 => String::new(),
        paced => format!(" ({paced} paced)"),
    };
    let misplaced = drifted::pods_in(&report.misplaced);
    let summary = format!("{}{paced}, {} left misplaced", count(made.len(), "move"), count(misplaced, "running pod"));
    text + &paint(if misplaced == 0 { Tone::Good } else { Tone::Bad }, summary) + "\n"
}
