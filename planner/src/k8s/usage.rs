//! What pods take of each node, and what the unschedulable ones wait for.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

use super::bounded_pod::{BoundedPod, KeptPod};
use super::class_store::ClassStore;
use super::interner::Interner;
use super::node::Node;
use super::pod::PodClass;
use super::pod_usage::{PendingKey, PodUsage, SizedClass, State, WorkloadPod};
use super::resources::{Fullness, Resources, Scarcest};
use super::scheduling::SchedulingSpec;

/// What runs on each node, and what cannot be scheduled. Collect it from [`PodUsage`]s, or keep it
/// current with [`Self::add`] and [`Self::remove`].
#[derive(Clone, Debug, Default)]
pub struct ClusterUsage {
    nodes: HashMap<Arc<str>, NodeUsage>,
    pending: BTreeMap<PendingKey, PendingPods>,
    classes: ClassStore,
    requests: Interner<Resources>,
}

#[derive(Clone, Debug, Default)]
struct NodeUsage {
    requested: Resources,
    workload_pods: Vec<WorkloadPod>,
}

/// The unschedulable pods that have the same requests, node constraints and claims.
#[derive(Clone, Debug)]
pub(crate) struct PendingPods {
    pub key: PendingKey,
    /// `None` if it was too large to keep.
    pub spec: Option<Arc<SchedulingSpec>>,
    /// How many have waited since each time.
    pub since: BTreeMap<Option<Timestamp>, usize>,
}

/// Orders nodes from the emptiest up. A node that only has its DaemonSets is emptier than any with
/// a workload pod, however little that pod requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Occupancy {
    pub has_workload_pods: bool,
    pub fullness: Fullness,
    workload_pods: usize,
}

impl ClusterUsage {
    pub fn add(&mut self, pod: &PodUsage) {
        match &pod.0 {
            State::Bound { node, requests, workload } => {
                let usage = self.nodes.entry(node.clone()).or_default();
                usage.requested.add(requests);
                usage.workload_pods.extend(workload.clone());
                workload.iter().flat_map(|pod| &pod.class).for_each(|class| self.classes.add(class));
            }
            State::Unschedulable(waiting) => {
                let pending = self.pending.entry(waiting.key.clone()).or_insert_with(|| PendingPods {
                    key: waiting.key.clone(),
                    spec: waiting.class.as_ref().map(|sized| sized.class.spec.clone()),
                    since: BTreeMap::new(),
                });
                *pending.since.entry(waiting.since).or_default() += 1;
                waiting.class.iter().for_each(|class| self.classes.add(class));
            }
            State::Nothing => {}
        }
    }

    /// Undoes an earlier [`Self::add`] of an equal usage.
    pub fn remove(&mut self, pod: &PodUsage) {
        match &pod.0 {
            State::Bound { node, requests, workload } => {
                let Some(usage) = self.nodes.get_mut(node) else { return };
                usage.requested.subtract(requests);
                let find = |is_it: fn(&WorkloadPod, &WorkloadPod) -> bool| {
                    usage.workload_pods.iter().position(|pod| workload.as_ref().is_some_and(|it| is_it(pod, it)))
                };
                if let Some(at) = find(PartialEq::eq).or_else(|| find(WorkloadPod::plans_like)) {
                    usage.workload_pods.swap_remove(at).class.iter().for_each(|class| self.classes.remove(class));
                }
                if !usage.requested.get("pods").is_positive() {
                    self.nodes.remove(node);
                }
            }
            State::Unschedulable(waiting) => {
                let Some(pending) = self.pending.get_mut(&waiting.key) else { return };
                match pending.since.get_mut(&waiting.since) {
                    Some(count @ 2..) => *count -= 1,
                    _ => drop(pending.since.remove(&waiting.since)),
                }
                if pending.since.is_empty() {
                    self.pending.remove(&waiting.key);
                }
                waiting.class.iter().for_each(|class| self.classes.remove(class));
            }
            State::Nothing => {}
        }
    }

