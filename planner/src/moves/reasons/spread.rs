//! Spread: a workload's pods are less even than its spread constraints ask, as after a zone has come back.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use valet_api::v1alpha1::MoveReason;

use crate::cluster::{Node, Pod};
use crate::moves::blocker::Blocker;
use crate::moves::mover::{Aim, Mover, Relocation};
use crate::scheduler::{NodeId, Spread};

/// For each move, so many pods are tried, each of another domain or subset.
const MOST_TRIES: usize = 8;

/// What would even one workload out.
#[derive(Default)]
pub(in crate::moves) struct Evening<'a> {
    pub moves: Vec<Relocation<'a>>,
    /// The pod that would have to go next, and what keeps it.
    pub stuck: Option<(&'a Pod, Blocker)>,
    /// The topology keys of the constraints that do not hold.
    pub keys: Vec<String>,
}

/// `closed` are the nodes that are being emptied.
pub(in crate::moves) fn even_out<'a>(
    mover: &mut Mover<'a, '_>,
    workload: usize,
    closed: &HashSet<NodeId>,
) -> Evening<'a> {
    let mut evening = Evening::default();
    let mut pods = mover.workloads.all[workload].pods.clone();
    pods.retain(|pod| {
        pod.node.is_some()
            && !pod.class.belongs_to_its_node()
            && !mover.is_gone(pod)
            && mover.deciding(MoveReason::Spread, pod).is_some()
    });
    while let Some(&first) = pods.first() {
        let Ok((keys, candidates)) = mover.charged_to(first, |mover| candidates(mover, &pods)) else { break };
        if evening.keys.is_empty() {
            evening.keys = keys;
        }
        match best_move(mover, candidates, closed) {
            Ok(relocation) => {
                mover.keep(&relocation);
                pods.retain(|pod| !pod.is(relocation.pod));
                evening.moves.push(relocation);
            }
            Err(stuck) => return Evening { stuck, ..evening },
        }
    }
    evening
}

/// The keys of the constraints that do not hold, and the pods to try for them, from those of the fullest domains.
fn candidates<'a>(mover: &mut Mover<'a, '_>, pods: &[&'a Pod]) -> Result<(Vec<String>, Vec<&'a Pod>), Blocker> {
    let replacement = mover.checker.foreseen(pods[0], None)?;
    let mut spreads = Spread::all(&mover.simulation, &replacement);
    spreads.retain(|spread| spread.skew().moves_needed() > 0);
    let keys = spreads.iter().map(|spread| spread.key().to_owned()).collect();
    let placed = pods
        .iter()
        .filter(|_| !spreads.is_empty())
        .filter_map(|&pod| Some((pod, mover.checker.detector.node_of(pod)?)));
    let mut placed = Vec::from_iter(placed);
    // Of a domain's pods, one from the node that has the most of them goes first.
    let mut on_node = HashMap::<_, usize>::default();
    placed.iter().for_each(|(_, node)| *on_node.entry(&node.name).or_default() += 1);
    placed.sort_by_cached_key(|(_, node)| {
        Reverse((spreads.iter().filter_map(|spread| spread.pods_at_stake(node)).sum::<usize>(), on_node[&node.name]))
    });
    let domains = |node: &'a Node| Vec::from_iter(spreads.iter().map(|spread| node.label(spread.key())));
    let placed = Vec::from_iter(placed.into_iter().map(|(pod, node)| (pod, domains(node))));

    let (mut tried, mut candidates) = (HashSet::default(), Vec::new());
    for (pod, domains) in placed {
        let is_free = mover.permit(MoveReason::Spread, pod).is_ok();
        // A pod's volumes may tie it to its domain, where its neighbour's do not.
        if candidates.len() < MOST_TRIES && tried.insert((domains, pod.subset(), is_free, pod.lasting_claims())) {
            candidates.push(pod);
        }
    }
    Ok((keys, candidates))
}

/// One that keeps the pod in its subset, if there is any. `Err(None)` if no node would lower the skew even with room.
fn best_move<'a>(
    mover: &mut Mover<'a, '_>,
    candidates: Vec<&'a Pod>,
    closed: &HashSet<NodeId>,
) -> Result<Relocation<'a>, Option<(&'a Pod, Blocker)>> {
    let (mut leaving_its_subset, mut stuck) = (None, None);
    for pod in candidates {
        match mover.find(MoveReason::Spread, pod, Aim::LowerSkew(closed)) {
            Ok(found) if found.target.subset == mover.checker.census.standing(pod).and_then(|it| it.next) => {
                return Ok(found);
            }
            Ok(found) => drop(leaving_its_subset.get_or_insert(found)),
            Err(Blocker::NoNode { .. }) => {}
            Err(blocker) => drop(stuck.get_or_insert((pod, blocker))),
        }
    }
    leaving_its_subset.ok_or(stuck)
}
