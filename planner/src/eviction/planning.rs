//! Plans for all policies at once, so that they count each other's moves.

use std::collections::{BTreeMap, VecDeque};

use foldhash::{HashMap, HashSet};
use jiff::{SignedDuration, Timestamp};
use valet_api::Labels;
use valet_api::v1alpha1::{MoveFailure, PolicyStatus};

use super::blocker::Blocker;
use super::checks::{Checker, Clearance};
use super::memory::EvictionMemory;
use super::moves::{FailedMove, Move};
use super::policy::Policy;
use super::progress::{self, Halts, workload_of};
use super::status::{Outlook, Tally};
use super::view::EvictionView;
use super::workloads::Workloads;
use crate::catalog::Registration;
use crate::cluster::Pod;
use crate::k8s::Uid;
use crate::pace::{self, MoveBudget};

/// Times of creation are in whole seconds, and a replacement has to be newer than every pod before it. This is also the
/// least that a pod is misplaced before it is moved, which lets a new rule reach the webhook.
const SETTLE: SignedDuration = SignedDuration::from_secs(2);
const PROBE_AGAIN: SignedDuration = SignedDuration::from_secs(5);
const MOVES_PER_PLAN: usize = 20;
const ACTIVE_PER_WORKLOAD: usize = 20;
const ACTIVE_PER_NAMESPACE: usize = 50;

#[derive(Debug, Default)]
pub struct EvictionPlan {
    /// In the order given.
    pub policies: Vec<PolicyPlan>,
    /// Some pod is due, so the plan holds only if the webhook is still as it was given.
    pub needs_webhook: bool,
    /// When time alone can change the plan.
    pub again_at: Option<Timestamp>,
}

#[derive(Debug)]
pub struct PolicyPlan {
    pub name: String,
    /// It records the `moves`, so it must be stored before they are made.
    pub status: PolicyStatus,
    pub moves: Vec<Move>,
    pub failures: Vec<FailedMove>,
    pub outlook: Outlook,
}

impl PolicyPlan {
    /// Takes one of the `moves` off the record, because it was not made.
    pub fn withdraw(status: &mut PolicyStatus, unmade: &Move) {
        status.active_moves.retain(|record| record.pod_hash != unmade.pod.uid.to_string());
        status.moving = status.active_moves.len() as u32;
        pace::refund(&mut status.recent_moves, 1);
    }
}

/// `policies` are in the order in which they decide. Only the pods that are `wanted` are looked at.
pub fn plan(
    view: EvictionView,
    policies: &[&Policy],
    wanted: &dyn Fn(&Pod) -> bool,
    webhook: &Result<Registration, String>,
    memory: &mut EvictionMemory,
) -> EvictionPlan {
    memory.pauses.retain(|_, (until, _)| *until > view.now);
    let mut planner = Planner {
        workloads: Workloads::new(view),
        checker: Checker::new(view),
        runs: Vec::new(),
        active: HashMap::default(),
        busy: HashSet::default(),
        stopped: HashMap::default(),
        plan: EvictionPlan::default(),
        now: view.now,
        webhook,
        memory,
    };
    planner.plan.again_at = planner.checker.census.changes_at;
    policies.iter().for_each(|policy| planner.follow(policy));
    let earlier = std::mem::take(&mut planner.memory.misplaced_since);
    let namespaces = planner.workloads.all.chunk_by(|a, b| a.namespace == b.namespace).map(<[_]>::len);
    let mut first = 0;
    for count in Vec::from_iter(namespaces) {
        planner.survey(first..first + count, wanted, &earlier);
        first += count;
    }
    for at in 0..planner.runs.len() {
        planner.take_turns(at);
    }
    let Planner { runs, mut plan, now, .. } = planner;
    let finish = |PolicyRun { policy, mut plan, tally, halts, .. }| {
        plan.outlook = tally.finish(&mut plan.status, policy, &halts, now);
        plan
    };
    plan.policies = runs.into_iter().map(finish).collect();
    plan
}

struct Planner<'a, 'p> {
    workloads: Workloads<'a>,
    checker: Checker<'a>,
    runs: Vec<PolicyRun<'a, 'p>>,
    /// By the workload's position, under whichever policy.
    active: HashMap<usize, usize>,
    /// Their topmost owners.
    busy: HashSet<(&'a str, Option<&'a str>)>,
    stopped: HashMap<usize, MoveFailure>,
    plan: EvictionPlan,
    now: Timestamp,
    webhook: &'p Result<Registration, String>,
    memory: &'p mut EvictionMemory,
}

