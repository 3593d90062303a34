//! Opens Deny nodes for pods that cannot be scheduled, so that packing never strands one.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};

use super::workload::Queue;
use super::{Group, PackState, Resources, Workload, pack_left::Ranked, write::Draft};
use crate::{Labels, fit};

/// The test of a fit cannot see anti-affinity, volumes or ports, so a pod that goes on waiting gets twice the nodes
/// after each such period.
const DOUBLING_SECONDS: i64 = 5;

/// A node that some group denies, as it will be after this plan's writes but for PackLeft's taints.
struct Candidate<'a> {
    index: usize,
    name: &'a str,
    labels: Cow<'a, Labels>,
    taints: Vec<fit::Taint>,
    room: Resources,
}

/// Turns Deny into Avoid where it is needed, in every group at once. Returns when to open more.
pub(super) fn open(
    ranked: &mut [Ranked],
    drafts: &[Draft],
    groups: &[&Group],
    pods: &Workload,
    now: Timestamp,
) -> Option<Timestamp> {
    if pods.queues().len() == 0 {
        return None;
    }
    let denied = ranked.iter().filter(|it| it.state == PackState::Deny);
    let mut denied: Vec<_> = denied.map(|it| Reverse((it.fullness, it.index))).collect();
    denied.sort_unstable();
    denied.dedup();
    let candidate = |Reverse((_, index)): Reverse<(_, usize)>| {
        let (draft, node) = (&drafts[index], drafts[index].node);
        let taints = draft.taints().iter();
        let taints = taints.filter(|taint| !groups.iter().any(|group| group.layout.keys.is_packing_taint(taint)));
        let taints = taints.map(|taint| taint.for_fit()).collect();
        Candidate { index, name: &node.name, labels: draft.labels(), taints, room: pods.room(node) }
    };
    let mut candidates: Vec<_> = denied.into_iter().map(candidate).collect();

    let mut opened = vec![false; drafts.len()];
    let again_at = pods.queues().filter_map(|queue| make_room(queue, &mut candidates, &mut opened, now)).min();
    for member in ranked.iter_mut().filter(|it| it.state == PackState::Deny && opened[it.index]) {
        member.state = PackState::Avoid;
    }
    again_at
}

/// Sets room aside for each pod of the queue, on the fullest nodes that have it: a burst then opens as many nodes as
/// it fills. Returns the next doubling, unless the nodes have run out.
fn make_room(queue: &Queue, candidates: &mut [Candidate], opened: &mut [bool], now: Timestamp) -> Option<Timestamp> {
    let mut doubles_at = Timestamp::MAX;
    // For each pod, on how many more nodes it should find room.
    let mut wants = VecDeque::<usize>::new();
    for (since, &pods) in &queue.since {
        let since = since.unwrap_or(now);
        let periods = now.duration_since(since).as_secs().max(0) / DOUBLING_SECONDS;
        let next = since.checked_add(SignedDuration::from_secs((periods + 1) * DOUBLING_SECONDS));
        doubles_at = doubles_at.min(next.unwrap_or(Timestamp::MAX));
        wants.extend(std::iter::repeat_n(1 << periods.min(30), pods));
    }

    let (requests, constraints) = (&queue.demand.requests, &queue.demand.constraints);
    for node in candidates {
        let fits = node.room.covers(requests)
            && constraints.selects(node.name, &node.labels)
            && node.taints.iter().all(|taint| constraints.tolerates(taint));
        if !fits {
            continue;
        }
        opened[node.index] = true;
        for _ in 0..wants.len() {
            if node.room.covers(requests)
                && let Some(nodes) = wants.pop_front()
            {
                node.room.subtract(requests);
                wants.extend(Some(nodes - 1).filter(|&left| left > 0));
            } else {
                break;
            }
        }
        if wants.is_empty() {
            return Some(doubles_at);
        }
    }
    None
}
