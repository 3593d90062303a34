//! PendingPods: a pod waits only because the free room is scattered, and moving a few others would give it a node.

use std::cmp::Reverse;

use foldhash::HashSet;
use valet_api::v1alpha1::MoveReason;

use crate::cluster::{Node, Pod};
use crate::k8s::{Fullness, Resources, Uid};
use crate::moves::mover::{Mover, Relocation};
use crate::scheduler::{Fit, NodeId, Verdict};

/// So many sets of pods are tried for one that waits.
const MOST_TRIES: usize = 100;

pub(in crate::moves) struct Room<'a> {
    pub node: NodeId,
    /// None if the moves under way are enough.
    pub moves: Vec<Relocation<'a>>,
}

/// Why no pod is moved for one that waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum NoRoomMade {
    /// It would fit no node even if that were empty, or something other than room stops it.
    NotForRoom,
    ElasticPoolGrows,
    NodeIsStarting,
    /// The pods in its way cannot be moved, or have nowhere to go.
    NoMoves,
}

/// Finds the fewest moves and counts them as made, and the pod as placed. `closed` are the nodes that are being emptied.
pub(in crate::moves) fn make_room<'a>(
    mover: &mut Mover<'a, '_>,
    waiting: &Pod,
    closed: &HashSet<NodeId>,
) -> Result<Room<'a>, NoRoomMade> {
    let pod = waiting.exact();
    let own = waiting.nominated_node().and_then(|name| mover.simulation.id_of(name));
    let nodes = lacking_only_room(mover, &pod);
    if nodes.is_empty() {
        return Err(NoRoomMade::NotForRoom);
    }
    if own.is_none() && mover.checker.destinations.could_grow_for(&pod) {
        return Err(NoRoomMade::ElasticPoolGrows);
    }
    let view = mover.checker.view;
    if own.is_none() && view.cluster.nodes.iter().any(|node| node.is_starting(view.now) && would_take(node, &pod)) {
        return Err(NoRoomMade::NodeIsStarting);
    }

    let takers = takers(mover, closed);
    let mut unmovable = HashSet::default();
    let mut sets =
        Vec::from_iter(nodes.into_iter().filter_map(|node| Some((node, in_the_way(mover, node, &pod, &unmovable)?))));
    for _ in 0..MOST_TRIES {
        let order = |(node, pods): &(NodeId, Vec<&Pod>)| (pods.len(), Some(*node) != own, *node);
        let Some(best) = (0..sets.len()).min_by_key(|&at| order(&sets[at])) else { break };
        let (node, pods) = sets.swap_remove(best);
        let elsewhere = |_: &Pod, _: &Pod| -> Box<dyn Iterator<Item = NodeId>> { Box::new(takers.iter().copied()) };
        let checked = pods
            .iter()
            .try_for_each(|&it| mover.check_now(MoveReason::PendingPods, it).map_err(|blocker| (it, blocker)));
        match checked.and_then(|()| mover.move_all(MoveReason::PendingPods, &pods, &elsewhere)) {
            Ok(moves) => {
                mover.simulation.remove(waiting);
                mover.simulation.place(pod, node);
                return Ok(Room { node, moves });
            }
            Err((stuck, _)) => {
                unmovable.insert(stuck.uid);
                sets.extend(in_the_way(mover, node, &pod, &unmovable).map(|pods| (node, pods)));
            }
        }
    }
    Err(NoRoomMade::NoMoves)
}

fn lacking_only_room(mover: &Mover, pod: &Pod) -> Vec<NodeId> {
    let weightless = pod.without_requests();
    let filters = mover.simulation.filters(&weightless);
    let large_enough =
        mover.simulation.allowed(pod).into_iter().filter(|info| info.node.allocatable.covers(&pod.requests));
    large_enough.filter(|info| filters.quick_verdict(info) == Verdict::Fits).map(|info| info.id).collect()
}

/// A node that starts may not have reported all its resources yet.
fn would_take(node: &Node, pod: &Pod) -> bool {
    let is_short = |(resource, amount)| {
        let offered = node.allocatable.get(resource);
        offered.is_positive() && offered < amount
    };
    Fit::new(&pod.class.spec).ignoring_taints(&Node::is_startup_taint).fits(node) && !pod.requests.iter().any(is_short)
}

/// From the fullest, so that the free room comes together.
fn takers(mover: &Mover, closed: &HashSet<NodeId>) -> Vec<NodeId> {
    let open = mover.simulation.nodes().filter(|(node, _)| !closed.contains(node));
    let mut open = Vec::from_iter(open.filter_map(|(node, _)| mover.simulation.info(node)));
    open.sort_by_cached_key(|info| Reverse(Fullness::by_scarcest(&info.pods.requested, &info.node.allocatable)));
    open.into_iter().map(|info| info.id).collect()
}

/// Few pods whose room would be enough: again and again the one that covers most of what is lacking, and of two the smaller.
fn in_the_way<'a>(mover: &Mover<'a, '_>, node: NodeId, pod: &Pod, unmovable: &HashSet<Uid>) -> Option<Vec<&'a Pod>> {
    const PARTS: u64 = 1_000_000;
    let info = mover.simulation.info(node)?;
    let mut free = info.pods.free_of(&info.node);
    let goes_first = info.pods.nominated.iter().filter(|it| it.class.priority >= pod.class.priority && !it.is(pod));
    goes_first.for_each(|other| free.subtract(&other.requests));
    let (mut others, mut chosen) = (mover.staying_on(node), Vec::<&Pod>::new());
    others.retain(|other| !unmovable.contains(&other.uid));
    while !free.covers(&pod.requests) {
        mover.simulation.count_steps(others.len() / 4);
        let mut lacking = Resources::clone(&pod.requests);
        lacking.subtract(&free);
        let covers = |other: &Pod| -> u64 {
            let lacking = lacking.iter().filter(|(_, amount)| amount.is_positive());
            lacking.map(|(resource, amount)| other.requests.get(resource).share_of(amount, PARTS).min(PARTS)).sum()
        };
        let best = (0..others.len()).max_by_key(|&at| (covers(others[at]), Reverse(&others[at].requests)))?;
        let best = Some(others.swap_remove(best)).filter(|best| covers(best) > 0)?;
        free.add(&best.requests);
        chosen.push(best);
    }
    // A later one may have made an earlier one needless.
    chosen.retain(|other| !free.give_up(&other.requests, &pod.requests));
    Some(chosen)
}
