//! What a group's status should say.

use jiff::Timestamp;
use valet_api::{AssignmentStatus, GroupStatus};

use super::group::{Group, Role};
use super::{assign::Target, seat::Seat, steps::Step};
use crate::condition;

/// More would not fit a line of `kubectl get`.
const POOLS_IN_SUMMARY: usize = 6;

/// The status of a group that valet keeps, before the steps are carried out.
pub(super) fn planned(
    group: &Group,
    seats: &[Seat],
    target: &Target,
    steps: &[Step],
    waits_for_pods: bool,
    now: Timestamp,
) -> GroupStatus {
    let mut sizes = sizes(group, seats);
    let mut short = Vec::new();
    for (size, tally) in sizes.iter_mut().zip(&target.tallies) {
        // How many nodes would cover the missing capacity is unknown, but it is one at least.
        size.desired = count(tally.wanted.max(tally.count + usize::from(tally.lacks_capacity())));
        if tally.count < tally.wanted {
            short.push(format!("{} can have {} of {} nodes", size.name, tally.count, tally.wanted));
        } else if tally.is_short() {
            short.push(format!("{} cannot cover capacityDesired", size.name));
        }
    }
    if let Some(default) = sizes.get_mut(target.tallies.len()) {
        let fates = seats.iter().zip(&target.fates);
        default.desired = count(fates.filter(|(seat, fate)| seat.matched && fate.pool.is_none()).count());
    }

    let left = steps.len();
    let (reason, message) = match group.role {
        Role::Paused => ("Paused", format!("spec.paused is set; nodes that would move: {left}")),
        Role::Clean => ("Moving", format!("the group is being deleted; nodes to clean: {left}")),
        _ if waits_for_pods => ("Moving", "waiting for the list of pods, to choose nodes by how full they are".into()),
        _ if steps.iter().any(|step| step.held) => {
            ("Moving", format!("nodes to move, paced by maxMovesPerMinute: {left}"))
        }
        _ if left > 0 => ("Moving", format!("nodes to move: {left}")),
        _ if !short.is_empty() => ("NotEnoughNodes", condition::summary(&short)),
        _ => ("Satisfied", "every assignment has its nodes".into()),
    };
    status(group, seats, sizes, reason, message, now)
}

/// The status of a group with `existingLabel`, whose pools are as large as they are.
pub(super) fn observed(group: &Group, seats: &[Seat], now: Timestamp) -> GroupStatus {
    let message = format!("the members are the nodes with the label {}", group.layout.keys.member);
    status(group, seats, sizes(group, seats), "Satisfied", message, now)
}

pub(super) fn invalid(group: &Group, problems: &str, now: Timestamp) -> GroupStatus {
    status(group, &[], Vec::new(), "Invalid", problems.to_owned(), now)
}

fn sizes(group: &Group, seats: &[Seat]) -> Vec<AssignmentStatus> {
    let pools = group.layout.all_pools();
    let mut sizes: Vec<_> = pools.map(|it| AssignmentStatus { name: it.name.clone(), ..Default::default() }).collect();
    for seat in seats {
        if let Some(at) = group.layout.position(seat.place) {
            sizes[at].desired += 1;
            sizes[at].current += 1;
            sizes[at].available += u32::from(seat.is_available());
        }
    }
    sizes
}

fn status(
    group: &Group,
    seats: &[Seat],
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
    GroupStatus {
        observed_generation: group.generation,
        num_matched: count(seats.iter().filter(|seat| seat.matched).count()),
        assignments,
        summary: pools.join(","),
        recent_moves: group.status.recent_moves.clone(),
        conditions: condition::with_ready(&group.status.conditions, ready, reason, message, group.generation, now),
    }
}

fn count(nodes: usize) -> u32 {
    nodes.try_into().unwrap_or(u32::MAX)
}
