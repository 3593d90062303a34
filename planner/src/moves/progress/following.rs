//! Goes through one policy's records, a workload at a time.

use std::collections::BTreeMap;

use valet_api::v1alpha1::PodMove;

use super::failures::has_recovered;
use super::follower::{Follower, Progress};
use super::record::{is_drain, old_pod_among, workload_of};

impl<'a> Follower<'a, '_> {
    pub(in crate::moves) fn follow(mut self) -> Progress<'a> {
        let (status, workloads) = (&self.policy.status, self.workloads);
        let pods_of = |(namespace, uid)| workloads.position(namespace, uid).map(|at| &workloads.all[at]);
        let mut by_workload = BTreeMap::<_, Vec<_>>::new();
        status.active_moves.iter().for_each(|record| by_workload.entry(workload_of(record)).or_default().push(record));
        // An edit of the spec forgets all failures.
        for failed in status.failed_moves.iter().filter(|_| status.observed_generation == self.policy.meta.generation) {
            let is_tried_again = by_workload.contains_key(&workload_of(failed));
            if is_tried_again || !has_recovered(failed, pods_of(workload_of(failed)), self.checker) {
                self.progress.failed.push(failed.clone());
            }
        }
        for (key, records) in by_workload {
            let workload = pods_of(key);
            let still_serves = |record: &&PodMove| {
                let mut lists = workload.into_iter().flat_map(|workload| [&workload.replaced, &workload.pods]);
                record.replace_first && lists.any(|pods| old_pod_among(pods, record).is_some())
            };
            let (released, gone): (Vec<_>, Vec<_>) = records.into_iter().partition(still_serves);
            // The rest of a drain is the asker's.
            let (drained, evicted): (Vec<_>, Vec<_>) = gone.into_iter().partition(|record| is_drain(record));
            drained.into_iter().for_each(|record| self.succeed(record));
            workload.into_iter().for_each(|workload| self.follow_released(&released, workload));
            self.follow_evicted(evicted, workload);
        }
        self.progress
    }
}
