//! A copy of the cluster, which is changed and then left to come to rest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

use super::outcome::Loss;
use super::scheduling::{self, Coming, Origin};
use super::simulator::Scenario;
use crate::cluster::{ClusterState, Node, Pod, Workload};
use crate::drift::Detector;
use crate::k8s::{Taint, Uid};
use crate::pools::{self, Move};
use crate::scheduler::{Fit, Simulation, Taken, Unknown};

/// In each, some pod gets a node that only the one before has made possible. Real chains are much shorter.
const MOST_ROUNDS: usize = 16;

pub(super) struct Run<'a> {
    pub before: &'a ClusterState,
    pub cluster: ClusterState,
    pub now: Timestamp,
    /// Those that the scheduler has not tried yet.
    pub coming: Vec<Coming>,
    /// Those that it has found no node for, each with the pod that the cluster has for it.
    pub waiting: Vec<(Coming, Pod)>,
    pub lost: Vec<(Pod, Loss)>,
    /// The pods that have been given a node which they only may fit.
    pub unsure: HashMap<Uid, Unknown>,
    /// Each pod that has been replaced, with the name of its successor.
    pub replaced: Vec<(Arc<Pod>, Arc<str>)>,
    /// The changes of pool.
    pub moves: Vec<Move>,
    /// By the UID of their pods' owner, the workloads that were asked about.
    pub names: HashMap<String, Workload>,
    taken: Taken,
    /// By the UID of a Job, the pods that it has lost.
    failures: HashMap<Uid, u32>,
}

impl<'a> Run<'a> {
    /// Pods that are on their way out count as gone. Those that are Pending already compete for the room.
    pub fn new(before: &'a ClusterState, now: Timestamp) -> Self {
        let (coming, waiting, lost, unsure, replaced, moves, names, taken, failures) = Default::default();
        let cluster = before.clone();
        let mut run =
            Self { before, cluster, now, coming, waiting, lost, unsure, replaced, moves, names, taken, failures };
        before.pods.iter().filter(|pod| !pod.is_active() || pod.replaced.is_some()).for_each(|pod| run.remove(pod));
        let pending = before.pods.unschedulable().map(|pod| pod.exact());
        run.waiting.extend(pending.map(|pod| (Coming::new(pod.clone(), Origin::AlreadyPending), pod)));
        run
    }

    pub fn workload_of(&self, pod: &Pod) -> Workload {
        let asked = pod.class.owner.as_ref().and_then(|owner| self.names.get(&owner.uid));
        asked.cloned().unwrap_or_else(|| self.before.workload_of(pod))
    }

