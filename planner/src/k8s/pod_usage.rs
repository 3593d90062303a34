//! The part of a pod that planning pools reads.

use std::sync::Arc;

use jiff::Timestamp;

use super::pod::{Phase, Pod, PodClass};
use super::resources::Resources;
use super::uid::stable_hash;
use super::volume::ClaimId;

/// The part of a [`Pod`] that planning pools reads. Two compare equal unless the difference could change a plan.
#[derive(Clone, Debug)]
pub struct PodUsage(pub(super) State);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum State {
    Bound {
        node: Arc<str>,
        requests: Arc<Resources>,
        /// `None` for a DaemonSet or mirror pod, which is on the node whichever pool has it.
        workload: Option<WorkloadPod>,
    },
    Unschedulable(Box<Unschedulable>),
    /// Finished, or not yet tried by a scheduler.
    Nothing,
}

/// A bound pod that is neither a DaemonSet's nor a mirror pod.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WorkloadPod {
    /// `None` if it was too large to keep.
    pub(super) class: Option<Arc<SizedClass>>,
    details: Option<Arc<Details>>,
    /// In seconds since 1970.
    bound_at: u32,
    pub is_terminating: bool,
}

/// What few pods have.
#[derive(Debug, PartialEq)]
struct Details {
    /// Of a pod with no owner to name in its place.
    name: Option<Box<str>>,
    claims: Box<[ClaimId]>,
}

/// A class, and about how much memory it takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct SizedClass {
    pub class: Arc<PodClass>,
    pub bytes: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Unschedulable {
    pub key: PendingKey,
    /// Stripped, or `None` if it was too large to keep.
    pub class: Option<Arc<SizedClass>>,
    pub since: Option<Timestamp>,
}

/// What unschedulable pods that would fit the same nodes have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PendingKey {
    pub requests: Arc<Resources>,
    /// A hash that is the same in every process, so that plans are too. 0 where they are not known.
    pub(super) constraints: u64,
    pub claims: Box<[ClaimId]>,
    pub is_daemon: bool,
}

impl PartialEq for PodUsage {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (
                State::Bound { node, requests, workload: Some(pod) },
                State::Bound { node: other_node, requests: other_requests, workload: Some(other_pod) },
            ) => (node, requests) == (other_node, other_requests) && pod.plans_like(other_pod),
            (one, other) => one == other,
        }
    }
}

impl From<&Pod> for PodUsage {
    fn from(pod: &Pod) -> Self {
        Self::new(pod, Some(0))
    }
}

impl PodUsage {
    /// `class_bytes` is `None` for a class that was too large to decode.
    pub(super) fn new(pod: &Pod, class_bytes: Option<usize>) -> Self {
        Self::with_class(pod, |class| class_bytes.map(|bytes| Arc::new(SizedClass { class, bytes })))
    }

    pub(super) fn with_class(pod: &Pod, sized: impl Fn(Arc<PodClass>) -> Option<Arc<SizedClass>>) -> Self {
        let requests = pod.requests.clone();
        Self(match (pod.phase, &pod.node, &pod.not_scheduled) {
            (Phase::Bound | Phase::Terminating, Some(node), _) => {
                let name = pod.class.owner.is_none().then(|| pod.name.clone());
                let has_details = name.is_some() || !pod.claims().is_empty();
                let workload =
                    (!pod.class.has_mirror_annotation && !pod.class.has_daemon_set_owner()).then(|| WorkloadPod {
                        class: sized(pod.class.clone()),
                        details: has_details.then(|| Arc::new(Details { name, claims: pod.claims().into() })),
                        bound_at: pod.bound_at,
                        is_terminating: pod.phase == Phase::Terminating,
                    });
                State::Bound { node: node.clone(), requests, workload }
            }
            (Phase::Unscheduled, _, Some(condition)) if condition.is_unschedulable => {
                let class = sized(Arc::new(pod.exact_class().stripped()));
                let key = PendingKey {
                    requests,
                    constraints: class.as_ref().map_or(0, |it| stable_hash(&it.class.spec)),
                    claims: pod.claims().into(),
                    is_daemon: pod.class.has_daemon_set_owner(),
                };
                State::Unschedulable(Box::new(Unschedulable { key, class, since: condition.since }))
            }
            _ => State::Nothing,
        })
    }

    /// Whether their labels are the same too. Those only matter to a pool that is choosing nodes anyway.
    pub fn is_identical(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    /// Whether the pod neither takes room on a node nor was found unschedulable.
    pub fn is_nothing(&self) -> bool {
        self.0 == State::Nothing
    }

    /// `None` if the pod neither takes room on a node nor was found unschedulable.
    pub fn unless_nothing(self) -> Option<Self> {
        (!self.is_nothing()).then_some(self)
    }
}

impl WorkloadPod {
    pub(super) fn plans_like(&self, other: &Self) -> bool {
        self.class().map(|class| &class.spec) == other.class().map(|class| &class.spec)
            && (&self.details, self.bound_at, self.is_terminating)
                == (&other.details, other.bound_at, other.is_terminating)
    }

    /// `None` if it was too large to keep.
    pub fn class(&self) -> Option<&Arc<PodClass>> {
        self.class.as_ref().map(|sized| &sized.class)
    }

    pub fn claims(&self) -> &[ClaimId] {
        self.details.as_ref().map_or(&[], |details| &details.claims)
    }

    pub fn bound_at(&self) -> Timestamp {
        Timestamp::from_second(self.bound_at.into()).unwrap_or_default()
    }

    /// `namespace/name`, with the owner's name where the pod has one.
    pub fn describe(&self) -> Option<String> {
        let class = self.class()?;
        let own = self.details.as_ref().and_then(|details| details.name.as_deref());
        Some(format!("{}/{}", class.namespace, own.or(class.owner.as_ref().map(|owner| &*owner.name))?))
    }
}
