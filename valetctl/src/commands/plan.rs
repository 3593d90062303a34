//! `plan`

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};
use clap::Args;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use valet_api::GroupStatus;
use valet_client::{Query, Resource};
use valet_planner::diagnose::{Site, Stage};
use valet_planner::nodes::{self, Group, Node, Reason, Snapshot, Workload};
use valet_planner::pods::Source;

use crate::exit_status::ExitStatus;
use crate::input::Input;
use crate::options::{Files, Global};
use crate::output::{Tone, count, paint, printable, table};
use crate::owners::Owners;
use crate::setting::Setting;
use crate::strays::{self, Flock, Strays};

/// One group may select by another's label, and then settles a round after it.
const MAX_ROUNDS: usize = 16;

#[derive(Args)]
#[command(after_help = "Nothing is written. The status is 1 if running pods would be left misplaced.

Example:
  valetctl group create work jobs:2:LabelAndTaint rest:DEFAULT --dry-run | valetctl plan -f -")]
pub struct Plan {
    #[command(flatten)]
    files: Files,
}

#[derive(Serialize)]
struct Report {
    moves: Vec<Move>,
    /// The files' groups, as they would end up.
    groups: Vec<GroupEnd>,
    /// Only those that the files are the cause of.
    misplaced: Vec<Flock>,
}

#[derive(Serialize)]
struct Move {
    node: String,
    group: String,
    from: Option<String>,
    to: Option<String>,
    reason: Reason,
    /// It counts toward `maxMovesPerMinute`.
    paced: bool,
    /// The group is paused, so that the move waits.
    paused: bool,
}

#[derive(Serialize)]
struct GroupEnd {
    name: String,
    pools: String,
    reason: String,
    message: String,
}

impl Plan {
    pub async fn run(self, global: &Global) -> Result<ExitStatus> {
        let input = Input::read(&self.files.filename)?;
        let cluster = global.connect().await?;
        let before = Setting::fetch(&cluster, None).await?;
        let mut after = before.clone();
        let given = after.overlay(&input, global.namespace.as_deref().unwrap_or(cluster.namespace()))?;
        let has_namespace = input.objects().any(|object| object.kind == "Namespace");
        ensure!(has_namespace || !given.is_empty(), "the input has no group, rule or namespace");
        for (source, stored) in &before.definitions.0 {
            let same = stored["spec"]["existingLabel"] == after.definitions.0[source]["spec"]["existingLabel"];
            ensure!(same, "{source}: spec.existingLabel cannot be changed; create a new group");
        }

        let now: Vec<Node> = cluster.list(Query::all(Resource::NODES)).await?;
        let mut then = now.clone();
        let (moves, statuses) = settle(&mut then, &after.definitions.stored_groups()?, &cluster.workload().await?);
        let groups = statuses.into_iter().filter(|(name, _)| given.contains(&Source::Group(name.as_str().into())));

        let (old_book, new_book) = (before.rulebook(), after.rulebook());
        let sites = now.iter().zip(&then).map(|(now, then)| (now.name.as_str(), (Site::from(now), Site::from(then))));
        let sites: HashMap<_, _> = sites.collect();
        let (owners, mut misplaced) = (Owners::fetch(&cluster, None).await?, Strays::default());
        let judge = |pod: Value| {
            let stored = owners.stored(&pod);
            let Stage::Running(node) = stored.stage() else { return };
            let Some((now, then)) = sites.get(node) else { return };
            let mut reasons = new_book.misplaced(&stored, then);
            if !reasons.is_empty() {
                let known = old_book.misplaced(&stored, now);
                reasons.retain(|reason| !known.contains(reason));
            }
            misplaced.add(&owners, &pod, Some(node), reasons);
        };
        cluster.each(Query::all(Resource::PODS), judge).await?;

        let report =
            Report { moves, groups: groups.map(GroupEnd::from).collect(), misplaced: misplaced.into_flocks(global) };
        global.output.report(&report, render)?;
        Ok(ExitStatus::findings_if(!report.misplaced.is_empty()))
    }
}

/// Does to the views what the controller would do to the nodes.
fn settle(nodes: &mut [Node], groups: &[Group], pods: &Workload) -> (Vec<Move>, BTreeMap<String, GroupStatus>) {
    let (now, mut moves, mut statuses) = (Timestamp::now(), Vec::new(), BTreeMap::new());
    for round in 0..MAX_ROUNDS {
        let plan = nodes::target(&Snapshot::new(&*nodes, groups, Some(pods)), now);
        statuses = plan.groups.into_iter().map(|group| (group.name, group.status)).collect();
        // A paused group's moves come up in every round.
        moves.extend(plan.moves.into_iter().filter(|it| round == 0 || !it.held).map(|it| Move {
            node: it.node,
            group: it.group,
            from: it.from,
            to: it.to,
            reason: it.reason,
            paced: it.paced,
            paused: it.held,
        }));
        if plan.writes.is_empty() {
            break;
        }
        let writes: HashMap<_, _> = plan.writes.iter().map(|write| (write.node.as_str(), write)).collect();
        for node in nodes.iter_mut() {
            if let Some(write) = writes.get(node.name.as_str()) {
                write.apply(node);
            }
        }
    }
    moves.sort_by(|a, b| (&a.group, &a.node).cmp(&(&b.group, &b.node)));
    (moves, statuses)
}

impl From<(String, GroupStatus)> for GroupEnd {
    fn from((name, status): (String, GroupStatus)) -> Self {
        let pools: Vec<_> =
            status.assignments.iter().map(|it| format!("{} {}/{}", it.name, it.current, it.desired)).collect();
        let ready = status.conditions.into_iter().find(|condition| condition.type_ == "Ready");
        let (reason, message) = ready.map(|ready| (ready.reason, ready.message)).unwrap_or_default();
        Self { name, pools: pools.join(", "), reason, message }
    }
}

fn render(report: &Report) -> String {
    let mut text = String::new();
    if !report.moves.is_empty() {
        let rows = report.moves.iter().map(|it| {
            let reason = format!("{}{}", it.reason, if it.paused { " (once the group is resumed)" } else { "" });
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
    text += &strays::render(&report.misplaced);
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
    let made: Vec<_> = report.moves.iter().filter(|it| !it.paused).collect();
    let paced = match made.iter().filter(|it| it.paced).count() {
        0 => String::new(),
        paced => format!(" ({paced} paced)"),
    };
    let misplaced = strays::pods_in(&report.misplaced);
    let summary = format!("{}{paced}, {} left misplaced", count(made.len(), "move"), count(misplaced, "running pod"));
    text + &paint(if misplaced == 0 { Tone::Good } else { Tone::Bad }, summary) + "\n"
}
