//! What one plan has found so far, and how a move gets into it.

use std::collections::{BTreeMap, VecDeque};

use foldhash::{HashMap, HashSet};
use jiff::{SignedDuration, Timestamp};
use valet_api::v1alpha1::{MoveReason, PodMove};

use super::blocker::Blocker;
use super::checks::{Checker, Clearance, Method};
use super::destination::Target;
use super::dry_run::{DryRun, DryRunAnswer, subject_of};
use super::memory::{Answered, EvictionMemory, after};
use super::plan::{EvictionPlan, PolicyPlan};
use super::policy::Policy;
use super::progress::{self, Follower, Halts, Unbound, workload_of};
use super::step::{Move, Step};
use super::surge;
use super::tally::{Outlook, Tally};
use super::view::EvictionView;
use super::workloads::Workloads;
use crate::catalog::Registration;
use crate::cluster::Pod;
use crate::k8s::Uid;

const ACTIVE_PER_NAMESPACE: usize = 50;
const DRY_RUNS_PER_PLAN: usize = 40;
const SOON: SignedDuration = SignedDuration::from_secs(1);

pub(super) struct Planner<'a, 'p> {
    pub workloads: Workloads<'a>,
    pub checker: Checker<'a>,
    pub runs: Vec<PolicyRun<'a, 'p>>,
    /// How many moves are under way, by the workload's position and under whichever policy.
    pub active: HashMap<usize, usize>,
    /// The topmost owners of those workloads.
    pub busy: HashSet<(&'a str, Option<&'a str>)>,
    /// The pods of those moves, and whether each has a replacement that is available.
    pub moving: HashMap<Uid, bool>,
    pub failed: HashMap<usize, PodMove>,
    /// The largest of the replacements whose moves have yet to begin, each with its old pod.
    pub largest: Vec<(Uid, Pod)>,
    pub plan: EvictionPlan,
    pub now: Timestamp,
    pub webhook: &'p Result<Registration, String>,
    pub memory: &'p mut EvictionMemory,
}

pub(super) struct PolicyRun<'a, 'p> {
    pub policy: &'p Policy,
    pub plan: PolicyPlan,
    pub tally: Tally,
    pub halts: Halts,
    pub unbound: Unbound,
    /// For each namespace, the pods that only the pace holds back.
    pub due: BTreeMap<&'a str, VecDeque<Candidate<'a>>>,
}

/// A pod that has a reason to move.
pub(super) struct Candidate<'a> {
    /// By its position.
    pub workload: usize,
    pub pod: &'a Pod,
    /// When the reason was first seen.
    pub since: Timestamp,
    /// `None` for Rules, whose words and whose node are found when its turn comes.
    pub planned: Option<Cause>,
}

/// Why a move begins.
pub(super) struct Cause {
    pub reason: MoveReason,
    pub why: String,
    /// The subset that the pod is to leave.
    pub subset: Option<String>,
    pub target: Option<Target>,
}

impl PolicyRun<'_, '_> {
    /// Whether its status can record one more move in the namespace.
    pub fn has_room_in(&self, namespace: &str) -> bool {
        let status = &self.plan.status;
        status.active_moves.len() + status.failed_moves.len() < Halts::MAX_RECORDS
            && status.active_moves.iter().filter(|record| record.namespace == namespace).count() < ACTIVE_PER_NAMESPACE
    }
}

impl<'a, 'p> Planner<'a, 'p> {
    pub fn new(
        view: EvictionView<'a>,
        webhook: &'p Result<Registration, String>,
        memory: &'p mut EvictionMemory,
    ) -> Self {
        let checker = Checker::new(view, Some(memory.dry_runs.clone()));
        Self {
            workloads: Workloads::new(view),
            plan: EvictionPlan { again_at: checker.census.changes_at, ..EvictionPlan::default() },
            checker,
            runs: Vec::new(),
            active: HashMap::default(),
            busy: HashSet::default(),
            moving: HashMap::default(),
            failed: HashMap::default(),
            largest: Vec::new(),
            now: view.now,
            webhook,
            memory,
        }
    }

    /// Finds out what has become of the policy's moves, and evicts the pods whose replacements are available.
    pub fn follow(&mut self, policy: &'p Policy) {
        let progress = Follower::new(policy, &self.workloads, &mut self.checker, self.memory).follow();
        for record in progress.active.iter().chain(&progress.failed) {
            let (namespace, uid) = workload_of(record);
            let Some(workload) = self.workloads.position(namespace, uid) else { continue };
            match record.failure {
                Some(_) => drop(self.failed.insert(workload, record.clone())),
                None => self.count_as_moving(workload, Uid::parse(&record.pod_hash)),
            }
        }
        self.moving.extend(progress.may_go.iter().map(|pod| (*pod, true)));
        progress.again_at.into_iter().for_each(|time| self.wake(time));
        let halts = Halts::new(&progress.failed, policy.spec.max_failures);
        let (mut status, mut tally) = (policy.status.clone(), Tally::default());
        (status.active_moves, status.failed_moves) = (progress.active, progress.failed);
        status.moved = status.moved.saturating_add(progress.succeeded).min(i32::MAX as u32);
        progress.blocked.iter().for_each(|(pod, blocker)| tally.block(pod, blocker));
        let plan =
            PolicyPlan { status, moves: progress.evictions, failures: progress.newly_failed, outlook: Outlook::Final };
        self.runs.push(PolicyRun { policy, plan, tally, halts, unbound: progress.unbound, due: BTreeMap::new() });
    }

