//! Rules: a pod is not where today's rules, pools and splits would put it.

use std::cmp::Reverse;
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use valet_api::Labels;
use valet_api::v1alpha1::{MoveFailure, MoveReason};

use crate::cluster::Pod;
use crate::moves::blocker::Blocker;
use crate::moves::checks::Clearance;
use crate::moves::memory::after;
use crate::moves::planner::Planner;
use crate::moves::policy::Policy;
use crate::moves::progress::retry_time;

/// Times of creation are in whole seconds, and a replacement has to be newer than every pod before it. This is also the
/// least that a pod is misplaced before it is moved, which lets a new rule reach the webhook.
const SETTLE: SignedDuration = SignedDuration::from_secs(2);
const PROBE_AGAIN: SignedDuration = SignedDuration::from_secs(5);
const ACTIVE_PER_WORKLOAD: usize = 20;
/// For so many of the largest replacements, smaller ones leave room.
const LARGEST: usize = 30;

impl Planner<'_, '_> {
    pub(in crate::moves) fn find_misplaced(&mut self, wanted: &dyn Fn(&Pod) -> bool) {
        let namespaces = self.workloads.all.chunk_by(|a, b| a.namespace == b.namespace).map(<[_]>::len);
        let mut first = 0;
        for count in Vec::from_iter(namespaces) {
            self.survey(first..first + count, wanted);
            first += count;
        }
        self.keep_largest();
    }

    /// Sorts the pods of one namespace's workloads into the well placed, the blocked, the waiting and the due.
    fn survey(&mut self, workloads: Range<usize>, wanted: &dyn Fn(&Pod) -> bool) {
        let all = &self.workloads.all;
        let labels = self.checker.view.cluster.namespaces.labels_of(all[workloads.start].namespace);
        let decides = |policy: &Policy| policy.moves_for(MoveReason::Rules) && policy.selects_namespace(&labels);
        let runs = Vec::from_iter((0..self.runs.len()).filter(|&run| decides(self.runs[run].policy)));
        let pods =
            workloads.flat_map(|at| all[at].pods.iter().map(move |&pod| (at, pod))).filter(|(_, pod)| wanted(pod));
        let decider = |pod: &Pod| runs.iter().copied().find(|&run| self.runs[run].policy.selects_pod(pod));
        let pods = Vec::from_iter(pods.filter_map(|(workload, pod)| Some((decider(pod)?, workload, pod))));
        // Once for judging the pods, and once more for checking them.
        let (count, mut misplaced) = (pods.len(), Vec::new());
        let allowance = self.checker.allowance(count);
        for (run, workload, pod) in pods {
            if pod.class.is_stripped || self.checker.has_spent(&allowance) {
                self.runs[run].tally.block(pod, &Blocker::NotJudged);
            } else if self.checker.drift(pod).is_some() {
                self.runs[run].tally.misplaced += 1;
                self.memory.misplaced.note(pod.uid, self.now);
                misplaced.push((run, workload, pod));
            }
        }
        let allowance = self.checker.allowance(count);
        for (run, workload, pod) in misplaced {
            let is_due = match self.checker.has_spent(&allowance) {
                true => Err(Blocker::NotJudged),
                false => self.is_due(run, workload, pod),
            };
            let is_due = is_due.and_then(|is_due| if is_due { self.check_webhook(&labels, pod) } else { Ok(false) });
            let run = &mut self.runs[run];
            match is_due {
                Ok(is_due) => {
                    run.tally.waiting += 1;
                    if is_due {
                        run.due.entry(&pod.class.namespace).or_default().push_back((workload, pod));
                    }
                }
                Err(blocker) => run.tally.block(pod, &blocker),
            }
        }
    }

