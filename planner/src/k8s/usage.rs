//! What pods take of each node, and what the unschedulable ones wait for.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

use super::interner::Interner;
use super::node::Node;
use super::pod::{Phase, Pod};
use super::resources::{Fullness, Resources};
use super::scheduling::SchedulingSpec;
use super::toleration::Toleration;

/// The most JSON of scheduling fields that is kept for one unschedulable pod, and for all distinct ones together.
/// Beyond either, a pod counts as allowed on every node, so that PackLeft opens too many nodes rather than too few.
pub(super) const MAX_PENDING_BYTES: usize = 32 << 10;
const MAX_ALL_PENDING_BYTES: usize = 2 << 20;

/// The part of a [`Pod`] that planning pools reads. Two compare equal unless the difference could change a plan.
#[derive(Clone, Debug, PartialEq)]
pub struct PodUsage(State);

#[derive(Clone, Debug, PartialEq)]
enum State {
    Bound {
        node: Arc<str>,
        requests: Arc<Resources>,
        /// Such a pod is on the node whichever pool has it. All others are usage pods.
        is_daemon_or_mirror: bool,
    },
    Unschedulable(Box<Unschedulable>),
    /// Finished, or not yet tried by a scheduler.
    Nothing,
}

#[derive(Clone, Debug, PartialEq)]
struct Unschedulable {
    key: PendingKey,
    spec: Arc<SchedulingSpec>,
    /// The size of the JSON that `spec` came from.
    bytes: usize,
    since: Option<Timestamp>,
}

/// The requests, and a hash of the node constraints. The hash is the same in every process, so that plans are too.
type PendingKey = (Arc<Resources>, u64);

impl From<&Pod> for PodUsage {
    fn from(pod: &Pod) -> Self {
        match (pod.phase, &pod.node, &pod.not_scheduled) {
            (Phase::Bound | Phase::Terminating, Some(node), _) => {
                let is_daemon_or_mirror = pod.class.has_mirror_annotation || pod.class.has_daemon_set_owner();
                Self::bound(node.clone(), pod.requests.clone(), is_daemon_or_mirror)
            }
            (Phase::Unscheduled, _, Some(condition)) if condition.is_unschedulable => {
                Self::unschedulable(pod.requests.clone(), Some((&pod.exact_class().spec, 0)), condition.since)
            }
            _ => Self::NOTHING,
        }
    }
}

impl PodUsage {
    pub(super) const NOTHING: Self = Self(State::Nothing);

    pub(super) fn bound(node: Arc<str>, requests: Arc<Resources>, is_daemon_or_mirror: bool) -> Self {
        Self(State::Bound { node, requests, is_daemon_or_mirror })
    }

    /// With the pod's fields and the size of their JSON, or with `None` for a pod that any node will do for.
    pub(super) fn unschedulable(
        requests: Arc<Resources>,
        spec: Option<(&SchedulingSpec, usize)>,
        since: Option<Timestamp>,
    ) -> Self {
        let anywhere = || {
            let every_taint = Toleration { operator: "Exists".into(), ..Toleration::default() };
            (SchedulingSpec { tolerations: vec![every_taint], ..SchedulingSpec::default() }, 0)
        };
        let (spec, bytes) = spec.map_or_else(anywhere, |(spec, bytes)| (spec.node_constraints(), bytes));
        let key = (requests, BuildHasherDefault::<DefaultHasher>::default().hash_one(&spec));
        Self(State::Unschedulable(Box::new(Unschedulable { key, spec: Arc::new(spec), bytes, since })))
    }

    /// Whether the pod neither takes room on a node nor was found unschedulable.
    pub(crate) fn is_nothing(&self) -> bool {
        self.0 == State::Nothing
    }

    /// `None` if the pod neither takes room on a node nor was found unschedulable.
    #[doc(hidden)]
    pub fn unless_nothing(self) -> Option<Self> {
        (!self.is_nothing()).then_some(self)
    }
}

/// What runs on each node, and what cannot be scheduled. Collect it from [`PodUsage`]s, or keep it
/// current with [`Self::add`] and [`Self::remove`].
#[derive(Clone, Debug, Default)]
pub struct ClusterUsage {
    nodes: HashMap<Arc<str>, NodeUsage>,
    pending: BTreeMap<PendingKey, PendingPods>,
    /// The sum of their `bytes`.
    pending_bytes: usize,
    requests: Interner<Resources>,
}

#[derive(Clone, Debug, Default)]
struct NodeUsage {
    requested: Resources,
    workload_pods: usize,
}

/// The unschedulable pods that have the same requests and node constraints.
#[derive(Clone, Debug)]
pub(crate) struct PendingPods {
    pub requests: Arc<Resources>,
    pub spec: Arc<SchedulingSpec>,
    bytes: usize,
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
            State::Bound { node, requests, is_daemon_or_mirror } => {
                let usage = self.nodes.entry(node.clone()).or_default();
                usage.requested.add(requests);
                usage.workload_pods += usize::from(!is_daemon_or_mirror);
            }
            State::Unschedulable(waiting) => {
                let pending = self.pending.entry(waiting.key.clone());
                let pending = pending.or_insert_with(|| {
                    self.pending_bytes += waiting.bytes;
                    let (requests, spec) = (waiting.key.0.clone(), waiting.spec.clone());
                    PendingPods { requests, spec, bytes: waiting.bytes, since: BTreeMap::new() }
                });
                *pending.since.entry(waiting.since).or_default() += 1;
            }
            State::Nothing => {}
        }
    }

    /// Undoes an earlier [`Self::add`] of an equal usage.
    pub fn remove(&mut self, pod: &PodUsage) {
        match &pod.0 {
            State::Bound { node, requests, is_daemon_or_mirror } => {
                let Some(usage) = self.nodes.get_mut(node) else { return };
                usage.requested.subtract(requests);
                usage.workload_pods = usage.workload_pods.saturating_sub(usize::from(!is_daemon_or_mirror));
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
                    self.pending_bytes -= pending.bytes;
                    self.pending.remove(&waiting.key);
                }
            }
            State::Nothing => {}
        }
    }

    /// An equal usage that shares its memory with those seen before, for a caller that keeps
    /// one for each pod. Once the unschedulable pods' constraints take too much, it leaves out those of further ones.
    pub fn share(&mut self, mut pod: PodUsage) -> PodUsage {
        if let State::Bound { node, requests, .. } = &mut pod.0 {
            if let Some((known, _)) = self.nodes.get_key_value(&**node) {
                *node = known.clone();
            }
            self.requests.share(requests);
        }
        if let State::Unschedulable(waiting) = &mut pod.0 {
            self.requests.share(&mut waiting.key.0);
            match self.pending.get(&waiting.key) {
                Some(known) => waiting.spec = known.spec.clone(),
                None if self.pending_bytes + waiting.bytes <= MAX_ALL_PENDING_BYTES || waiting.bytes == 0 => {}
                None => return self.share(PodUsage::unschedulable(waiting.key.0.clone(), None, waiting.since)),
            }
        }
        pod
    }

    pub fn fullness(&self, node: &Node) -> Fullness {
        self.occupancy(node).fullness
    }

    pub(crate) fn occupancy(&self, node: &Node) -> Occupancy {
        (self.nodes.get(&*node.name)).map_or_else(Occupancy::default, |usage| Occupancy {
            has_workload_pods: usage.workload_pods > 0,
            fullness: Fullness::of(&usage.requested, &node.allocatable),
            workload_pods: usage.workload_pods,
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
