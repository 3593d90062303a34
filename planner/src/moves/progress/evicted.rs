//! Follows moves whose old pod has been evicted, or is about to be.

use jiff::SignedDuration;
use valet_api::v1alpha1::{MoveFailure, PodMove};

use super::failures::wants_no_pod;
use super::follower::{Failure, Follower};
use super::new_pods::NewPods;
use super::record::{UNCONFIRMED, old_pod_among, since_start};
use crate::cluster::Kind;
use crate::k8s::Uid;
use crate::moves::memory::after;
use crate::moves::quota::is_over_quota;
use crate::moves::workloads::WorkloadPods;

/// A StatefulSet makes its next pod as soon as the last has gone. If it cannot, its status does not say so.
const STATEFUL_SETS_TURN: SignedDuration = SignedDuration::from_secs(10);

impl<'a> Follower<'a, '_> {
    /// Several records are of pods that had not started, and end together.
    pub(super) fn follow_evicted(&mut self, mut records: Vec<&PodMove>, workload: Option<&WorkloadPods<'a>>) {
        let now = self.now;
        let is_untouched = |record: &PodMove| workload.is_some_and(|it| old_pod_among(&it.pods, record).is_some());
        records.retain(|record| !is_untouched(record) || now < since_start(record, UNCONFIRMED, now));
        let Some(&last) = records.last() else { return };
        let new = workload.map(|workload| NewPods::new(&records, workload, self.checker)).unwrap_or_default();
        let is_unconfirmed = records.iter().any(|record| is_untouched(record));
        let due = if is_unconfirmed { since_start(last, UNCONFIRMED, now) } else { self.timeout_of(last) };

        let has_succeeded = match workload {
            _ if is_unconfirmed => false,
            None => wants_no_pod(last, self.checker).unwrap_or(now >= due),
            // While only the controller's own count is behind, or waits out `minReadySeconds`, the move goes on.
            Some(workload) => {
                let are_replaced = new.ready() >= records.len();
                workload.is_whole(last.replicas)
                    || (are_replaced && (now >= due || !workload.has_all_ready(last.replicas)))
            }
        };
        if let Some(failure) = new.failure {
            self.fail(last, (failure, None), workload);
        } else if has_succeeded {
            records.iter().for_each(|record| self.succeed(record));
        } else if new.is_outdated {
            // The next plan begins anew with the replacement.
        } else if let Some(failure) = (!is_unconfirmed).then(|| self.early_failure(last, &new, workload)).flatten() {
            self.fail(last, failure, workload);
        } else if now >= due {
            self.fail(last, (MoveFailure::NotReady, None), workload);
        } else {
            self.go_on(&records, &new, workload);
            self.wake(due);
        }
    }

    fn early_failure(&mut self, record: &PodMove, new: &NewPods, workload: Option<&WorkloadPods>) -> Option<Failure> {
        let owner = self.owner_of(record).filter(|_| new.pods.is_empty());
        // The old pod's quota is free only once it has stopped, and the ReplicaSet may take a while to try again.
        if let Some(answer) = owner.and_then(|owner| owner.refusal.as_deref()).filter(|answer| !is_over_quota(answer)) {
            return Some((MoveFailure::Refused, Some(answer.to_owned())));
        }
        // The replacement may need its room, or its name.
        if workload.is_some_and(|workload| old_pod_among(&workload.stopping, record).is_some()) {
            return None;
        }
        if owner.is_some_and(|owner| owner.kind == Kind::StatefulSet) {
            let has_had_its_turn =
                after(self.memory.stalled.note(Uid::parse(&record.pod_hash), self.now), STATEFUL_SETS_TURN);
            if self.now >= has_had_its_turn {
                return Some((MoveFailure::Refused, None));
            }
            self.wake(has_had_its_turn);
        }
        self.unschedulable(record, new)
    }
}