    fn count_as_moving(&mut self, workload: usize, pod: Uid) {
        *self.active.entry(workload).or_default() += 1;
        self.busy.insert(self.workloads.all[workload].top_key());
        self.moving.insert(pod, false);
    }

    /// Whether the API server has just been asked about the pod's replacement. If not, the plan calls for that.
    pub fn has_dry_run(&mut self, pod: &Pod) -> bool {
        let subject = subject_of(pod, &self.checker.view.cluster.owners);
        let is_fresh = self.memory.dry_runs.get(&subject).is_some_and(|answered| answered.is_fresh(self.now));
        if self.waits_for_quota(pod) {
            self.memory.dry_runs.remove(&subject);
        } else if is_fresh && self.checker.dry_run_of(pod).is_some() {
            return true;
        } else if self.plan.dry_runs.len() < DRY_RUNS_PER_PLAN
            && self.plan.dry_runs.iter().all(|it| it.subject != subject)
        {
            self.plan.dry_runs.push(DryRun::new(pod, &self.checker.detector.replacement(pod)));
        }
        self.wake(after(self.now, SOON));
        false
    }

    /// Whether other moves have taken the quota for a further pod, and so will soon free it.
    pub fn waits_for_quota(&mut self, pod: &Pod) -> bool {
        self.workloads.surges_in(&pod.class.namespace)
            && matches!(self.checker.dry_run_of(pod), Some(DryRunAnswer::NeedsOldPodsQuota))
    }

    /// Picks the replacement's node, and puts the move into the plan.
    pub fn begin(
        &mut self,
        run: usize,
        at: usize,
        pod: &Pod,
        mut clearance: Clearance,
        cause: Cause,
    ) -> Result<(), Blocker> {
        let (workload, checker, run) = (&self.workloads.all[at], &mut self.checker, &mut self.runs[run]);
        let controller = workload.controller.ok_or(Blocker::BarePod)?;
        let step = match clearance.method {
            Method::EvictFirst => Step::Evict,
            Method::ReplaceFirst => {
                let mark = surge::mark(pod, workload, run.policy, &cause.why, self.now);
                Step::Release(Box::new(mark.ok_or(Blocker::UnknownOwner)?))
            }
        };
        self.largest.retain(|(old, _)| *old != pod.uid);
        if let Some(found) = clearance.destination.take_if(|_| cause.target.is_none()) {
            let requests = found.pod.requests.clone();
            let larger = self.largest.iter().map(|(_, other)| other).filter(|other| !requests.covers(&other.requests));
            clearance.destination = match checker.destinations.best(pod, found, clearance.method.old_pod(), larger) {
                Ok(best) => Some(best),
                // The pod must go in any case.
                Err(best) if cause.reason == MoveReason::Drains => Some(*best),
                Err(_) => return Err(Blocker::NoRoomInSpread),
            };
        }
        let to = clearance.destination.as_ref().and_then(|destination| checker.destinations.name_of(destination));
        run.unbound.count(to.is_none());
        run.plan.status.active_moves.push(PodMove {
            reason: Some(cause.reason),
            replace_first: clearance.method == Method::ReplaceFirst,
            subset: cause.subset,
            to,
            ..progress::record(pod, workload, checker)
        });
        checker.begin(pod, clearance);
        run.plan.moves.push(Move {
            pod: pod.clone(),
            workload: controller.clone(),
            step,
            is_alarming: false,
            reason: cause.reason,
            why: cause.why,
            workload_uid: workload.uid,
            node: checker.detector.node_of(pod).cloned(),
            // A drain's moves go side by side, and each changes the Deployment's count.
            owner: workload.owner.filter(|_| cause.reason != MoveReason::Drains).cloned(),
        });
        self.count_as_moving(at, pod.uid);
        Ok(())
    }

    pub fn wake(&mut self, time: Timestamp) {
        self.plan.again_at = self.plan.again_at.into_iter().chain([time]).min();
    }

    pub fn finish(self) -> EvictionPlan {
        let finish = |PolicyRun { policy, mut plan, tally, halts, .. }| {
            plan.outlook = tally.finish(&mut plan.status, policy, &halts, self.now);
            plan
        };
        let answers_end = self.memory.dry_runs.values().map(Answered::kept_until);
        let again_at = self.plan.again_at.into_iter().chain(answers_end).min();
        EvictionPlan { policies: self.runs.into_iter().map(finish).collect(), again_at, ..self.plan }
    }
}
