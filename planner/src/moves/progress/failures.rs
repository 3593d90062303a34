//! How long a failed move stops its workload, and where failures halt a policy.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use valet_api::v1alpha1::{MoveReason, PodMove};

use super::new_pods::NewPods;
use super::record::{old_pod_among, rules_hash, workload_of};
use crate::moves::checks::Checker;
use crate::moves::memory::after;
use crate::moves::workloads::WorkloadPods;

const FIRST_WAIT: SignedDuration = SignedDuration::from_secs(30);
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(24);
/// A whole workload that has not been tried again by this long after its time is no longer held against the policy.
const FORGOTTEN: SignedDuration = SignedDuration::from_hours(1);

/// After so many failures in a row.
pub(super) fn wait_after(failures: u32) -> SignedDuration {
    (FIRST_WAIT * (1 << failures.saturating_sub(1).min(16))).min(LONGEST_WAIT)
}

/// A record with no time for that may be tried at once.
pub(in crate::moves) fn retry_time(failed: &PodMove) -> Timestamp {
    failed.retry_time.as_ref().unwrap_or(&failed.time).parse().unwrap_or(Timestamp::MIN)
}

/// For a workload that has no pod: whether it wants none either. Of an unknown controller, that cannot be told.
pub(super) fn wants_no_pod(record: &PodMove, checker: &Checker) -> Option<bool> {
    let (namespace, uid) = workload_of(record);
    checker.view.cluster.owners.get(namespace, uid).map(|owner| owner.state.is_over || owner.state.replicas == 0)
}

/// Whether the move has come right after all, or what it was for is gone.
pub(super) fn has_recovered(record: &PodMove, workload: Option<&WorkloadPods>, checker: &mut Checker) -> bool {
    let Some(workload) = workload else { return wants_no_pod(record, checker) != Some(false) };
    let new = NewPods::new(&[record], workload, checker);
    if new.is_outdated {
        return true;
    }
    let is_rolling_out = workload.state().is_some_and(|state| state.is_rolling_out);
    if !workload.is_whole(record.replicas) || is_rolling_out || !workload.replaced.is_empty() {
        return false;
    }
    let still_to_move = match record.subset {
        Some(_) => workload.pods.iter().copied().find(|pod| checker.census.off_split(pod).is_some()),
        None if record.reason.unwrap_or_default() != MoveReason::Rules => old_pod_among(&workload.pods, record),
        None => old_pod_among(&workload.pods, record).filter(|pod| checker.drift(pod).is_some()),
    };
    let would_fail_again = still_to_move.is_some_and(|pod| rules_hash(pod, checker) == record.rules_hash);
    let is_misplaced_again = record.subset.is_none() && new.failure.is_some();
    !(would_fail_again || is_misplaced_again) || checker.view.now > after(retry_time(record), FORGOTTEN)
}

/// Where failed moves have halted a policy.
pub(in crate::moves) struct Halts {
    pub namespaces: BTreeSet<String>,
    pub everywhere: bool,
}

impl Halts {
    /// A status holds this many records, active and failed together.
    pub const MAX_RECORDS: usize = 500;

    pub fn new(failed: &[PodMove], max_failures: u32) -> Self {
        let mut counts = BTreeMap::<_, u32>::new();
        failed.iter().for_each(|record| *counts.entry(&record.namespace).or_default() += 1);
        let halted = counts.into_iter().filter(|(_, count)| *count >= max_failures);
        let namespaces = BTreeSet::from_iter(halted.map(|(namespace, _)| namespace.clone()));
        Self { everywhere: namespaces.len() >= max_failures as usize || failed.len() >= Self::MAX_RECORDS, namespaces }
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.everywhere || self.namespaces.contains(namespace)
    }
}