    /// The pods, with their workloads. Finding one takes long, so like pods in a row are taken together.
    pub fn by_workload<'p, T>(
        &self,
        items: &'p [T],
        pod: impl Fn(&T) -> &Pod + Copy,
    ) -> impl Iterator<Item = (Workload, &'p [T])> {
        let are_siblings =
            move |a: &T, b: &T| Arc::ptr_eq(&pod(a).class, &pod(b).class) && pod(a).class.owner.is_some();
        items.chunk_by(are_siblings).map(move |siblings| (self.workload_of(pod(&siblings[0])), siblings))
    }

    /// For each of these workloads, and maybe more, how many of its pods in the cluster count.
    pub fn count_pods<'w>(
        &self,
        cluster: &ClusterState,
        workloads: impl Iterator<Item = &'w Workload>,
        counts: impl Fn(&Pod) -> bool,
    ) -> BTreeMap<Workload, usize> {
        let mut found = BTreeMap::new();
        for namespace in BTreeSet::from_iter(workloads.map(|workload| &workload.namespace)) {
            let pods = Vec::from_iter(cluster.pods.in_namespace(namespace).filter(|pod| counts(pod)));
            for (workload, siblings) in self.by_workload(&pods, |pod| pod) {
                *found.entry(workload).or_default() += siblings.len();
            }
        }
        found
    }

    pub fn remove(&mut self, pod: &Pod) {
        self.cluster.pods.remove(&pod.key());
        self.unsure.remove(&pod.uid);
        self.taken.release(pod);
        if pod.node.is_none() {
            self.waiting.retain(|(_, waiting)| !waiting.is(pod));
        }
    }

    /// Lost nodes are deleted. Drained ones stay, and have been cordoned for longer than any pool's grace.
    pub fn take_away(&mut self, Scenario { lost, drained, .. }: &Scenario) {
        let is_affected = |pod: &&Arc<Pod>| {
            pod.node
                .as_deref()
                .is_some_and(|node| lost.contains(node) || (drained.contains(node) && !pod.class.belongs_to_its_node()))
        };
        let affected = self.cluster.pods.iter().filter(is_affected).cloned();
        let (own, others): (Vec<_>, Vec<_>) = affected.partition(|pod| pod.class.belongs_to_its_node());
        own.iter().for_each(|pod| self.remove(pod));
        self.displace(others);
        self.cluster.nodes.retain(|node| !lost.contains(&*node.name));
        for node in self.cluster.nodes.iter_mut().filter(|node| drained.contains(&*node.name)) {
            Arc::make_mut(node).cordon_since(Timestamp::UNIX_EPOCH);
        }
    }

    /// Ends the pods, and has their controllers replace them under the rules as they would be.
    fn displace(&mut self, mut pods: Vec<Arc<Pod>>) {
        pods.sort_by(|a, b| a.class.namespace.cmp(&b.class.namespace));
        let mut detector = Detector::new(self.before);
        for pod in pods {
            self.remove(&pod);
            let owner = self.before.owners.of(&pod.class);
            let is_fatal = owner.filter(|owner| owner.state.evictions_left.is_some()).is_some_and(|job| {
                let failures = self.failures.entry(job.uid()).or_default();
                *failures += 1;
                Some(*failures) > job.state.evictions_left
            });
            let replacement = match pod.class.owner {
                None => Err(Loss::BarePod),
                _ if owner.is_some_and(|owner| owner.state.is_over) => continue,
                _ if is_fatal => Err(Loss::JobFails),
                _ if pod.class.skipped_the_scheduler() => Err(Loss::NamesItsNode),
                _ => detector.replacement(&pod).created(&pod, self.now).map_err(|why| Loss::Refused(why.clone())),
            };
            match replacement {
                Ok(new) if new.is_pinned() => self.coming.push(Coming::on(&pod, new.exact())),
                Ok(new) => {
                    self.replaced.push((pod, new.name.clone()));
                    self.coming.push(Coming::new(new, Origin::New));
                }
                Err(loss) => self.lost.push((Pod::clone(&pod), loss)),
            }
        }
    }

    /// Gives the nodes their pools, and does to their pods what that does. `earlier` are the nodes as their pods know them.
    pub fn settle_pools(&mut self, earlier: &[Arc<Node>]) {
        let settled = pools::settle(&self.cluster, self.now);
        self.cluster.nodes = settled.nodes;
        self.moves.retain(|earlier| !earlier.held);
        self.moves.extend(settled.moves);

        let earlier = BTreeMap::from_iter(earlier.iter().map(|node| (&node.name, node)));
        let simulation = Simulation::with_packed_nodes_open(&self.cluster);
        let (mut unwanted, mut evicted) = (Vec::new(), Vec::new());
        for (id, node) in simulation.nodes().filter(|(_, node)| node.is_available()) {
            let old = earlier.get(&node.name).map(|old| &***old);
            if old.is_some_and(|old| std::ptr::eq(old, node)) {
                continue;
            }
            for pod in simulation.daemon_pods_gained(id, old, node) {
                self.coming.push(Coming::daemon(&pod, node));
            }
            for pod in &self.cluster.pods.on(node).bound {
                let allows = |node| Fit::new(&pod.exact_class().spec).ignoring_taints(&|_| true).fits(node);
                let evicts = |taint: &Taint| pod.class.spec.is_evicted_by(taint);
                let is_evicted =
                    node.taints.iter().any(|it| evicts(it) && !old.is_some_and(|old| old.taints.contains(it)));
                if pod.class.belongs_to_its_node() {
                    unwanted.extend((is_evicted || (!allows(node) && old.is_some_and(allows))).then(|| pod.clone()));
                } else if is_evicted {
                    evicted.push(pod.clone());
                }
            }
        }
        drop(simulation);
        unwanted.iter().for_each(|pod| self.remove(pod));
        self.displace(evicted);
    }

    /// A split falls back only once the pools have done what they can, since its pods wait for a while first.
    pub fn come_to_rest(&mut self) {
        self.schedule(false);
        self.grow_while_it_helps(false);
        if self.has_pods_to_place() && self.cluster.catalog.has_splits() {
            self.schedule(true);
            self.grow_while_it_helps(true);
        }
    }

    fn grow_while_it_helps(&mut self, may_fall_back: bool) {
        for _ in 0..MOST_ROUNDS {
            if !self.has_pods_to_place() {
                return;
            }
            self.settle_pools(&self.cluster.nodes.clone());
            if !self.schedule(may_fall_back) {
                break;
            }
        }
        self.waiting.extend(self.coming.drain(..).map(|coming| (coming.clone(), coming.pod)));
    }

    fn has_pods_to_place(&self) -> bool {
        !self.coming.is_empty() || self.waiting.iter().any(|(coming, _)| coming.counts())
    }

    /// Tries every pod that has no node once. Returns whether any got one.
    fn schedule(&mut self, may_fall_back: bool) -> bool {
        for (coming, stored) in std::mem::take(&mut self.waiting) {
            self.cluster.pods.remove(&stored.key());
            self.coming.push(coming);
        }
        let (coming, taken) = (std::mem::take(&mut self.coming), std::mem::take(&mut self.taken));
        let round = scheduling::round(&self.cluster, self.now, coming, taken, may_fall_back);
        let has_placed = !round.bound.is_empty();
        for pod in round.bound.into_iter().chain(round.waiting.iter().map(|(_, pod)| pod.clone())) {
            self.cluster.pods.insert(pod);
        }
        (self.waiting, self.taken) = (round.waiting, round.taken);
        self.unsure.extend(round.unsure);
        self.displace(round.victims);
        has_placed
    }
}
