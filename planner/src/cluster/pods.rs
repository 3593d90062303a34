//! The pods that have not ended: by name, and by node.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::class_store::ClassStore;
use super::interner::Interner;
use super::node::Node;
use super::pod::{Phase, Pod};
use super::table::{Change, Store};
use crate::k8s::{Fullness, Key, Resources, Scarcest};

static NO_PODS: NodePods =
    NodePods { bound: Vec::new(), nominated: Vec::new(), requested: Resources::NONE, preemptible: 0 };

#[derive(Clone, Debug, Default)]
pub struct Pods {
    by_namespace: BTreeMap<Box<str>, BTreeMap<Arc<str>, Arc<Pod>>>,
    by_node: HashMap<Arc<str>, NodePods>,
    unschedulable: BTreeMap<Key, Arc<Pod>>,
    classes: ClassStore,
    requests: Interner<Resources>,
}

/// The pods of one node.
#[derive(Clone, Debug, Default)]
pub(crate) struct NodePods {
    /// Those that are being deleted included.
    pub bound: Vec<Arc<Pod>>,
    /// The scheduler holds room here for these.
    pub nominated: Vec<Arc<Pod>>,
    /// By the bound ones.
    pub requested: Resources,
    /// How many of the bound ones have a negative priority.
    pub preemptible: usize,
}

/// Orders nodes from the emptiest up. A node that only has its DaemonSets is emptier than any with
/// a workload pod, however little that pod requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Occupancy {
    pub has_workload_pods: bool,
    pub fullness: Fullness,
    workload_pods: usize,
}

impl NodePods {
    pub fn bind(&mut self, pod: Arc<Pod>) {
        self.requested.add(&pod.requests);
        self.preemptible += usize::from(pod.class.priority < 0);
        self.bound.push(pod);
    }

    pub fn remove(&mut self, pod: &Pod) {
        self.nominated.retain(|other| !other.is(pod));
        for gone in self.bound.extract_if(.., |other| other.is(pod)) {
            self.requested.subtract(&gone.requests);
            self.preemptible -= usize::from(gone.class.priority < 0);
        }
    }

    pub fn free_of(&self, node: &Node) -> Resources {
        let mut free = node.allocatable.clone();
        free.subtract(&self.requested);
        free
    }

    /// The bound pods that would not be on the node whichever pool has it.
    pub fn of_workloads(&self) -> impl Iterator<Item = &Pod> {
        self.bound.iter().map(Arc::as_ref).filter(|pod| !pod.class.belongs_to_its_node())
    }
}

impl Pods {
    /// Stores the pod in place of the one of its name.
    pub fn insert(&mut self, mut pod: Pod) -> Change {
        if pod.phase == Phase::Finished {
            return self.remove(&pod.key());
        }
        self.share(&mut pod);
        let (key, pod) = (pod.key(), Arc::new(pod));
        let change = match self.get(&pod.class.namespace, &pod.name) {
            Some(old) if *old == pod => {
                self.classes.remove(&pod.class);
                return Change::Nothing;
            }
            // Labels bear on where other pods can go, which matters only while some wait.
            Some(old) if old.is_placed_like(&pod) && (old.class == pod.class || self.unschedulable.is_empty()) => {
                Change::Detail
            }
            None if !pod.takes_or_needs_room() => Change::Detail,
            _ => Change::Placement,
        };
        self.remove(&key);
        if let Some(node) = &pod.node {
            self.by_node.entry(node.clone()).or_default().bind(pod.clone());
        } else if let Some(node) = pod.nominated_node() {
            self.by_node.entry(node.into()).or_default().nominated.push(pod.clone());
        }
        if pod.is_unschedulable() {
            self.unschedulable.insert(key, pod.clone());
        }
        self.by_namespace.entry(pod.class.namespace.as_str().into()).or_default().insert(pod.name.clone(), pod);
        change
    }

    /// Makes the pod point to what other pods have already. Of the scheduler's message, only the start is kept.
    fn share(&mut self, pod: &mut Pod) {
        self.classes.add(&mut pod.class);
        self.requests.share(&mut pod.requests);
        if let Some((known, _)) = pod.node.as_ref().and_then(|node| self.by_node.get_key_value(node)) {
            pod.node = Some(known.clone());
        }
        for message in pod.not_scheduled.iter_mut().filter_map(|condition| condition.message.as_mut()) {
            *message = crate::text::line(message, 300);
        }
    }

    pub fn remove(&mut self, key: &Key) -> Change {
        let namespace = key.namespace().unwrap_or_default();
        let Some(pods) = self.by_namespace.get_mut(namespace) else { return Change::Nothing };
        let Some(pod) = pods.remove(key.name()) else { return Change::Nothing };
        if pods.is_empty() {
            self.by_namespace.remove(namespace);
        }
        if let Some(node) = pod.node.as_deref().or(pod.nominated_node())
            && let Some(pods) = self.by_node.get_mut(node)
        {
            pods.remove(&pod);
            if pods.bound.is_empty() && pods.nominated.is_empty() {
                self.by_node.remove(node);
            }
        }
        self.unschedulable.remove(key);
        self.classes.remove(&pod.class);
        if pod.takes_or_needs_room() { Change::Placement } else { Change::Detail }
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<&Arc<Pod>> {
        self.by_namespace.get(namespace)?.get(name)
    }

    /// By namespace and name.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.by_namespace.values().flat_map(BTreeMap::values)
    }

    /// Those that have a pod.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.by_namespace.keys().map(AsRef::as_ref)
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Arc<Pod>> + Clone + use<'_> {
        self.by_namespace.get(namespace).into_iter().flat_map(BTreeMap::values)
    }

    /// Those for which the scheduler has found no node.
    pub(crate) fn unschedulable(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.unschedulable.values()
    }

    /// Whether the scheduler has preempted pods for this one, which have yet to stop. A nomination may also be a mere hint.
    pub(crate) fn is_making_room_for(&self, pod: &Pod) -> bool {
        let is_victim =
            |other: &Arc<Pod>| other.phase == Phase::Terminating && other.class.priority < pod.class.priority;
        pod.nominated_node()
            .and_then(|node| self.by_node.get(node))
            .is_some_and(|pods| pods.bound.iter().any(is_victim))
    }

    pub(crate) fn on(&self, node: &Node) -> &NodePods {
        self.by_node.get(&*node.name).unwrap_or(&NO_PODS)
    }

    /// Of these nodes together. `None` if they offer nothing.
    pub fn scarcest<'a>(&self, nodes: impl IntoIterator<Item = &'a Node>) -> Option<Scarcest> {
        let (mut requested, mut allocatable) = (Resources::default(), Resources::default());
        for node in nodes {
            allocatable.add(&node.allocatable);
            requested.add(&self.on(node).requested);
        }
        Scarcest::of(&requested, &allocatable)
    }

    pub fn fullness(&self, node: &Node) -> Fullness {
        Fullness::of(&self.on(node).requested, &node.allocatable)
    }

    pub(crate) fn occupancy(&self, node: &Node) -> Occupancy {
        let workload_pods = self.on(node).of_workloads().count();
        Occupancy { has_workload_pods: workload_pods > 0, fullness: self.fullness(node), workload_pods }
    }
}

impl Store for Pods {
    fn set(&mut self, key: &Key, json: Option<&str>) -> serde_json::Result<Change> {
        Ok(match json {
            Some(json) => self.insert(serde_json::from_str(json)?),
            None => self.remove(key),
        })
    }

    fn keys(&self) -> Vec<Key> {
        self.iter().map(|pod| pod.key()).collect()
    }
}
