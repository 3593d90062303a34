//! Opens Deny nodes for pods that cannot be scheduled, so that packing never leaves one Pending.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};

use jiff::{SignedDuration, Timestamp};

use super::pack_left::RankedMember;
use super::write::NodeDraft;
use crate::catalog::{Group, PackState};
use crate::k8s::{ClusterUsage, Fit, Node, NodeShapes, PendingPods, Rooms, Taint};

/// The planner does not check anti-affinity, volumes or ports, so a pod that goes on waiting gets twice the nodes
/// after each such period.
const DOUBLING_SECONDS: i64 = 5;

/// The nodes that some group denies, from the fullest, as they will be after this plan's writes.
struct DeniedNodes<'a> {
    nodes: Vec<&'a Node>,
    shapes: NodeShapes<'a>,
    rooms: Rooms,
    opened: BTreeSet<usize>,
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
    let mut denied: Vec<_> = denied.map(|it| Reverse((it.is_staying, it.fullness, it.index))).collect();
    denied.sort_unstable();
    denied.dedup();
    let denied = Vec::from_iter(denied.into_iter().map(|Reverse((.., index))| index));
    let after_writes = Vec::from_iter(denied.iter().map(|&index| drafts[index].after_write()));
    let mut candidates = DeniedNodes {
        nodes: after_writes.iter().map(AsRef::as_ref).collect(),
        shapes: NodeShapes::new(&after_writes),
        rooms: Rooms::new(after_writes.iter().map(|node| pods.room(node))),
        opened: BTreeSet::new(),
    };

    let is_packing = |taint: &Taint| groups.iter().any(|group| group.layout.keys.is_packing_taint(taint));
    let again_at = pods.pending().filter_map(|queue| make_room(queue, &is_packing, &mut candidates, now)).min();
    let opened = BTreeSet::from_iter(candidates.opened.into_iter().map(|at| denied[at]));
    for member in ranked.iter_mut().filter(|it| it.state == PackState::Deny && opened.contains(&it.index)) {
        member.state = PackState::Avoid;
    }
    again_at
}

/// Sets room aside for each pod of the queue, on the fullest nodes that have it: a burst then opens as many nodes as
/// it fills. Returns the next doubling, unless the nodes have run out.
fn make_room(
    queue: &PendingPods,
    is_packing: &dyn Fn(&Taint) -> bool,
    DeniedNodes { nodes, shapes, rooms, opened }: &mut DeniedNodes,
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
    let allowed = rooms.set(&shapes.for_specs(queue.spec.as_deref()).choose(|it| fit.is_none_or(|fit| fit.fits(it))));
    let all = &*queue.key.requests;
    // DRA may provide a resource that a node does not advertise, but the nodes that do advertise it come first.
    let basic = all.without_extended(|_| false);
    for (trusts_dra, least) in [(false, all), (true, &basic)].into_iter().take(1 + usize::from(basic != *all)) {
        let mut from = 0;
        while let Some(at) = rooms.next(&allowed, from, least) {
            from = at + 1;
            let is_advertised = |name: &str| nodes[at].allocatable.get(name).is_positive();
            let advertised = trusts_dra.then(|| all.without_extended(is_advertised));
            let requests = advertised.as_ref().unwrap_or(all);
            if (trusts_dra && requests == all) || !rooms.of(at).covers(requests) {
                continue;
            }
            opened.insert(at);
            for _ in 0..wants.len() {
                if rooms.of(at).covers(requests)
                    && let Some(nodes) = wants.pop_front()
                {
                    rooms.take(at, requests);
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