struct PolicyRun<'a, 'p> {
    policy: &'p Policy,
    plan: PolicyPlan,
    tally: Tally,
    halts: Halts,
    /// For each namespace, the pods that only the pace holds back, with their workloads.
    due: BTreeMap<&'a str, VecDeque<(usize, &'a Pod)>>,
}

impl<'a, 'p> Planner<'a, 'p> {
    fn follow(&mut self, policy: &'p Policy) {
        let progress = progress::follow(policy, &self.workloads, &mut self.checker);
        for record in progress.active.iter().chain(&progress.failed) {
            let (namespace, uid) = workload_of(record);
            match (self.workloads.position(namespace, uid), record.failure) {
                (Some(at), Some(failure)) => drop(self.stopped.insert(at, failure)),
                (Some(at), None) => {
                    *self.active.entry(at).or_default() += 1;
                    self.busy.insert(self.workloads.all[at].top_key());
                }
                (None, _) => {}
            }
        }
        progress.again_at.into_iter().for_each(|time| self.wake(time));
        let halts = Halts::new(&progress.failed, policy.spec.max_failures);
        let mut status = policy.status.clone();
        (status.active_moves, status.failed_moves) = (progress.active, progress.failed);
        status.moved = status.moved.saturating_add(progress.succeeded).min(i32::MAX as u32);
        let plan = PolicyPlan {
            name: policy.name.clone(),
            status,
            moves: Vec::new(),
            failures: progress.newly_failed,
            outlook: Outlook::Final,
        };
        self.runs.push(PolicyRun { policy, plan, tally: Tally::default(), halts, due: BTreeMap::new() });
    }