    /// An equal usage that shares its memory with those seen before, for a caller that keeps one for each pod. Once
    /// the pods of a namespace take too much, it leaves out the labels of further ones, and then their constraints.
    pub fn share(&mut self, mut pod: PodUsage) -> PodUsage {
        match &mut pod.0 {
            State::Bound { node, requests, workload } => {
                self.share_name(node);
                self.requests.share(requests);
                if let Some(pod) = workload {
                    pod.class = pod.class.take().and_then(|class| self.classes.share(class));
                }
            }
            State::Unschedulable(waiting) => {
                self.requests.share(&mut waiting.key.requests);
                waiting.class = waiting.class.take().and_then(|class| self.classes.share(class));
                if waiting.class.is_none() {
                    waiting.key.constraints = 0;
                }
            }
            State::Nothing => {}
        }
        pod
    }

    /// The same for a caller that keeps the whole pod as well.
    pub fn share_whole(&mut self, bounded: BoundedPod) -> (PodUsage, KeptPod) {
        let usage = self.share(bounded.usage());
        let BoundedPod { mut pod, class_bytes, .. } = bounded;
        let class = match &usage.0 {
            State::Bound { workload: Some(workload), .. } => workload.class.clone(),
            _ => class_bytes
                .and_then(|bytes| self.classes.share(Arc::new(SizedClass { class: pod.class.clone(), bytes }))),
        };
        pod.node.iter_mut().for_each(|node| self.share_name(node));
        self.requests.share(&mut pod.requests);
        pod.not_scheduled.iter_mut().for_each(|condition| condition.message = None);
        pod.class = class.as_ref().map(|sized| sized.class.clone()).unwrap_or_else(|| {
            Arc::new(PodClass { namespace: pod.class.namespace.clone(), is_stripped: true, ..PodClass::default() })
        });
        (usage, KeptPod { pod, class })
    }

    /// Counts the class of `new` toward the budget in place of that of `old`.
    pub fn replace_whole(&mut self, old: Option<&KeptPod>, new: Option<&KeptPod>) {
        new.into_iter().flat_map(|pod| &pod.class).for_each(|class| self.classes.add(class));
        old.into_iter().flat_map(|pod| &pod.class).for_each(|class| self.classes.remove(class));
    }

    fn share_name(&self, node: &mut Arc<str>) {
        if let Some((known, _)) = self.nodes.get_key_value(&**node) {
            *node = known.clone();
        }
    }

    /// Of these nodes together. `None` if they offer nothing.
    pub fn scarcest<'a>(&self, nodes: impl IntoIterator<Item = &'a Node>) -> Option<Scarcest> {
        let (mut requested, mut allocatable) = (Resources::default(), Resources::default());
        for node in nodes {
            allocatable.add(&node.allocatable);
            self.nodes.get(&*node.name).into_iter().for_each(|usage| requested.add(&usage.requested));
        }
        Scarcest::of(&requested, &allocatable)
    }

    pub(crate) fn workload_pods(&self, node: &Node) -> &[WorkloadPod] {
        self.nodes.get(&*node.name).map_or(&[], |usage| &usage.workload_pods)
    }

    pub fn fullness(&self, node: &Node) -> Fullness {
        self.occupancy(node).fullness
    }

    pub(crate) fn occupancy(&self, node: &Node) -> Occupancy {
        (self.nodes.get(&*node.name)).map_or_else(Occupancy::default, |usage| Occupancy {
            has_workload_pods: !usage.workload_pods.is_empty(),
            fullness: Fullness::of(&usage.requested, &node.allocatable),
            workload_pods: usage.workload_pods.len(),
        })
    }

    /// What the node has left.
    pub(crate) fn room(&self, node: &Node) -> Resources {
        let mut room = node.allocatable.clone();
        if let Some(usage) = self.nodes.get(&*node.name) {
            room.subtract(&usage.requested);
        }
        room
    }

    pub(crate) fn pending(&self) -> impl ExactSizeIterator<Item = &PendingPods> {
        self.pending.values()
    }
}

impl FromIterator<PodUsage> for ClusterUsage {
    fn from_iter<I: IntoIterator<Item = PodUsage>>(pods: I) -> Self {
        let mut usage = Self::default();
        pods.into_iter().for_each(|pod| usage.add(&pod));
        usage
    }
}
