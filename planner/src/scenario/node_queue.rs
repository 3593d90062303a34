//! The nodes that some like pods may use, in about the order in which the scheduler would pick them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::cluster::Pod;
use crate::k8s::{Fullness, Resources};
use crate::scheduler::{Liking, NoFit, NodeId, NodeInfo, Simulation, Verdict};

/// The best is the greatest. A node's fullness may be out of date, and is corrected when it comes up.
type Entry = Reverse<(Liking, Fullness, NodeId)>;

pub(super) struct NodeQueue {
    pub nodes: Vec<NodeId>,
    open: BinaryHeap<Entry>,
    /// Those that have no room for `smallest`, and so for nothing larger.
    full: Vec<Entry>,
    smallest: Resources,
}

fn fullness(info: &NodeInfo) -> Fullness {
    Fullness::of(&info.pods.requested, &info.node.allocatable)
}

impl NodeQueue {
    pub fn new(simulation: &Simulation, pod: &Pod) -> Self {
        let allowed = simulation.passing_labels(pod).into_iter().filter_map(|node| simulation.info(node));
        let allowed = Vec::from_iter(allowed.filter(|info| info.node.is_available()));
        let entry = |info: &&NodeInfo| Reverse((Liking::of(&pod.class.spec, &info.node), fullness(info), info.id));
        let (nodes, open) = (allowed.iter().map(|info| info.id).collect(), allowed.iter().map(entry).collect());
        Self { nodes, open, full: Vec::new(), smallest: Resources::default() }
    }

    /// The best node that the pod fits with no pod preempted.
    pub fn find(&mut self, simulation: &Simulation, pod: &Pod) -> Result<NodeId, NoFit> {
        if !pod.requests.covers(&self.smallest) {
            self.open.extend(self.full.drain(..));
        }
        self.smallest.clone_from(&pod.requests);
        let filters = std::cell::LazyCell::new(|| simulation.filters(pod));
        let (mut tried, mut found) = (Vec::new(), Err(NoFit::Fails));
        while let Some(entry @ Reverse((liking, known, node))) = self.open.pop() {
            let Some(info) = simulation.info(node) else { continue };
            if fullness(info) != known {
                self.open.push(Reverse((liking, fullness(info), node)));
                continue;
            }
            if !simulation.may_have_room(info, pod) {
                self.full.push(entry);
                continue;
            }
            tried.push(entry);
            match filters.quick_verdict(info) {
                Verdict::Fits => found = Ok(node),
                Verdict::Unknown(unknown) => found = Err(NoFit::Unknown(node, unknown)),
                Verdict::Fails(_) => continue,
            }
            break;
        }
        self.open.extend(tried);
        found
    }
}
