//! What is known of one policy's moves so far, and what every kind of move has in common.

use jiff::{SignedDuration, Timestamp};
use valet_api::v1alpha1::{MoveFailure, PodMove};

use super::failures::wait_after;
use super::new_pods::NewPods;
use super::record::{is_drain, old_pod_among, since_start, workload_of};
use crate::cluster::{Owner, Pod};
use crate::k8s::Uid;
use crate::moves::blocker::Blocker;
use crate::moves::checks::Checker;
use crate::moves::destination::OldPod;
use crate::moves::memory::{EvictionMemory, after};
use crate::moves::policy::Policy;
use crate::moves::step::{FailedMove, Move};
use crate::moves::workloads::{WorkloadPods, Workloads};

/// How long a replacement may be unschedulable although valet sees a node for it. The scheduler may not have tried again
/// yet, or PackLeft may have to open the node.
const SCHEDULERS_TURN: SignedDuration = SignedDuration::from_secs(30);

pub(in crate::moves) struct Follower<'a, 'f> {
    pub(super) policy: &'f Policy,
    pub(super) workloads: &'f Workloads<'a>,
    pub(super) checker: &'f mut Checker<'a>,
    pub(super) memory: &'f mut EvictionMemory,
    pub(super) now: Timestamp,
    pub(super) progress: Progress<'a>,
}

#[derive(Default)]
pub(in crate::moves) struct Progress<'a> {
    pub active: Vec<PodMove>,
    pub failed: Vec<PodMove>,
    pub newly_failed: Vec<FailedMove>,
    pub succeeded: u32,
    /// The old pods whose replacements are available.
    pub may_go: Vec<Uid>,
    /// Of those that valet evicts itself.
    pub evictions: Vec<Move>,
    pub blocked: Vec<(&'a Pod, Blocker)>,
    pub unbound: Unbound,
    pub again_at: Option<Timestamp>,
}

/// The moves whose replacement has no node yet.
#[derive(Clone, Copy, Default)]
pub(in crate::moves) struct Unbound {
    pub on_their_way: usize,
    /// None was planned for these, or the scheduler has found none.
    pub without_a_node: usize,
}

impl Unbound {
    pub fn count(&mut self, is_without_a_node: bool) {
        *(if is_without_a_node { &mut self.without_a_node } else { &mut self.on_their_way }) += 1;
    }
}

/// With what the API server or the scheduler said.
pub(super) type Failure = (MoveFailure, Option<String>);

impl<'a, 'f> Follower<'a, 'f> {
    pub fn new(
        policy: &'f Policy,
        workloads: &'f Workloads<'a>,
        checker: &'f mut Checker<'a>,
        memory: &'f mut EvictionMemory,
    ) -> Self {
        Self { policy, workloads, now: checker.view.now, checker, memory, progress: Progress::default() }
    }

    pub(super) fn timeout_of(&self, record: &PodMove) -> Timestamp {
        let timeout = SignedDuration::from_secs(i64::from(self.policy.spec.replacement_timeout_seconds) + 1);
        since_start(record, timeout, self.now)
    }

    /// What makes the replacement.
    pub(super) fn owner_of(&self, record: &PodMove) -> Option<&'a Owner> {
        self.checker.view.cluster.owners.get(&record.namespace, Uid::parse(&record.owner_hash)).map(AsRef::as_ref)
    }

    /// A replacement for which no node is in sight. With `requireRoom: false`, or in a drain, an autoscaler may yet add one.
    pub(super) fn unschedulable(&mut self, record: &PodMove, new: &NewPods) -> Option<Failure> {
        let pods = &self.checker.view.cluster.pods;
        let stuck = new.pods.iter().find(|pod| pod.is_unschedulable() && !pods.is_making_room_for(pod))?;
        if is_drain(record) || !self.policy.spec.require_room {
            return None;
        }
        let has_had_its_turn = after(self.memory.stalled.note(stuck.uid, self.now), SCHEDULERS_TURN);
        match self.checker.any_destination(stuck, OldPod::Leaves) {
            Ok(destination) if destination.needs_growth() => None,
            Ok(_) if self.now < has_had_its_turn => {
                self.wake(has_had_its_turn);
                None
            }
            _ => Some((MoveFailure::Unschedulable, stuck.not_scheduled.as_ref().and_then(|it| it.message.clone()))),
        }
    }

    /// Keeps the records, and sets room aside for the replacements that have no node yet.
    pub(super) fn go_on(&mut self, records: &[&PodMove], new: &NewPods<'a>, workload: Option<&WorkloadPods<'a>>) {
        self.progress.active.extend(records.iter().map(|record| (*record).clone()));
        let (bound, waiting): (Vec<&Pod>, Vec<_>) = new.pods.iter().partition(|pod| pod.node.is_some());
        let mut waiting = waiting.into_iter();
        for record in records.iter().skip(bound.len()) {
            let own = waiting.next();
            if !is_drain(record) {
                self.progress.unbound.count(record.to.is_none() || own.is_some_and(Pod::is_unschedulable));
            }
            let old = workload.into_iter().flat_map(|it| [&it.pods, &it.replaced, &it.stopping]);
            let old = old.filter_map(|pods| old_pod_among(pods, record)).next();
            // A replacement that does not exist yet is like the old pod, or once that has gone like any of its workload.
            let (like, old_pod) = match (own, old, workload.and_then(|it| it.pods.first())) {
                (Some(own), ..) => (own.clone(), OldPod::Leaves),
                (_, Some(old), _) => (old.clone(), if record.replace_first { OldPod::Stays } else { OldPod::Leaves }),
                (.., Some(&sibling)) => (sibling.clone().without_claims(), OldPod::Stays),
                _ => continue,
            };
            if let Ok(found) = self.checker.any_destination(&like, old_pod) {
                let destination = self.checker.destinations.as_planned(found, record.to.as_deref());
                self.checker.destinations.begin(&like, destination, old_pod);
            }
        }
    }

    pub(super) fn succeed(&mut self, record: &PodMove) {
        self.progress.succeeded += 1;
        self.progress.failed.retain(|failed| is_drain(record) || workload_of(failed) != workload_of(record));
    }

    /// A pod that has left its ReplicaSet is given back, because its move is no longer active.
    pub(super) fn fail(&mut self, record: &PodMove, (failure, message): Failure, workload: Option<&WorkloadPods>) {
        let mut record = PodMove { failure: Some(failure), message, ..record.clone() };
        if is_drain(&record) {
            let why = Blocker::Stopped(failure, record.message.clone()).to_string();
            self.memory.declined.insert(Uid::parse(&record.pod_hash), why);
        } else {
            let earlier = self.progress.failed.extract_if(.., |failed| workload_of(failed) == workload_of(&record));
            let failures = earlier.map(|failed| failed.failures.unwrap_or(1)).max().unwrap_or(0).saturating_add(1);
            record.failures = Some(failures);
            record.retry_time = Some(format!("{:.0}", after(self.now, wait_after(failures))));
            self.progress.failed.push(record.clone());
        }
        self.progress
            .newly_failed
            .push(FailedMove { record, workload: workload.and_then(|it| it.controller.cloned()) });
    }

    pub(super) fn wake(&mut self, time: Timestamp) {
        self.progress.again_at = self.progress.again_at.into_iter().chain([time]).min();
    }
}
