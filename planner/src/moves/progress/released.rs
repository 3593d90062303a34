//! Follows moves whose old pod serves, outside its ReplicaSet, until its replacement is available.

use jiff::Timestamp;
use valet_api::v1alpha1::{MoveFailure, MoveReason, PodMove};

use super::follower::{Failure, Follower};
use super::new_pods::NewPods;
use super::record::{UNCONFIRMED, is_drain, old_pod_among, since_start};
use crate::cluster::Pod;
use crate::moves::blocker::Blocker;
use crate::moves::give_back::is_overtaken;
use crate::moves::quota::is_over_quota;
use crate::moves::step::{Move, Step};
use crate::moves::workloads::WorkloadPods;

impl<'a> Follower<'a, '_> {
    /// A record that is not kept has its pod given back.
    pub(super) fn follow_released(&mut self, records: &[&PodMove], workload: &WorkloadPods<'a>) {
        let Some(first) = records.first() else { return };
        let new = NewPods::new(records, workload, self.checker);
        let (mut spare, mut kept) = (self.spare_pods(first, workload), Vec::new());
        for &record in records {
            let Some(old) = old_pod_among(&workload.replaced, record) else {
                let due = since_start(record, UNCONFIRMED, self.now);
                let is_as_it_was =
                    record.replicas == workload.replicas() && workload.state().is_some_and(|it| !it.is_rolling_out);
                if self.now < due && is_as_it_was && self.policy.evicts() {
                    self.wake(due);
                    kept.push(record);
                }
                continue;
            };
            if !self.is_wanted(record, old) || new.is_outdated {
                continue;
            }
            let may_go = new.failure.is_none() && (spare > 0 || (!old.is_ready && workload.is_whole(0)));
            spare = spare.saturating_sub(usize::from(old.is_ready));
            let outcome = if may_go { self.let_go(record, old, workload) } else { self.wait(record, &new, workload) };
            match outcome {
                Ok(()) => kept.push(record),
                Err(failure) => self.fail(record, failure, Some(workload)),
            }
        }
        self.go_on(&kept, &new, Some(workload));
    }

    /// Whether the move still has its reason, and nothing has overtaken it.
    fn is_wanted(&mut self, record: &PodMove, old: &Pod) -> bool {
        let view = self.checker.view;
        let has_reason = match record.reason.unwrap_or_default() {
            MoveReason::Drains => view.drains.is_some_and(|log| log.is_asked(old, view.cluster, view.now)),
            // Its split no longer counts the pod.
            MoveReason::Rules => record.subset.is_some() || self.checker.drift(old).is_some(),
            MoveReason::Spread | MoveReason::Packing | MoveReason::PendingPods => true,
        };
        has_reason
            && self.policy.evicts()
            && self.policy.moves_for(record.reason.unwrap_or_default())
            && old.replaced.as_ref().is_some_and(|mark| !is_overtaken(&record.namespace, mark, view.cluster))
    }

    /// How many of the replaced pods can go without leaving the workload short. Pods that were not Ready before `first`
    /// began are not waited for.
    fn spare_pods(&self, first: &PodMove, workload: &WorkloadPods) -> usize {
        let available = self.owner_of(first).map_or(0, |owner| owner.state.available as usize).min(workload.ready);
        let serving = available + workload.replaced.iter().filter(|pod| pod.is_ready).count();
        let began = first.newest_pod_time.parse::<Timestamp>().ok();
        let sick = workload.pods.iter().filter(|pod| !pod.is_ready && pod.created() <= began).count();
        (serving + sick.min(first.short.unwrap_or(0) as usize)).saturating_sub(first.replicas as usize)
    }

    fn wait(&mut self, record: &PodMove, new: &NewPods, workload: &WorkloadPods) -> Result<(), Failure> {
        if let Some(failure) = new.failure {
            return Err((failure, None));
        }
        let lacks_a_pod = workload.pods.len() < record.replicas as usize;
        let refusal = self.owner_of(record).and_then(|owner| owner.refusal.as_deref()).filter(|_| lacks_a_pod);
        if let Some(answer) = refusal {
            let refused = (MoveFailure::Refused, Some(answer.to_owned()));
            // Another move may have taken the quota. Even once that is over, the ReplicaSet takes a while to try again.
            return if is_over_quota(answer) { self.until_timeout(record, refused) } else { Err(refused) };
        }
        if let Some(failure) = self.unschedulable(record, new) {
            return Err(failure);
        }
        self.until_timeout(record, (MoveFailure::NotReady, None))
    }

    fn until_timeout(&mut self, record: &PodMove, then: Failure) -> Result<(), Failure> {
        let due = self.timeout_of(record);
        if self.now >= due {
            return Err(then);
        }
        self.wake(due);
        Ok(())
    }

    fn let_go(&mut self, record: &PodMove, old: &'a Pod, workload: &WorkloadPods) -> Result<(), Failure> {
        self.progress.may_go.push(old.uid);
        if is_drain(record) {
            return Ok(());
        }
        let refused = |answer: String| (MoveFailure::EvictionRefused, Some(answer));
        if let Some((until, refusal)) = self.memory.pauses.get(&workload.uid).cloned() {
            self.wake(until);
            let Some(refusal) = refusal else { return Ok(()) };
            if refusal.is_final {
                return Err(refused(refusal.answer));
            }
            self.until_timeout(record, refused(refusal.answer.clone()))?;
            self.progress.blocked.push((old, Blocker::EvictionRefused(refusal.answer)));
            return Ok(());
        }
        // The budget may not have counted the replacement yet.
        let spent = self.checker.budgets_of(old).find(|(_, left)| old.is_ready && *left == 0);
        if let Some((budget, _)) = spent {
            return self.until_timeout(record, refused(Blocker::Budget(budget.name.clone()).to_string()));
        }
        self.checker.spend_budget(old);
        self.progress.evictions.extend(workload.controller.map(|deployment| Move {
            pod: old.clone(),
            workload: deployment.clone(),
            step: Step::Evict,
            is_alarming: false,
            reason: record.reason.unwrap_or_default(),
            why: old.replaced.as_ref().map(|mark| mark.why.clone()).unwrap_or_default(),
            workload_uid: workload.uid,
            node: self.checker.detector.node_of(old).cloned(),
            owner: self.checker.view.cluster.owners.of(&old.class).map(|owner| (**owner).clone()),
        }));
        Ok(())
    }
}
