//! The nodes that some like pods may use, in about the order in which the scheduler would pick them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::cluster::{ClusterState, Pod};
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

/// Of each node that is available. Every queue reads it for every node, so it is worked out once.
pub(super) struct NodeFullness(Vec<Option<Fullness>>);

impl NodeFullness {
    pub fn new(cluster: &ClusterState) -> Self {
        Self(cluster.nodes.iter().map(|node| node.is_available().then(|| cluster.pods.fullness(node))).collect())
    }

    pub fn update(&mut self, info: &NodeInfo) {
        if let Some(fullness) = &mut self.0[info.id.0] {
            *fullness = Fullness::of(&info.pods.requested, &info.node.allocatable);
        }
    }
}

impl NodeQueue {
    pub fn new(simulation: &Simulation, fullness: &NodeFullness, pod: &Pod) -> Self {
        let entry = |node: NodeId| {
            Some(Reverse((Liking::of(&pod.class.spec, &simulation.info(node)?.node), fullness.0[node.0]?, node)))
        };
        let entries = Vec::from_iter(simulation.passing_labels(pod).into_iter().filter_map(entry));
        let nodes = entries.iter().map(|Reverse((.., node))| *node).collect();
        Self { nodes, open: entries.into(), full: Vec::new(), smallest: Resources::default() }
    }

    /// The best node that the pod fits with no pod preempted.
    pub fn find(&mut self, simulation: &Simulation, fullness: &NodeFullness, pod: &Pod) -> Result<NodeId, NoFit> {
        if !pod.requests.covers(&self.smallest) {
            self.open.extend(self.full.drain(..));
        }
        self.smallest.clone_from(&pod.requests);
        let filters = std::cell::LazyCell::new(|| simulation.filters(pod));
        let (mut tried, mut found) = (Vec::new(), Err(NoFit::Fails));
        while let Some(entry @ Reverse((liking, known, node))) = self.open.pop() {
            if let Some(now) = fullness.0[node.0].filter(|now| *now != known) {
                self.open.push(Reverse((liking, now, node)));
                continue;
            }
            let Some(info) = simulation.info(node) else { continue };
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
