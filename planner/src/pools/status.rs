//! What a group's status should say.

use jiff::Timestamp;
use valet_api::v1alpha1::{AssignmentStatus, GroupStatus};

use super::group_node::GroupNode;
use super::solver::DesiredState;
use super::steps::Step;
use crate::catalog::{Group, GroupMode};
use crate::k8s::condition;

/// More would not fit a line of `kubectl get`.
const POOLS_IN_SUMMARY: usize = 6;

/// The status of a group that valet keeps, before the steps are carried out.
pub(super) fn planned(
    group: &Group,
    nodes: &[GroupNode],
    target: &DesiredState,
    steps: &[Step],
    waits_for_pods: bool,
    now: Timestamp,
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
        default.desired = count(memberships.filter(|(node, desired)| node.matched && desired.pool.is_none()).count());
    }

    let left = steps.len();
    let (reason, message) = match group.mode {
        GroupMode::Paused => ("Paused", format!("spec.paused is set; nodes that would move: {left}")),
        GroupMode::Cleaning => ("Moving", format!("the group is being deleted; nodes to clean: {left}")),
        _ if waits_for_pods => ("Moving", "waiting for the list of pods, to choose nodes by how full they are".into()),
        _ if steps.iter().any(|step| step.held) => {
            ("Moving", format!("nodes to move, paced by maxMovesPerMinute: {left}"))
        }
        _ if left > 0 => ("Moving", format!("nodes to move: {left}")),
        _ if !short.is_empty() => ("NotEnoughNodes", condition::summary(&short)),
        _ => ("Satisfied", "every assignment has its nodes".into()),
    };
    status(group, nodes, statuses, reason, message, now)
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
