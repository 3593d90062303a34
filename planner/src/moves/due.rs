//! Whether a pod that has a reason to move may go now, and its place in its policy's queue.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};

use super::blocker::Blocker;
use super::checks::Clearance;
use super::memory::after;
use super::planner::{Candidate, Planner};
use super::policy::Policy;
use super::progress::retry_time;
use crate::cluster::Pod;

/// Times of creation are in whole seconds, and a replacement has to be newer than every pod before it. This is also the
/// least that a pod is misplaced before it is moved, which lets a new rule reach the webhook.
const SETTLE: SignedDuration = SignedDuration::from_secs(2);
const PROBE_AGAIN: SignedDuration = SignedDuration::from_secs(5);
const ACTIVE_PER_WORKLOAD: usize = 20;
/// For so many of the largest replacements, smaller ones leave room.
const LARGEST: usize = 30;

/// When a cause will have lasted for `afterSeconds`. `None` if that is no longer than every cause must.
fn delay_of(since: Timestamp, policy: &Policy) -> Option<Timestamp> {
    let wait = SignedDuration::from_secs(policy.spec.after_seconds.into());
    (wait > SETTLE).then(|| after(since, wait))
}

impl<'a> Planner<'a, '_> {
    /// Counts the pod as blocked or as waiting. Returns whether it is due, and only waits for its turn.
    pub(super) fn offer(&mut self, run: usize, candidate: Candidate<'a>) -> bool {
        let pod = candidate.pod;
        let is_due =
            self.is_due(run, &candidate).and_then(|is_due| if is_due { self.check_webhook(pod) } else { Ok(false) });
        let run = &mut self.runs[run];
        match is_due {
            Err(blocker) => {
                run.tally.block(pod, &blocker);
                false
            }
            Ok(is_due) => {
                run.tally.waiting += 1;
                if is_due {
                    run.due.entry(&pod.class.namespace).or_default().push_back(candidate);
                }
                is_due
            }
        }
    }

    /// Whether the cause has lasted for the policy's `afterSeconds`. If not, the plan is made again then.
    pub(super) fn has_lasted(&mut self, since: Timestamp, policy: &Policy) -> bool {
        self.has_passed(delay_of(since, policy).unwrap_or(after(since, SETTLE)))
    }

    fn has_passed(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.wake(time);
        }
        time <= self.now
    }

    /// `Ok(false)` for a pod that only has to wait.
    fn is_due(&mut self, run: usize, candidate: &Candidate) -> Result<bool, Blocker> {
        let Some(failed) = self.failed.get(&candidate.workload) else {
            return self.is_due_by_itself(run, candidate, false);
        };
        let (stopped, retry_at) = (Blocker::stopped_by(failed), retry_time(failed));
        if self.runs[run].policy.is_by_hand || !self.has_passed(retry_at) {
            return Err(stopped);
        }
        self.is_due_by_itself(run, candidate, true)
            .map_err(|blocker| if blocker.is_passing() { stopped } else { blocker })
    }

    /// A retry goes ahead in spite of a halt, since only its success can end that.
    fn is_due_by_itself(&mut self, run: usize, candidate: &Candidate, is_retry: bool) -> Result<bool, Blocker> {
        let (policy, now) = (self.runs[run].policy, self.now);
        let clearance = self.clear(policy, candidate)?;
        let workload = &self.workloads.all[candidate.workload];
        let (newest, uid) = (workload.newest, workload.uid);
        if !is_retry && self.runs[run].halts.covers(workload.namespace) {
            return Err(Blocker::Halted);
        }
        let Some(Clearance { destination, .. }) = clearance.filter(|_| policy.evicts()) else { return Ok(false) };
        if !policy.is_open(now) {
            self.wake(Timestamp::from_second((now.as_second() / 60 + 1) * 60).unwrap_or(now));
            return Err(Blocker::OutsideWindow);
        }
        self.largest.extend(destination.map(|destination| (candidate.pod.uid, destination.pod)));
        if self.largest.len() > 10 * LARGEST {
            self.keep_largest();
        }
        let settled = Some(after(newest, SETTLE)).filter(|_| !self.active.contains_key(&candidate.workload));
        let (paused, refusal) = self.memory.pauses.get(&uid).cloned().unzip();
        let is_calm = settled.max(paused).is_none_or(|time| self.has_passed(time));
        let is_due = self.has_lasted(candidate.since, policy) && is_calm;
        let refusal = refusal.flatten().map(|refusal| refusal.answer);
        let until = if refusal.is_some() { paused } else { delay_of(candidate.since, policy) };
        if let Some(until) = until.filter(|until| *until > now) {
            let cluster = self.checker.view.cluster;
            self.runs[run].tally.delay(|| cluster.workload_of(candidate.pod), until, refusal.as_deref());
        }
        refusal.map_or(Ok(is_due), |answer| Err(Blocker::EvictionRefused(answer)))
    }

    pub(super) fn keep_largest(&mut self) {
        self.largest.sort_by_key(|(_, pod)| Reverse(pod.requests.clone()));
        self.largest.truncate(LARGEST);
    }

    /// `None` if the pod has to wait for another move.
    pub(super) fn clear(&mut self, policy: &Policy, candidate: &Candidate) -> Result<Option<Clearance>, Blocker> {
        let (pod, workload) = (candidate.pod, &self.workloads.all[candidate.workload]);
        let active = self.active.get(&candidate.workload).copied().unwrap_or(0);
        if self.moving.contains_key(&pod.uid) {
            return Ok(None);
        }
        let clearance = match candidate.planned.as_ref().and_then(|cause| cause.target) {
            None => self.checker.clear(pod, workload, &policy.spec)?,
            Some(target) => match self.checker.clear_for(target, pod, workload, &policy.spec) {
                // It will have room once the pods that are leaving have gone.
                Err(Blocker::NoRoomElsewhere) => return Ok(None),
                cleared => cleared?,
            },
        };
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

    fn check_webhook(&mut self, pod: &Pod) -> Result<bool, Blocker> {
        let namespace = self.checker.view.cluster.namespaces.labels_of(&pod.class.namespace);
        let blocker = match self.webhook {
            Ok(registration) if registration.covers(&namespace, pod) => return Ok(true),
            Ok(_) => Blocker::OutOfScope(None),
            Err(why) => Blocker::WebhookUnavailable(why.clone()),
        };
        self.plan.needs_webhook = true;
        self.wake(after(self.now, PROBE_AGAIN));
        Err(blocker)
    }
}
