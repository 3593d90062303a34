//! Opens Deny nodes for pods that cannot be scheduled, so that packing never leaves one Pending.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};

use super::pack_left::RankedMember;
use super::write::NodeDraft;
use crate::catalog::{Group, PackState};
use crate::k8s::{ClusterUsage, Fit, Node, PendingPods, Resources, Taint};

/// The planner does not check anti-affinity, volumes or ports, so a pod that goes on waiting gets twice the nodes
/// after each such period.
const DOUBLING_SECONDS: i64 = 5;

/// A node that some group denies, as it will be after this plan's writes.
struct DeniedNode<'a> {
    index: usize,
    node: Cow<'a, Node>,
    room: Resources,
}

/// Turns Deny into Avoid where it is needed, in every group at once. Returns when to open more.
pub(super) fn open(
    ranked: &mut [RankedMember],
    drafts: &[NodeDraft],
    groups: &[&Group],
    pods: &ClusterUsage,
    now: Timestamp,
) -> Option<Timestamp> {
    if pods.pending().len() == 0 {
        return None;
    }
    let denied = ranked.iter().filter(|it| it.state == PackState::Deny);
    let mut denied: Vec<_> = denied.map(|it| Reverse((it.fullness, it.index))).collect();
    denied.sort_unstable();
    denied.dedup();
    let candidate = |Reverse((_, index)): Reverse<(_, usize)>| DeniedNode {
        index,
        node: drafts[index].after_write(),
        room: pods.room(drafts[index].node),
    };
    let mut candidates: Vec<_> = denied.into_iter().map(candidate).collect();

    let mut opened = vec![false; drafts.len()];
    let is_packing = |taint: &Taint| groups.iter().any(|group| group.layout.keys.is_packing_taint(taint));
    let again_at =
        pods.pending().filter_map(|queue| make_room(queue, &is_packing, &mut candidates, &mut opened, now)).min();
    for member in ranked.iter_mut().filter(|it| it.state == PackState::Deny && opened[it.index]) {
        member.state = PackState::Avoid;
    }
    again_at
}

/// Sets room aside for each pod of the queue, on the fullest nodes that have it: a burst then opens as many nodes as
/// it fills. Returns the next doubling, unless the nodes have run out.
fn make_room(
    queue: &PendingPods,
    is_packing: &dyn Fn(&Taint) -> bool,
    candidates: &mut [DeniedNode],
    opened: &mut [bool],
    now: Timestamp,
) -> Option<Timestamp> {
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

    let fit = queue.spec.as_ref().map(|spec| Fit::new(spec).ignoring_taints(is_packing));
    let all = &*queue.key.requests;
    // DRA may provide a resource that a node does not advertise, but the nodes that do advertise it come first.
    let has_extended = all.without_extended(|_| false) != *all;
    for trusts_dra in [false, true].into_iter().take(1 + usize::from(has_extended)) {
        for candidate in candidates.iter_mut() {
            let DeniedNode { index, node, room } = candidate;
            let advertised = trusts_dra.then(|| all.without_extended(|name| node.allocatable.get(name).is_positive()));
            let requests = advertised.as_ref().unwrap_or(all);
            if (trusts_dra && requests == all) || !room.covers(requests) || fit.is_some_and(|fit| !fit.fits(node)) {
                continue;
            }
            opened[*index] = true;
            for _ in 0..wants.len() {
                if room.covers(requests)
                    && let Some(nodes) = wants.pop_front()
                {
                    room.subtract(requests);
                    wants.extend(Some(nodes - 1).filter(|&left| left > 0));
                } else {
                    break;
                }
            }
            if wants.is_empty() {
                return Some(doubles_at);
            }
        }
    }
    None
}
