//! What a group's status should say.

use std::collections::BTreeMap;

use jiff::Timestamp;
use valet_api::v1alpha1::{Access, AssignmentStatus, GroupStatus};

use super::autoscaled::AutoscaledNodes;
use super::dependents::GroupPods;
use super::group_node::GroupNode;
use super::progress::{Progress, Stop};
use super::solver::DesiredState;
use super::steps::Step;
use crate::catalog::{Group, GroupMode, Membership, Pool, REMEDIES, Scope};
use crate::k8s::{Selector, condition};

/// More would not fit a line of `kubectl get`.
const POOLS_IN_SUMMARY: usize = 6;

/// The status of a group that valet keeps, before the steps are carried out.
pub(super) fn planned(
    group: &Group,
    nodes: &[GroupNode],
    target: &DesiredState,
    steps: &[Step],
    progress: &Progress,
    pods: &GroupPods,
    autoscaled: &AutoscaledNodes,
) -> GroupStatus {
    let mut statuses = statuses(group, nodes);
    let mut short = Vec::new();
    for (pool, size) in statuses.iter_mut().zip(&target.sizes) {
        // How many nodes would cover the missing capacity is unknown, but it is one at least.
        pool.desired = count(size.wanted.max(size.count + usize::from(size.lacks_capacity())));
        if size.count < size.wanted {
            short.push(format!("{} can have {} of {} nodes", pool.name, size.count, size.wanted));
        } else if size.is_short() {
            short.push(format!("{} lacks {} of its capacityDesired", pool.name, size.missing()));
        }
    }
    if let Some(default) = statuses.get_mut(target.sizes.len()) {
        let memberships = nodes.iter().zip(&target.memberships);
        let is_left_over = |at: usize, node: &GroupNode| {
            node.leftover == Membership::Default && node.matched && !progress.kept.contains(&at)
        };
        let left_over =
            memberships.enumerate().filter(|(at, (node, desired))| desired.pool.is_none() && is_left_over(*at, node));
        default.desired = count(left_over.count());
    }

    let is_denied_nodes = |membership: Membership| {
        let Some(concern) = autoscaled.concern(membership) else { return false };
        let mut candidates = nodes.iter().zip(&target.memberships).filter(|(node, desired)| {
            concern.pool.selects(node.object) && (membership != Membership::Default || desired.pool.is_none())
        });
        candidates.any(|(node, _)| autoscaled.keeps_out(membership, node.object))
    };
    let mut short_pools = (0..target.sizes.len()).filter(|&pool| target.sizes[pool].is_short()).map(Membership::Pool);
    if let Some(default) = group.layout.default.as_ref().filter(|_| is_denied_nodes(Membership::Default)) {
        short.push(format!("{} cannot have every node that is left over", default.name));
    }
    let is_autoscaled = short_pools.any(is_denied_nodes) || is_denied_nodes(Membership::Default);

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
        None if progress.awaits_pods => {
            ("Moving", "waiting for the list of pods, to see which depend on a node".into())
        }
        None if steps.iter().any(|step| step.held && step.paced && !progress.draining.contains_key(&step.node)) => {
            ("Moving", format!("nodes to move, paced by maxMovesPerMinute: {left}"))
        }
        None if left > 0 => ("Moving", format!("nodes to move: {left}")),
        None if is_autoscaled => ("Autoscaled", condition::summary(&short)),
        None if !short.is_empty() => ("NotEnoughNodes", condition::summary(&short)),
        None => ("Satisfied", "every pool has its nodes".into()),
    };
    let mut parts = vec![message];
    parts.extend(progress.notes(nodes, pods));
    parts.extend(autoscaler_note(group, autoscaled));
    let mut status = status(group, nodes, statuses, reason, parts.join("; "), pods.now);
    status.former_assignments = former_statuses(group, nodes);
    status
}

fn autoscaler_note(group: &Group, autoscaled: &AutoscaledNodes) -> Option<String> {
    let causes = Vec::from_iter(autoscaled.concerns.iter().map(|concern| concern.pool.describe(concern.autoscaler)));
    let effect =
        if group.heeds_autoscalers() { "" } else { "; this group is older than valet 0.2, and takes nodes that scale" };
    (!causes.is_empty()).then(|| format!("{}{effect}; {REMEDIES}", condition::summary(&causes)))
}

/// Of the pools that the spec no longer has, those whose label is still on a node.
fn former_statuses(group: &Group, nodes: &[GroupNode]) -> Vec<AssignmentStatus> {
    let emptied = |pool: &AssignmentStatus| AssignmentStatus { desired: 0, current: 0, available: 0, ..pool.clone() };
    let mut former = BTreeMap::from_iter(group.former_pools().map(|pool| (&*pool.name, emptied(pool))));
    for node in nodes {
        if let Some(pool) = node.object.label(&group.layout.keys.member).and_then(|name| former.get_mut(name)) {
            pool.current += 1;
            pool.available += u32::from(node.is_available());
        }
    }
    former.into_values().filter(|pool| pool.current > 0).collect()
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

/// The status of a group with `existingLabel`, whose pools are as large as they are.
pub(super) fn observed(group: &Group, nodes: &[GroupNode], now: Timestamp) -> GroupStatus {
    let message = format!("the members are the nodes with the label {}", group.layout.keys.member);
    status(group, nodes, statuses(group, nodes), "Satisfied", message, now)
}

pub(super) fn invalid(group: &Group, now: Timestamp) -> GroupStatus {
    let mut status = status(group, &[], Vec::new(), "Invalid", condition::summary(&group.errors), now);
    // No node is relabelled meanwhile, and the edit that mends the group may rename any of its pools.
    status.former_assignments = [&group.status.assignments[..], &group.status.former_assignments].concat();
    status
}

fn statuses(group: &Group, nodes: &[GroupNode]) -> Vec<AssignmentStatus> {
    let without_members = |pool: &Pool| AssignmentStatus {
        name: pool.name.clone(),
        access: Some(pool.access).filter(|access| *access == Access::Exclusive),
        release_nodes: pool.release_nodes,
        ..AssignmentStatus::default()
    };
    let mut statuses = Vec::from_iter(group.layout.all_pools().map(without_members));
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
    status.heeds_autoscalers = group.is_new_to_autoscalers();
    status.num_matched = count(nodes.iter().filter(|node| node.matched).count());
    (status.assignments, status.summary) = (assignments, pools.join(","));
    status.conditions = condition::with_ready(&group.status.conditions, ready, reason, message, generation, now);
    status
}

fn count(nodes: usize) -> u32 {
    nodes.try_into().unwrap_or(u32::MAX)
}
