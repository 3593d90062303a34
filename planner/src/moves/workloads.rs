//! Pods, grouped by what keeps up their number.

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::blocker::Blocker;
use super::view::EvictionView;
use crate::cluster::{Owner, OwnerState, Pod, PodClass};
use crate::k8s::{OwnerReference, Uid};

const KNOWN_CONTROLLERS: [(&str, &str); 4] =
    [("apps/v1", "ReplicaSet"), ("apps/v1", "StatefulSet"), ("v1", "ReplicationController"), ("batch/v1", "Job")];

/// The pods of one Deployment or other controller, or all of a namespace's bare pods.
pub(super) struct WorkloadPods<'a> {
    pub namespace: &'a str,
    pub controller: Option<&'a OwnerReference>,
    pub uid: Uid,
    /// The owner at the top, which may have further controllers below it.
    pub top: Option<&'a OwnerReference>,
    /// Whether valet knows how such a controller replaces pods.
    pub is_known_kind: bool,
    pub owner: Option<&'a Owner>,
    /// Those that its controller counts, the ones that have not started first.
    pub pods: Vec<&'a Pod>,
    /// Those that run outside their ReplicaSet, while their replacements start.
    pub replaced: Vec<&'a Pod>,
    /// Those that are being deleted.
    pub stopping: Vec<&'a Pod>,
    /// Of the `pods`.
    pub ready: usize,
    /// Another controller under its topmost owner is short of Ready pods.
    has_short_sibling: bool,
    /// Whether replacing one of them might lose its data.
    pub has_data_at_risk: bool,
    /// Whether one of them is opted out, or has local storage.
    pub has_protected_pod: bool,
    /// When the newest was created, those that are being deleted included.
    pub newest: Timestamp,
}

/// By namespace and name.
pub(super) struct Workloads<'a> {
    pub all: Vec<WorkloadPods<'a>>,
    positions: HashMap<(&'a str, Uid), usize>,
    /// The namespaces in which a replaced pod still runs or stops, and so takes quota twice.
    surging: HashSet<&'a str>,
}

impl<'a> Workloads<'a> {
    pub fn new(view: EvictionView<'a>) -> Self {
        let (mut all, mut positions) = (Vec::<WorkloadPods>::new(), HashMap::default());
        let (mut by_class, mut surging) = (HashMap::<*const PodClass, usize>::default(), HashSet::default());
        for pod in view.cluster.pods.iter() {
            let at = *by_class.entry(&*pod.class).or_insert_with(|| {
                let workload = WorkloadPods::of(pod, view);
                *positions.entry((workload.namespace, workload.uid)).or_insert_with(|| {
                    all.push(workload);
                    all.len() - 1
                })
            });
            let workload = &mut all[at];
            workload.newest = workload.newest.max(pod.created().unwrap_or_default());
            if pod.replaced.is_some() {
                surging.insert(workload.namespace);
            }
            if !pod.is_active() {
                workload.stopping.push(pod);
            } else if pod.replaced.is_some() {
                workload.replaced.push(pod);
            } else {
                workload.pods.push(pod);
                workload.ready += usize::from(pod.is_ready);
                workload.has_data_at_risk |= view.data_at_risk(pod).is_some();
                workload.has_protected_pod |= pod.is_opted_out(view.now) || pod.class.has_local_storage;
            }
        }
        let is_short = |workload: &&WorkloadPods| !workload.is_topmost() && !workload.is_whole(0);
        let short = HashSet::from_iter(all.iter().filter(is_short).map(WorkloadPods::top_key));
        for workload in &mut all {
            workload.has_short_sibling = short.contains(&workload.top_key());
            workload.pods.sort_by_key(|pod| (pod.has_started, pod.node.is_some(), &pod.name));
        }
        all.sort_by_key(|it| (it.namespace, it.controller.map(|it| (&it.name, &it.kind)), it.uid));
        let positions = all.iter().enumerate().map(|(at, it)| ((it.namespace, it.uid), at)).collect();
        Self { all, positions, surging }
    }

    pub fn position(&self, namespace: &str, uid: Uid) -> Option<usize> {
        self.positions.get(&(namespace, uid)).copied()
    }

    pub fn position_of(&self, pod: &Pod, view: EvictionView) -> Option<usize> {
        self.position(&pod.class.namespace, Uid::new(&view.cluster.owners.controller_of(&pod.class)?.uid))
    }

    pub fn surges_in(&self, namespace: &str) -> bool {
        self.surging.contains(namespace)
    }
}

impl<'a> WorkloadPods<'a> {
    fn of(pod: &'a Pod, view: EvictionView<'a>) -> Self {
        let (class, owners, namespace) = (&*pod.class, &view.cluster.owners, &*pod.class.namespace);
        let controller = owners.controller_of(class);
        let uid = controller.map(|it| Uid::new(&it.uid)).unwrap_or_default();
        let is_known_kind = KNOWN_CONTROLLERS.iter().any(|(version, kind)| class.is_owned_by(version, kind));
        let owner = owners.get(namespace, uid).filter(|_| is_known_kind).map(AsRef::as_ref);
        Self {
            namespace,
            controller,
            uid,
            top: view.cluster.owners_of(pod).last(),
            is_known_kind,
            owner,
            pods: Vec::new(),
            replaced: Vec::new(),
            stopping: Vec::new(),
            ready: 0,
            has_short_sibling: false,
            has_protected_pod: false,
            has_data_at_risk: false,
            newest: Timestamp::default(),
        }
    }

    pub fn state(&self) -> Option<OwnerState> {
        self.owner.map(|owner| owner.state)
    }

    pub fn is_topmost(&self) -> bool {
        self.top == self.controller
    }

    /// What it has in common with the other controllers of its workload.
    pub fn top_key(&self) -> (&'a str, Option<&'a str>) {
        (self.namespace, self.top.map(|top| &*top.uid))
    }

    pub fn is_a(&self, kind: &str) -> bool {
        self.is_known_kind && self.controller.is_some_and(|it| it.kind == kind)
    }

    /// Of a controller that valet does not know, as many as there are.
    pub fn replicas(&self) -> u32 {
        self.state().map_or(self.pods.len() as u32, |state| state.replicas)
    }

    /// False for a Job that this many more evicted pods would fail.
    pub fn survives_evictions(&self, count: usize) -> bool {
        self.state().and_then(|state| state.evictions_left).is_none_or(|left| count <= left as usize)
    }

    pub fn has_all_ready(&self, replicas: u32) -> bool {
        self.ready == self.pods.len() && self.ready >= self.state().map_or(replicas, |state| state.replicas) as usize
    }

    /// `replicas` counts only for a controller that valet does not know.
    pub fn is_whole(&self, replicas: u32) -> bool {
        self.has_all_ready(replicas) && self.state().is_none_or(|state| state.available >= state.replicas)
    }

    /// Whether it can spare a running pod, as far as its own state tells.
    pub fn check_steady(&self) -> Result<(), Blocker> {
        match self.state() {
            Some(state) if state.is_rolling_out => Err(Blocker::RollingOut),
            _ if !self.is_whole(0) || self.has_short_sibling => Err(Blocker::NotWhole),
            _ => Ok(()),
        }
    }
}
