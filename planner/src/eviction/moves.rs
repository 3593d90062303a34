//! A move that is to be made now, and one that has failed.

use std::collections::BTreeSet;

use valet_api::v1alpha1::{MoveFailure, PodMove};

use super::blocker::Blocker;
use crate::catalog::Source;
use crate::cluster::{Node, Owner, Pod, Storage};
use crate::drift::{Drift, SubsetChange};
use crate::k8s::{OwnerReference, Uid};
use crate::text;

/// An Event's message may take 1 KiB in the newer API.
const MAX_MESSAGE: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Evict,
    /// Roll the Deployment, whose only pod serves until the new one is Ready.
    Restart,
}

#[derive(Clone, Debug)]
pub struct Move {
    pub pod: Pod,
    /// Its Deployment, or else its owner.
    pub workload: OwnerReference,
    pub method: Method,
    pub drift: Drift,
    /// The rules and groups that call for it.
    pub sources: BTreeSet<Source>,
    pub(super) workload_uid: Uid,
    /// As they were when the move was decided.
    pub(super) node: Option<Node>,
    pub(super) owner: Option<Owner>,
}

impl Move {
    /// The eviction of a Pending pod that falls back from its subset. `None` for a pod that has no owner.
    pub fn falling_back(pod: &Pod, change: SubsetChange) -> Option<Self> {
        let workload = pod.class.owner.clone()?;
        Some(Self {
            pod: pod.clone(),
            workload_uid: Uid::new(&workload.uid),
            workload,
            method: Method::Evict,
            sources: [Source::Rule(change.rule.clone())].into(),
            drift: Drift::FallsBack(change),
            node: None,
            owner: None,
        })
    }

    /// Whether valet knows the workload's kind, and so has to read it again.
    pub fn has_known_workload(&self) -> bool {
        self.owner.is_some()
    }

    /// Whether the move was decided from these, which have just been read from the API server.
    pub fn still_holds(&self, pod: &Pod, node: Option<&Node>, workload: Option<&Owner>, claims: &Storage) -> bool {
        let marks = |node: &Node| (node.labels.clone(), node.taints());
        pod.is_still(&self.pod)
            && claims.risk_of_evicting(&self.pod).is_none()
            && node.map(marks) == self.node.as_ref().map(marks)
            && self.owner.as_ref().is_none_or(|earlier| workload.is_some_and(|it| it.is_still(earlier)))
    }

    /// For an Event on the pod and on its workload. `by` is the policy, or the command.
    pub fn message(&self, by: &str) -> String {
        let verb = if self.method == Method::Evict { "evicted" } else { "restarted the Deployment of" };
        let place = self.pod.node.as_ref().map_or("(Pending)".into(), |node| format!("on {node}"));
        let sources = Vec::from_iter(self.sources.iter().map(Source::to_string)).join(", ");
        let subject = if matches!(self.drift, Drift::Held(_)) { "" } else { "it " };
        let reasons = self.drift.reasons().join("; ");
        text::line(&format!("{by} {verb} {} {place} for {sources}: {subject}{reasons}", self.pod.name), MAX_MESSAGE)
    }
}

/// A move that has just stopped its workload.
#[derive(Clone, Debug)]
pub struct FailedMove {
    pub record: PodMove,
    /// `None` if the workload has no pod left to name it.
    pub workload: Option<OwnerReference>,
}

impl FailedMove {
    pub fn message(&self, by: &str) -> String {
        let why = Blocker::Stopped(self.record.failure.unwrap_or(MoveFailure::NotReady));
        format!("{by} moves no more pods of {} after {}: {why}", self.record.workload, self.record.pod)
    }
}
