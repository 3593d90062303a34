//! Drains: somebody asks to evict a pod from a node that is being emptied, and the webhook holds that for the replacement.

use std::collections::BTreeMap;

use valet_api::v1alpha1::MoveReason;

use crate::cluster::Pod;
use crate::moves::blocker::{Blocker, NoSurge};
use crate::moves::checks::{Clearance, Method};
use crate::moves::destination::OldPod;
use crate::moves::drain_log::{Answer, deciding, may_be_replaced_first};
use crate::moves::dry_run::DryRunAnswer;
use crate::moves::planner::{Cause, Planner};
use crate::moves::surge;

impl Planner<'_, '_> {
    pub(in crate::moves) fn answer_drains(&mut self) {
        self.count_for_audits();
        let view = self.checker.view;
        let Some(log) = view.drains else { return };
        let mut answers = BTreeMap::new();
        for (pod, given_up_at) in log.asked(view.cluster, self.now) {
            self.wake(given_up_at);
            answers.insert(pod.uid, self.answer(pod).unwrap_or_else(|why| Some(Answer::Declined(why))));
        }
        self.memory.declined.retain(|pod, _| answers.contains_key(pod));
        let (patch, again_at) = log.answering(&answers, view.cluster, self.now);
        self.plan.drain_answers = patch;
        again_at.into_iter().for_each(|time| self.wake(time));
    }

    /// Nobody's eviction is held under Audit, so this counts the pods whose would be.
    fn count_for_audits(&mut self) {
        let view = self.checker.view;
        if !self.runs.iter().any(|run| run.policy.moves_for(MoveReason::Drains) && !run.policy.evicts()) {
            return;
        }
        let draining = view.cluster.nodes.iter().filter(|node| node.may_be_draining());
        for pod in draining.flat_map(|node| &view.cluster.pods.on(node).bound).filter(|pod| may_be_replaced_first(pod))
        {
            let (Some(run), Some(at)) = (self.run_for(pod), self.workloads.position_of(pod, view)) else { continue };
            if !self.runs[run].policy.evicts() && surge::check(pod, &self.workloads.all[at], view.cluster).is_ok() {
                self.runs[run].tally.drained += 1;
            }
        }
    }

    fn run_for(&self, pod: &Pod) -> Option<usize> {
        let labels = self.checker.view.cluster.namespaces.labels_of(&pod.class.namespace);
        let policy = deciding(pod, &labels, self.runs.iter().map(|run| run.policy))?;
        self.runs.iter().position(|run| run.policy.name == policy.name)
    }

    /// `Ok(None)` until the dry run has been made, and `Err` with why the eviction passes.
    fn answer(&mut self, pod: &Pod) -> Result<Option<Answer>, String> {
        if let Some(why) = self.memory.declined.get(&pod.uid) {
            return Err(why.clone());
        }
        let run =
            self.run_for(pod).filter(|&run| self.runs[run].policy.evicts()).ok_or("no policy moves it for a drain")?;
        let answer = match self.moving.get(&pod.uid) {
            Some(true) => Some(Answer::Replaced),
            Some(false) => Some(Answer::Hold),
            // Someone else is moving it, or it is about to be given back.
            None if pod.replaced.is_some() => Some(Answer::Hold),
            None => self.begin_drain(run, pod)?,
        };
        let tally = &mut self.runs[run].tally;
        tally.drained += 1;
        tally.waiting += u32::from(!self.moving.contains_key(&pod.uid));
        Ok(answer)
    }

    /// Somebody has asked already, so nothing that a policy would wait for applies, and no wish to stay.
    fn begin_drain(&mut self, run: usize, pod: &Pod) -> Result<Option<Answer>, String> {
        let view = self.checker.view;
        let at = self.workloads.position_of(pod, view).ok_or_else(|| Blocker::UnknownOwner.to_string())?;
        let workload = &self.workloads.all[at];
        let state = workload.state().filter(|state| !state.is_over).ok_or_else(|| Blocker::UnknownOwner.to_string())?;
        surge::check(pod, workload, view.cluster).map_err(|why| why.to_string())?;
        let (paused, refusal) = self.memory.pauses.get(&workload.uid).cloned().unzip();
        let blocker = match refusal.flatten() {
            Some(refusal) => Some(Blocker::EvictionRefused(refusal.answer)),
            None if state.is_rolling_out => Some(Blocker::RollingOut),
            None if self.checker.budgets_of(pod).count() > 1 => Some(Blocker::SeveralBudgets),
            None => view.data_at_risk(pod).map(Blocker::DataAtRisk),
        };
        if let Some(blocker) = blocker {
            return Err(blocker.to_string());
        }
        let under_way = self.active.get(&at).copied().unwrap_or(0).max(workload.replaced.len());
        let has_turn = under_way < state.max_surge as usize
            && paused.is_none()
            && pod.is_ready
            && workload.pods.len() <= state.replicas as usize
            && self.checker.check_budget(pod, Method::ReplaceFirst).is_ok()
            && self.runs[run].has_room_in(workload.namespace);
        if !has_turn {
            paused.into_iter().for_each(|time| self.wake(time));
            return Ok(Some(Answer::Hold));
        }
        if !self.has_dry_run(pod) {
            return Ok(self.waits_for_quota(pod).then_some(Answer::Hold));
        }
        let destination = match (self.checker.dry_run_of(pod), self.checker.any_destination(pod, OldPod::Stays)) {
            (Some(DryRunAnswer::Refused(answer)), _) => return Err(Blocker::RefusedInDryRun(answer).to_string()),
            (Some(DryRunAnswer::NeedsOldPodsQuota), _) => return Err(NoSurge::Quota.to_string()),
            (_, Ok(destination)) => Some(destination),
            _ if self.checker.any_destination(pod, OldPod::Leaves).is_ok() => return Err(NoSurge::Room.to_string()),
            // A Pending replacement is what makes an autoscaler add a node.
            _ => None,
        };
        let cause =
            Cause { reason: MoveReason::Drains, why: "for the drain of that node".into(), subset: None, target: None };
        let clearance = Clearance { method: Method::ReplaceFirst, destination };
        self.begin(run, at, pod, clearance, cause).map_err(|blocker| blocker.to_string())?;
        Ok(Some(Answer::Hold))
    }
}
