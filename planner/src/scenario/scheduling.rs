//! One round of the scheduler, and of the splits that give pods their subsets first.
//!
//! The scheduler takes pods of one priority as they come. Here the smallest go first, each to the emptiest node, which is the
//! order that leaves the least room for the large ones.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

use super::node_queue::{NodeFullness, NodeQueue};
use crate::cluster::{ClusterState, Node, Pod, reach_hash};
use crate::k8s::{SchedulingSpec, Uid, stable_hash};
use crate::scheduler::{NoFit, NodeId, Simulation, Taken, Unknown, Verdict};
use crate::split::{SplitView, Subsets};

/// Each takes some 30 bytes for each node.
const MOST_QUEUES: usize = 256;
/// Enough for one pod in each subset of a split.
const MOST_FAILURES: usize = 16;

/// A pod that needs a node.
#[derive(Clone)]
pub(super) struct Coming {
    /// As it is admitted, so with all the subsets of its split.
    pub pod: Pod,
    pub origin: Origin,
}

#[derive(Clone)]
pub(super) enum Origin {
    AlreadyPending,
    /// For the node of this name.
    DaemonSet(Arc<str>),
    New,
    /// One more replica, to see whether it fits. It preempts nothing.
    Probe,
}

impl Coming {
    pub fn new(pod: Pod, origin: Origin) -> Self {
        Self { pod, origin }
    }

    /// For the node of the `old` pod.
    pub fn on(old: &Pod, pod: Pod) -> Self {
        Self::new(pod, Origin::DaemonSet(old.node.clone().unwrap_or_default()))
    }

    pub fn daemon(template: &Pod, node: &Node) -> Self {
        Self::new(
            template.named(&format!("{} on {}", template.name, node.name)),
            Origin::DaemonSet(node.name.as_str().into()),
        )
    }

    /// Whether it is held against the scenario if it gets no node.
    pub fn counts(&self) -> bool {
        !matches!(self.origin, Origin::AlreadyPending)
    }
}

#[derive(Default)]
pub(super) struct Round {
    pub bound: Vec<Pod>,
    /// Each with the pod as it waits, which may be in a subset.
    pub waiting: Vec<(Coming, Pod)>,
    pub victims: Vec<Arc<Pod>>,
    pub unsure: Vec<(Uid, Unknown)>,
    pub taken: Taken,
}

pub(super) fn round(
    cluster: &ClusterState,
    now: Timestamp,
    mut pods: Vec<Coming>,
    taken: Taken,
    may_fall_back: bool,
) -> Round {
    pods.sort_by(|a, b| {
        let is_late = |it: &Coming| matches!(it.origin, Origin::New | Origin::Probe);
        let first = |it: &Coming| (Reverse(it.pod.class.priority), is_late(it));
        (first(a), &a.pod.requests).cmp(&(first(b), &b.pod.requests))
    });
    let mut subsets = Subsets::new(SplitView { cluster, now }, pods.iter().map(|coming| &coming.pod));
    let mut scheduler = Scheduler::new(cluster, taken, now);
    for coming in &pods {
        let choice = subsets.choose(&coming.pod).filter(|_| coming.counts());
        let Some(choice) = choice else {
            if !scheduler.place(coming, &coming.pod) {
                scheduler.leave(coming, &coming.pod);
            }
            continue;
        };
        let wanted = subsets.within(&coming.pod, choice.wanted);
        let mut subset = scheduler.place(coming, &wanted).then_some(choice.wanted);
        if subset.is_none() {
            let fallbacks = if may_fall_back { &choice.fallbacks[..] } else { &[] };
            let others = if scheduler.is_against_spread(&wanted) { &choice.others[..] } else { fallbacks };
            subset = others.iter().copied().find(|&other| scheduler.place(coming, &subsets.within(&coming.pod, other)));
            if subset.is_none() {
                // A pod that falls back tries each subset in turn, so any of their pools may grow for it.
                scheduler.leave(coming, if fallbacks.is_empty() { &wanted } else { &coming.pod });
            }
        }
        subsets.count(&coming.pod, subset.unwrap_or(choice.wanted));
    }
    Round { taken: scheduler.simulation.into_taken(), ..scheduler.round }
}

struct Scheduler<'a> {
    cluster: &'a ClusterState,
    now: Timestamp,
    simulation: Simulation<'a>,
    fullness: NodeFullness,
    /// By a hash of all that a pod asks of a node's labels, taints and volumes.
    queues: HashMap<u64, NodeQueue>,
    /// That hash, without the volumes. Each spec is kept, so that no other gets its address.
    hashes: HashMap<*const SchedulingSpec, (Arc<SchedulingSpec>, u64)>,
    /// The last few pods that found no node. That holds for like ones until a pod is placed.
    failed: Vec<Pod>,
    /// For each node, the lowest priority of the pods that it began with.
    lowest_priorities: Vec<i32>,
    round: Round,
}

