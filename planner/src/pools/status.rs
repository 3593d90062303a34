//! What a group's status should say.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use valet_api::v1alpha1::{AssignmentStatus, GroupStatus};

use super::dependents::GroupPods;
use super::group_node::GroupNode;
use super::solver::DesiredState;
use super::steps::Step;
use crate::catalog::{Group, GroupMode, Membership, Scope};
use crate::k8s::{Selector, condition};
use crate::text;

/// More would not fit a line of `kubectl get`.
const POOLS_IN_SUMMARY: usize = 6;

const NODES_NAMED: usize = 5;

/// Why none of a group's moves is made.
pub(super) enum Stop {
    Paused,
    /// With the names of the other groups of its circle.
    Unstable(String),
    /// It waits for the list of pods.
    Pods,
    /// It waits for rules that may be applied with it.
    Rules,
}

/// What stands between a group and its target. Nodes are given by position.
#[derive(Default)]
pub(super) struct Progress {
    pub stop: Option<Stop>,
    /// Unavailable members that keep their label.
    pub kept: BTreeSet<usize>,
    /// Members that wait for their pods, and since when.
    pub draining: BTreeMap<usize, Timestamp>,
    /// For each elastic pool by name, the pods that it has stopped growing for.
    pub futile: BTreeMap<String, usize>,
}

/// The status of a group that valet keeps, before the steps are carried out.
pub(super) fn planned(
    group: &Group,
    nodes: &[GroupNode],
    target: &DesiredState,
    steps: &[Step],
    progress: &Progress,
    pods: &GroupPods,
) -> GroupStatus {
    let mut statuses = statuses(group, nodes);
    let mut short = Vec::new();
    for (pool, size) in statuses.iter_mut().zip(&target.sizes) {
        // How many nodes would cover the missing capacity is unknown, but it is one at least.
        pool.desired = count(size.wanted.max(size.count + usize::from(size.lacks_capacity())));
        if size.count < size.wanted {
            short.push(format!("{} can have {} of {} nodes", pool.name, size.count, size.wanted));
        } else if size.is_short() {
            short.push(format!("{} cannot cover capacityDesired", pool.name));
        }
    }
    if let Some(default) = statuses.get_mut(target.sizes.len()) {
        let memberships = nodes.iter().zip(&target.memberships);
        let is_left_over = |at: usize, node: &GroupNode| {
            group.layout.leftover(node.object) == Membership::Default && node.matched && !progress.kept.contains(&at)
        };
        let left_over =
            memberships.enumerate().filter(|(at, (node, desired))| desired.pool.is_none() && is_left_over(*at, node));
        default.desired = count(left_over.count());
    }

    let left = steps.len();
    let (reason, message) = match &progress.stop {
        Some(Stop::Paused) => ("Paused", format!("spec.paused is set; nodes that would move: {left}")),
        Some(Stop::Unstable(others)) => {
            let cause =
                format!("this group and {others} select nodes by each other's labels, and would move them for ever");
            ("Unstable", format!("{cause}; change a selector"))
        }
        _ if group.mode == GroupMode::Cleaning => {
            ("Moving", format!("the group is being deleted; nodes to clean: {left}"))
        }
        Some(Stop::Pods) => ("Moving", "waiting for the list of pods, to choose nodes by what runs on them".into()),
        Some(Stop::Rules) => ("Moving", "waiting a moment for rules that name the new pools".into()),
        None if steps.iter().any(|step| step.held && step.paced && !progress.draining.contains_key(&step.node)) => {
            ("Moving", format!("nodes to move, paced by maxMovesPerMinute: {left}"))
        }
        None if left > 0 => ("Moving", format!("nodes to move: {left}")),
        None if !short.is_empty() => ("NotEnoughNodes", condition::summary(&short)),
        None => ("Satisfied", "every assignment has its nodes".into()),
    };
    let message = Vec::from_iter(std::iter::once(message).chain(notes(nodes, progress, pods))).join("; ");
    status(group, nodes, statuses, reason, message, pods.now)
}