    /// `Ok(false)` for a pod that only has to wait.
    fn is_due(&mut self, run: usize, at: usize, pod: &Pod) -> Result<bool, Blocker> {
        let Some(failed) = self.failed.get(&at) else { return self.is_due_by_itself(run, at, pod, false) };
        let stopped = Blocker::Stopped(failed.failure.unwrap_or(MoveFailure::NotReady), failed.message.clone());
        let retry_at = retry_time(failed);
        if self.runs[run].policy.is_by_hand {
            return Err(stopped);
        }
        if self.now < retry_at {
            self.wake(retry_at);
            return Err(stopped);
        }
        self.is_due_by_itself(run, at, pod, true)
            .map_err(|blocker| if blocker.is_passing() { stopped } else { blocker })
    }

    /// A retry goes ahead in spite of a halt, since only its success can end that.
    fn is_due_by_itself(&mut self, run: usize, at: usize, pod: &Pod, is_retry: bool) -> Result<bool, Blocker> {
        let (policy, now) = (self.runs[run].policy, self.now);
        let clearance = self.clear(policy, at, pod)?;
        let workload = &self.workloads.all[at];
        let (newest, uid) = (workload.newest, workload.uid);
        if !is_retry && self.runs[run].halts.covers(workload.namespace) {
            return Err(Blocker::Halted);
        }
        let Some(Clearance { destination, .. }) = clearance.filter(|_| policy.evicts()) else { return Ok(false) };
        if !policy.is_open(now) {
            self.wake(Timestamp::from_second((now.as_second() / 60 + 1) * 60).unwrap_or(now));
            return Err(Blocker::OutsideWindow);
        }
        self.largest.extend(destination.map(|destination| (pod.uid, destination.pod)));
        if self.largest.len() > 10 * LARGEST {
            self.keep_largest();
        }
        let wait = SignedDuration::from_secs(policy.spec.after_seconds.into()).max(SETTLE);
        let misplaced = Some(after(self.memory.misplaced.note(pod.uid, now), wait));
        let settled = Some(after(newest, SETTLE)).filter(|_| !self.active.contains_key(&at));
        let (paused, refusal) = self.memory.pauses.get(&uid).cloned().unzip();
        let due_at = [misplaced, settled, paused].into_iter().flatten().max().filter(|time| *time > now);
        due_at.into_iter().for_each(|time| self.wake(time));
        refusal.flatten().map_or(Ok(due_at.is_none()), |refusal| Err(Blocker::EvictionRefused(refusal.answer)))
    }

    fn keep_largest(&mut self) {
        self.largest.sort_by_key(|(_, pod)| Reverse(pod.requests.clone()));
        self.largest.truncate(LARGEST);
    }

    /// `None` if the pod has to wait for another move of its workload.
    pub(in crate::moves) fn clear(
        &mut self,
        policy: &Policy,
        at: usize,
        pod: &Pod,
    ) -> Result<Option<Clearance>, Blocker> {
        let (workload, active) = (&self.workloads.all[at], self.active.get(&at).copied().unwrap_or(0));
        if self.moving.contains_key(&pod.uid) {
            return Ok(None);
        }
        let clearance = self.checker.clear(pod, workload, &policy.spec)?;
        let is_busy = self.busy.contains(&workload.top_key()) || !workload.replaced.is_empty();
        // Pods that have not started serve nobody, so several may go at once, unless it is only a trial.
        let may_join = !pod.has_started
            && (active == 0 || clearance.destination.is_some())
            && active < ACTIVE_PER_WORKLOAD
            && workload.replaced.is_empty()
            // The Job may not have counted the moves that are under way yet.
            && workload.survives_evictions(active + 1);
        if is_busy && !may_join {
            return Ok(None);
        }
        self.checker.check_now(pod, workload, clearance.method).map(|()| Some(clearance))
    }

    fn check_webhook(&mut self, namespace: &Labels, pod: &Pod) -> Result<bool, Blocker> {
        let blocker = match self.webhook {
            Ok(registration) if registration.covers(namespace, pod) => return Ok(true),
            Ok(_) => Blocker::OutOfScope(None),
            Err(why) => Blocker::WebhookUnavailable(why.clone()),
        };
        self.plan.needs_webhook = true;
        self.wake(after(self.now, PROBE_AGAIN));
        Err(blocker)
    }
}
