//! A step of a move that is to be made now, and a move that has failed.

use valet_api::v1alpha1::{MoveFailure, MoveReason, PodMove};

use super::blocker::Blocker;
use crate::catalog::{Catalog, Source};
use crate::cluster::{ClusterState, Node, Owner, Pod, Replaced, Storage};
use crate::drift::{Drift, SubsetChange};
use crate::k8s::{OwnerReference, Uid};
use crate::text;

/// An Event's message may take 1 KiB in the newer API.
const MAX_MESSAGE: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// This begins a move, or ends that of a pod whose replacement is available.
    Evict,
    /// Take the pod out of its ReplicaSet, with this mark.
    Release(Box<Replaced>),
}

#[derive(Clone, Debug)]
pub struct Move {
    pub pod: Pod,
    /// Its Deployment, or else its owner.
    pub workload: OwnerReference,
    pub step: Step,
    /// Its Events are warnings.
    pub is_alarming: bool,
    pub(super) reason: MoveReason,
    /// In words that begin with "for".
    pub(super) why: String,
    pub(super) workload_uid: Uid,
    /// As they were when the step was decided.
    pub(super) node: Option<Node>,
    pub owner: Option<Owner>,
}

/// What the rules have against a pod, in words that begin with "for".
pub(super) fn why(drift: &Drift, catalog: &Catalog) -> String {
    let sources = Vec::from_iter(drift.sources(catalog).iter().map(Source::to_string)).join(", ");
    let subject = if matches!(drift, Drift::Held(_)) { "" } else { "it " };
    format!("for {sources}: {subject}{}", drift.reasons().join("; "))
}

impl Move {
    /// The eviction of a Pending pod that falls back from its subset. `None` for a pod that has no owner.
    pub fn falling_back(pod: &Pod, change: SubsetChange, cluster: &ClusterState) -> Option<Self> {
        let workload = cluster.owners_of(pod).last()?.clone();
        Some(Self {
            pod: pod.clone(),
            workload_uid: Uid::new(&workload.uid),
            workload,
            is_alarming: change.is_below_min,
            step: Step::Evict,
            reason: MoveReason::Rules,
            why: why(&Drift::FallsBack(change), &Catalog::default()),
            node: None,
            owner: None,
        })
    }

    pub(super) fn is_paced(&self) -> bool {
        self.reason != MoveReason::Drains
    }

    /// A move has one Event: when valet evicts the pod, or in a drain, where someone else does that, when it begins.
    pub fn has_event(&self) -> bool {
        self.step == Step::Evict || self.reason == MoveReason::Drains
    }

    /// Whether the step was decided from these, which have just been read from the API server.
    pub fn still_holds(&self, pod: &Pod, node: Option<&Node>, owner: Option<&Owner>, claims: &Storage) -> bool {
        let marks = |node: &Node| (node.labels.clone(), node.taints());
        pod.is_still(&self.pod)
            && claims.risk_of_evicting(&self.pod).is_none()
            && node.map(marks) == self.node.as_ref().map(marks)
            && self.owner.as_ref().is_none_or(|earlier| owner.is_some_and(|owner| owner.is_still(earlier)))
    }

    /// For an Event on the pod and on its workload. `by` is the policy, or the command.
    pub fn message(&self, by: &str) -> String {
        let verb = if self.step == Step::Evict { "evicted" } else { "is replacing" };
        let place = self.pod.node.as_ref().map_or("while Pending".into(), |node| format!("on {node}"));
        text::line(&format!("{by} {verb} {} ({:?}) {place} {}", self.pod.name, self.reason, self.why), MAX_MESSAGE)
    }
}

/// A move that has just failed.
#[derive(Clone, Debug)]
pub struct FailedMove {
    pub record: PodMove,
    /// `None` if the workload has no pod left to name it.
    pub workload: Option<OwnerReference>,
}

impl FailedMove {
    pub fn message(&self, by: &str) -> String {
        let PodMove { pod, workload, failure, message, reason, .. } = &self.record;
        let why = Blocker::Stopped(failure.unwrap_or(MoveFailure::NotReady), message.clone());
        let what = match reason.unwrap_or_default() {
            MoveReason::Drains => format!("no longer holds the eviction of {pod} (Drains)"),
            reason => format!("moves no more pods of {workload} for now, after {pod} ({reason:?})"),
        };
        text::line(&format!("{by} {what}: {why}"), MAX_MESSAGE)
    }
}