impl<'a> Scheduler<'a> {
    fn new(cluster: &'a ClusterState, taken: Taken, now: Timestamp) -> Self {
        let lowest = |node: &Arc<Node>| cluster.pods.on(node).bound.iter().map(|pod| pod.class.priority).min();
        let lowest_priorities = cluster.nodes.iter().map(|node| lowest(node).unwrap_or(i32::MAX)).collect();
        let simulation = Simulation::with_packed_nodes_open(cluster).after(taken);
        let (queues, hashes, failed, round) = Default::default();
        Self {
            cluster,
            now,
            simulation,
            fullness: NodeFullness::new(cluster),
            queues,
            hashes,
            failed,
            lowest_priorities,
            round,
        }
    }

    /// `pod` is the coming one, maybe in a subset.
    fn place(&mut self, coming: &Coming, pod: &Pod) -> bool {
        let node = match (self.find(coming, pod), &coming.origin) {
            (Ok(node), _) => node,
            // The scheduler has had its say on such a pod.
            (Err(NoFit::Unknown(..)), Origin::AlreadyPending) | (Err(NoFit::Fails), _) => return false,
            (Err(NoFit::Unknown(node, unknown)), _) => {
                self.round.unsure.push((pod.uid, unknown));
                node
            }
        };
        let bound = pod.bound_to(&self.cluster.nodes[node.0].name, self.now);
        self.simulation.place(bound.clone(), node);
        self.simulation.info(node).into_iter().for_each(|info| self.fullness.update(info));
        self.round.bound.push(bound);
        self.failed.clear();
        true
    }

    fn leave(&mut self, coming: &Coming, pod: &Pod) {
        let waiting = if coming.counts() { pod.unschedulable(Box::default(), self.now) } else { pod.clone() };
        self.round.waiting.push((coming.clone(), waiting));
    }

    fn find(&mut self, coming: &Coming, pod: &Pod) -> Result<NodeId, NoFit> {
        if let Origin::DaemonSet(node) = &coming.origin {
            let node = self.simulation.id_of(node).ok_or(NoFit::Fails)?;
            let found = self.simulation.filters(pod).first([node], |_| true);
            return if found == Err(NoFit::Fails) { self.preempt(pod, vec![node]) } else { found };
        }
        if self.simulation.has_unusable_claim(pod) || self.failed.iter().any(|failed| failed.is_scheduled_like(pod)) {
            return Err(NoFit::Fails);
        }
        let key = self.queue_for(pod);
        let queue = self.queues.get_mut(&key).ok_or(NoFit::Fails)?;
        let mut found = queue.find(&self.simulation, &self.fullness, pod);
        if found == Err(NoFit::Fails) && !matches!(coming.origin, Origin::Probe) {
            let has_victims = |node: &NodeId| self.lowest_priorities[node.0] < pod.class.priority;
            let nodes = queue.nodes.iter().copied().filter(has_victims).collect();
            found = self.preempt(pod, nodes);
        }
        if found == Err(NoFit::Fails) {
            self.failed.insert(0, pod.clone());
            self.failed.truncate(MOST_FAILURES);
        }
        found
    }

    fn preempt(&mut self, pod: &Pod, nodes: Vec<NodeId>) -> Result<NodeId, NoFit> {
        let (node, victims) = self.simulation.victims_for(pod, nodes).ok_or(NoFit::Fails)?;
        victims.iter().for_each(|victim| self.simulation.remove(victim));
        self.round.victims.extend(victims);
        Ok(node)
    }

    fn queue_for(&mut self, pod: &Pod) -> u64 {
        let spec = &pod.class.spec;
        let hash = || (spec.clone(), stable_hash((spec.node_constraints(), &spec.affinity.node.preferred)));
        let key = self.hashes.entry(Arc::as_ptr(spec)).or_insert_with(hash).1
            ^ reach_hash(&self.cluster.storage.limiting(pod));
        if self.queues.len() >= MOST_QUEUES && !self.queues.contains_key(&key) {
            self.queues.clear();
        }
        self.queues.entry(key).or_insert_with(|| NodeQueue::new(&self.simulation, &self.fullness, pod));
        key
    }

    /// Whether the pod's subset has nodes, and none of them would keep its spread, whatever their room.
    fn is_against_spread(&mut self, pod: &Pod) -> bool {
        if pod.class.spread_spec().hard_spread().next().is_none() {
            return false;
        }
        let (key, weightless) = (self.queue_for(pod), pod.without_requests());
        let (nodes, filters) = (&self.queues[&key].nodes, self.simulation.filters(&weightless));
        let mut infos = nodes.iter().filter_map(|&node| self.simulation.info(node));
        !nodes.is_empty() && infos.all(|info| matches!(filters.quick_verdict(info), Verdict::Fails(_)))
    }
}
