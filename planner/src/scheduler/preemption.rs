//! Whether the scheduler would make room for a pod by deleting others.

use std::cmp::Reverse;
use std::sync::Arc;

use super::fit::Fit;
use super::node_info::{NodeId, NodeInfo};
use super::simulation::Simulation;
use super::verdict::{NoFit, Verdict};
use crate::cluster::Pod;

/// The scheduler too stops looking once it has found so many nodes.
const MOST_CANDIDATES: usize = 100;

impl Simulation<'_> {
    /// For a pod that fits no node as they are. Pods of negative priority are there to be preempted, and do not count.
    pub(crate) fn would_preempt(&self, pod: &Pod) -> bool {
        if pod.class.never_preempts || pod.class.priority <= 0 {
            return false;
        }
        let (mut emptied, mut has_victims) = (self.fork(), false);
        let allowed = self.nodes().filter(|(_, node)| Fit::new(&pod.class.spec).fits(node));
        for info in allowed.filter_map(|(id, _)| self.info(id)) {
            self.count_steps(1 + info.pods.bound.len());
            for victim in info.pods.bound.iter().filter(|other| other.class.priority < pod.class.priority) {
                emptied.remove(victim);
                has_victims |= victim.class.priority >= 0;
            }
        }
        has_victims && emptied.find(pod) != Err(NoFit::Fails)
    }

    /// Of these nodes, the one where the least important pods would have to go for this one to have room, and those pods.
    pub(crate) fn victims_for(&self, pod: &Pod, nodes: Vec<NodeId>) -> Option<(NodeId, Vec<Arc<Pod>>)> {
        if pod.class.never_preempts || nodes.is_empty() {
            return None;
        }
        let weightless = pod.without_requests();
        let filters = self.filters(&weightless);
        let candidates = nodes.into_iter().filter_map(|node| {
            let info = self.info(node)?;
            Some((node, victims_on(info, pod)?)).filter(|_| filters.quick_verdict(info) == Verdict::Fits)
        });
        let harm = |victims: &[Arc<Pod>]| (victims.first().map(|victim| victim.class.priority), victims.len());
        candidates.take(MOST_CANDIDATES).min_by_key(|(_, victims)| harm(victims))
    }
}

/// All pods of a lower priority, less those that can be spared, from the most important. `None` if even all would not do.
fn victims_on(info: &NodeInfo, pod: &Pod) -> Option<Vec<Arc<Pod>>> {
    let mut lower = Vec::from_iter(info.pods.bound.iter().filter(|other| other.class.priority < pod.class.priority));
    let mut free = info.pods.free_of(&info.node);
    lower.iter().for_each(|other| free.add(&other.requests));
    if !free.covers(&pod.requests) {
        return None;
    }
    lower.sort_by_key(|other| (Reverse(other.class.priority), other.bound_at()));
    lower.retain(|other| !free.give_up(&other.requests, &pod.requests));
    Some(lower.into_iter().cloned().collect())
}