/// An exclusive pool has to see every pod.
pub(super) fn note_scope(status: &mut GroupStatus, group: &Group, scope: &Scope) {
    // The status of a group that is orphaning its nodes is the stored one.
    if group.closed.is_some()
        && group.mode != GroupMode::Orphaning
        && let (Some(gap), Some(ready)) = (scope.gap_in(&Selector::default()), status.conditions.first_mut())
    {
        ready.message +=
            &format!("; its exclusive pools do not keep out pods that fail {gap} in webhook.objectSelector");
    }
}

/// What the group waits for or works around.
fn notes(nodes: &[GroupNode], progress: &Progress, pods: &GroupPods) -> Vec<String> {
    let name = |at: usize| nodes[at].object.name.clone();
    let with_pods = |at: usize| match (pods.dependents(at).pods, pods.bound(at).filter_map(|pod| pod.describe()).min())
    {
        (0, _) => name(at),
        (count, Some(example)) => {
            format!("{} ({}, such as {})", name(at), pods_in_words(count), text::line(&example, 120))
        }
        (count, None) => format!("{} ({})", name(at), pods_in_words(count)),
    };
    let list = |heading: &str, all: Vec<usize>, entry: &dyn Fn(usize) -> String| {
        let mut shown: Vec<_> = all.iter().take(NODES_NAMED).map(|&at| entry(at)).collect();
        shown.extend((all.len() > NODES_NAMED).then(|| format!("and {} more", all.len() - NODES_NAMED)));
        (!all.is_empty()).then(|| format!("{heading}: {}", shown.join(", ")))
    };
    let lists = [
        list("leaving once no pod depends on them", progress.draining.keys().copied().collect(), &with_pods),
        list("unavailable, and keeping their label for now", progress.kept.iter().copied().collect(), &with_pods),
        list("refusing writes", (0..nodes.len()).filter(|&at| nodes[at].is_unwritable).collect(), &name),
    ];
    let futile = progress.futile.iter().take(NODES_NAMED);
    let futile = futile.map(|(pool, &count)| {
        format!("{pool} has stopped growing for {} that a new node did not help", pods_in_words(count))
    });
    lists.into_iter().flatten().chain(futile).collect()
}

fn pods_in_words(count: usize) -> String {
    format!("{count} {}", if count == 1 { "pod" } else { "pods" })
}

/// The status of a group with `existingLabel`, whose pools are as large as they are.
pub(super) fn observed(group: &Group, nodes: &[GroupNode], now: Timestamp) -> GroupStatus {
    let message = format!("the members are the nodes with the label {}", group.layout.keys.member);
    status(group, nodes, statuses(group, nodes), "Satisfied", message, now)
}

pub(super) fn invalid(group: &Group, now: Timestamp) -> GroupStatus {
    status(group, &[], Vec::new(), "Invalid", condition::summary(&group.errors), now)
}

fn statuses(group: &Group, nodes: &[GroupNode]) -> Vec<AssignmentStatus> {
    let mut statuses: Vec<_> = vec![AssignmentStatus::default(); group.layout.all_pools().count()];
    statuses.iter_mut().zip(group.layout.all_pools()).for_each(|(status, pool)| status.name.clone_from(&pool.name));
    for node in nodes {
        if let Some(at) = group.layout.position(node.membership) {
            statuses[at].desired += 1;
            statuses[at].current += 1;
            statuses[at].available += u32::from(node.is_available());
        }
    }
    statuses
}

fn status(
    group: &Group,
    nodes: &[GroupNode],
    assignments: Vec<AssignmentStatus>,
    reason: &str,
    message: String,
    now: Timestamp,
) -> GroupStatus {
    let shown = assignments.iter().take(POOLS_IN_SUMMARY);
    let mut pools: Vec<_> = shown.map(|it| format!("{}={}/{}", it.name, it.current, it.desired)).collect();
    if assignments.len() > POOLS_IN_SUMMARY {
        pools.push(format!("+{}", assignments.len() - POOLS_IN_SUMMARY));
    }
    let ready = reason == "Satisfied";
    let (mut status, generation) = (group.status.clone(), group.meta.generation);
    status.observed_generation = generation;
    status.num_matched = count(nodes.iter().filter(|node| node.matched).count());
    (status.assignments, status.summary) = (assignments, pools.join(","));
    status.conditions = condition::with_ready(&group.status.conditions, ready, reason, message, generation, now);
    status
}

fn count(nodes: usize) -> u32 {
    nodes.try_into().unwrap_or(u32::MAX)
}