    /// Sorts the pods of one namespace's workloads into the well placed, the blocked, the waiting and the due.
    fn survey(
        &mut self,
        workloads: std::ops::Range<usize>,
        wanted: &dyn Fn(&Pod) -> bool,
        earlier: &HashMap<Uid, Timestamp>,
    ) {
        let all = &self.workloads.all;
        let labels = self.checker.view.cluster.namespaces.labels_of(all[workloads.start].namespace);
        let runs = Vec::from_iter((0..self.runs.len()).filter(|&at| self.runs[at].policy.selects_namespace(&labels)));
        let pods =
            workloads.flat_map(|at| all[at].pods.iter().map(move |&pod| (at, pod))).filter(|(_, pod)| wanted(pod));
        let decider = |pod: &Pod| runs.iter().copied().find(|&at| self.runs[at].policy.selects_pod(pod));
        let pods = Vec::from_iter(pods.filter_map(|(workload, pod)| Some((decider(pod)?, workload, pod))));
        // Once for judging the pods, and once more for checking them.
        let (count, mut misplaced) = (pods.len(), Vec::new());
        let allowance = self.checker.allowance(count);
        for (run, workload, pod) in pods {
            if pod.class.is_stripped || self.checker.has_spent(&allowance) {
                self.runs[run].tally.block(pod, &Blocker::NotJudged);
            } else if self.checker.drift(pod).is_some() {
                self.runs[run].tally.misplaced += 1;
                self.memory.misplaced_since.insert(pod.uid, earlier.get(&pod.uid).copied().unwrap_or(self.now));
                misplaced.push((run, workload, pod));
            }
        }
        let allowance = self.checker.allowance(count);
        for (run, workload, pod) in misplaced {
            let is_due = if self.checker.has_spent(&allowance) {
                Err(Blocker::NotJudged)
            } else {
                self.is_due(run, workload, pod)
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
        let (policy, now) = (self.runs[run].policy, self.now);
        if let Some(failure) = self.stopped.get(&at) {
            return Err(Blocker::Stopped(*failure));
        }
        let clearance = self.clear(policy, at, pod)?;
        let workload = &self.workloads.all[at];
        if self.runs[run].halts.covers(workload.namespace) {
            return Err(Blocker::Halted);
        }
        if clearance.is_none() || !policy.evicts() {
            return Ok(false);
        }
        if !policy.is_open(now) {
            self.wake(Timestamp::from_second((now.as_second() / 60 + 1) * 60).unwrap_or(now));
            return Err(Blocker::OutsideWindow);
        }
        let wait = SignedDuration::from_secs(policy.spec.after_seconds.into()).max(SETTLE);
        let misplaced = self.memory.misplaced_since[&pod.uid].saturating_add(wait).ok();
        let settled = workload.newest.saturating_add(SETTLE).ok().filter(|_| !self.active.contains_key(&at));
        let (paused, refusal) = self.memory.pauses.get(&workload.uid).cloned().unzip();
        let due_at = [misplaced, settled, paused].into_iter().flatten().max().filter(|time| *time > now);
        due_at.into_iter().for_each(|time| self.wake(time));
        refusal.flatten().map_or(Ok(due_at.is_none()), |answer| Err(Blocker::EvictionRefused(answer)))
    }

    /// `None` if the pod has to wait for another move of its workload.
    fn clear(&mut self, policy: &Policy, at: usize, pod: &Pod) -> Result<Option<Clearance>, Blocker> {
        let (workload, active) = (&self.workloads.all[at], self.active.get(&at).copied().unwrap_or(0));
        let is_recorded = |run: &PolicyRun| {
            run.plan.status.active_moves.iter().any(|it| *it.pod == *pod.name && workload_of(it).1 == workload.uid)
        };
        if active > 0 && self.runs.iter().any(is_recorded) {
            return Ok(None);
        }
        let clearance = self.checker.clear(pod, workload, &policy.spec)?;
        if active == 0 && pod.node.is_some() && self.busy.contains(&workload.top_key()) {
            return Ok(None);
        }
        // Pending pods serve nobody, so several may go at once, unless it is only a trial.
        let may_join = pod.node.is_none()
            && clearance.destination.is_some()
            && active < ACTIVE_PER_WORKLOAD
            // The Job may not have counted the moves that are under way yet.
            && workload.survives_evictions(active + 1);
        if active > 0 && !may_join {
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
        self.wake(self.now.saturating_add(PROBE_AGAIN).unwrap_or(self.now));
        Err(blocker)
    }

    /// Each namespace moves one pod in turn, beginning after the one that had the last turn.
    fn take_turns(&mut self, at: usize) {
        let run = &mut self.runs[at];
        let (policy, status) = (run.policy, &run.plan.status);
        let mut pace = MoveBudget::new(policy.spec.max_per_minute as usize, &status.recent_moves, self.now);
        let records_left = Halts::MAX_RECORDS.saturating_sub(status.active_moves.len() + status.failed_moves.len());
        let most = pace.remaining().min(MOVES_PER_PLAN).min(records_left);
        let mut turns = VecDeque::from_iter(std::mem::take(&mut run.due));
        turns.rotate_left(turns.partition_point(|(namespace, _)| **namespace <= *status.last_namespace));

        while self.runs[at].plan.moves.len() < most
            && let Some((namespace, mut pods)) = turns.pop_front()
        {
            let active = self.runs[at].plan.status.active_moves.iter().filter(|it| it.namespace == namespace).count();
            while active < ACTIVE_PER_NAMESPACE
                && let Some((workload, pod)) = pods.pop_front()
            {
                // The moves before it may have taken its room or its budget, or be of its workload.
                let is_next = pod.node.is_none() || !self.active.contains_key(&workload);
                if let Some(Ok(Some(clearance))) = is_next.then(|| self.clear(policy, workload, pod)) {
                    self.begin(at, workload, pod, clearance);
                    turns.push_back((namespace, pods));
                    break;
                }
            }
        }
        let plan = &mut self.runs[at].plan;
        if !plan.moves.is_empty() {
            plan.status.recent_moves = pace.charge(plan.moves.len(), self.now);
            self.plan.needs_webhook = true;
        }
        if !turns.is_empty() && pace.remaining() == 0 {
            pace.refills_at().into_iter().for_each(|time| self.wake(time));
        }
    }

    fn begin(&mut self, run: usize, at: usize, pod: &Pod, clearance: Clearance) {
        let (workload, checker, run) = (&self.workloads.all[at], &mut self.checker, &mut self.runs[run]);
        let (Some(drift), Some(controller)) = (checker.drift(pod), workload.controller) else { return };
        let method = clearance.method;
        checker.begin(pod, clearance);
        *self.active.entry(at).or_default() += 1;
        self.busy.insert(workload.top_key());
        run.tally.waiting -= 1;
        run.plan.status.active_moves.push(progress::record(pod, workload, checker));
        run.plan.status.last_namespace = workload.namespace.to_owned();
        run.plan.moves.push(Move {
            pod: pod.clone(),
            workload: controller.clone(),
            method,
            sources: drift.sources(&checker.view.cluster.catalog),
            drift,
            workload_uid: workload.uid,
            node: checker.detector.node_of(pod).cloned(),
            owner: workload.owner.cloned(),
        });
    }

    fn wake(&mut self, time: Timestamp) {
        self.plan.again_at = self.plan.again_at.into_iter().chain([time]).min();
    }
}
