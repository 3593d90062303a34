//! What has become of the moves that a policy's status records.
//!
//! A record names no replacement. That is any pod of the workload which is newer than all that it had when the move
//! began, so a new leader can tell as well as the old.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use valet_api::v1alpha1::{MoveFailure, PodMove};

use super::checks::Checker;
use super::filters::{pools_allow, steering_away};
use super::moves::FailedMove;
use super::policy::Policy;
use super::workloads::{WorkloadPods, Workloads};
use crate::cluster::Pod;
use crate::drift::Drift;
use crate::k8s::{DEFAULT_SCHEDULER, Uid};
use crate::text;

/// A pod that is untouched after this long was never evicted, as when a leader died between the record and the call.
const UNCONFIRMED: SignedDuration = SignedDuration::from_secs(40);

#[derive(Default)]
pub(super) struct Progress {
    pub active: Vec<PodMove>,
    pub failed: Vec<PodMove>,
    pub newly_failed: Vec<FailedMove>,
    pub succeeded: u32,
    pub again_at: Option<Timestamp>,
}

/// The record of a move that begins now.
pub(super) fn record(pod: &Pod, workload: &WorkloadPods, checker: &mut Checker) -> PodMove {
    let title = workload.top.map(|it| format!("{}/{}", it.kind.to_lowercase(), it.name));
    PodMove {
        namespace: workload.namespace.into(),
        pod: pod.name.to_string(),
        pod_hash: pod.uid.to_string(),
        workload: text::line(&title.unwrap_or_default(), 320),
        workload_hash: workload.uid.to_string(),
        rules_hash: rules_hash(pod, checker),
        replicas: workload.replicas(),
        newest_pod_time: workload.newest.to_string(),
        time: format!("{:.0}", checker.view.now),
        failure: None,
    }
}

fn rules_hash(pod: &Pod, checker: &mut Checker) -> String {
    format!("{:016x}", checker.detector.replacement(pod).rules_hash())
}

pub(super) fn workload_of(record: &PodMove) -> (&str, Uid) {
    (&record.namespace, Uid::parse(&record.workload_hash))
}

/// What the pods of one workload say of its moves.
#[derive(Default)]
struct Replacements<'a> {
    /// The pods that were to be moved, and are not being deleted.
    untouched: Vec<&'a Pod>,
    new: Vec<&'a Pod>,
    is_misplaced_again: bool,
    /// One is Pending under rules that have changed since, and only another eviction helps it.
    is_outdated: bool,
}

impl<'a> Replacements<'a> {
    fn new(records: &[&PodMove], workload: &WorkloadPods<'a>, checker: &mut Checker) -> Self {
        let newest = records.iter().filter_map(|record| record.newest_pod_time.parse::<Timestamp>().ok()).min();
        let moved = BTreeSet::from_iter(records.iter().map(|record| Uid::parse(&record.pod_hash)));
        let (untouched, others): (Vec<_>, Vec<_>) = workload.pods.iter().partition(|pod| moved.contains(&pod.uid));
        let new = others.into_iter().filter(|pod: &&Pod| pod.created() > newest).collect();
        let mut found = Self { untouched, new, ..Self::default() };
        for pod in &found.new {
            // One that was given a subset has fallen back, or the weights have changed. Neither is a failure.
            let unsplit = || checker.census.off_split(pod).filter(|_| pod.class.subset.is_none());
            let Some(drift) = checker.detector.check(pod).or_else(unsplit) else { continue };
            let hash = rules_hash(pod, checker);
            let has_new_cause = records.iter().all(|record| record.rules_hash != hash)
                || checker.detector.replacement(pod).had_a_deleted_rule()
                || has_node_changed(pod, checker);
            found.is_misplaced_again |= !has_new_cause;
            found.is_outdated |= has_new_cause && matches!(drift, Drift::Held(_));
        }
        found
    }

    fn ready(&self) -> usize {
        self.new.iter().filter(|pod| pod.is_ready).count()
    }
}

/// Whether the pod's node has changed pool under it, or has begun to leave its pool since the pod came.
fn has_node_changed(pod: &Pod, checker: &Checker) -> bool {
    let (class, catalog) = (&pod.class, &checker.view.cluster.catalog);
    let Some(node) = checker.detector.node_of(pod) else { return false };
    let leaving =
        steering_away(catalog, &class.spec, node).and_then(|taint| node.tainted_since(&taint.key, &taint.effect));
    let came_first = leaving.is_some_and(|since| pod.bound_at() < since);
    // The default scheduler would not have put it on the node as that is now.
    let is_barred = class.spec.scheduler() == DEFAULT_SCHEDULER
        && !class.skipped_the_scheduler()
        && !pools_allow(catalog, &class.spec, node);
    came_first || is_barred
}

/// Also sets room aside for the replacements that have no node yet.
pub(super) fn follow<'a>(policy: &Policy, workloads: &Workloads<'a>, checker: &mut Checker<'a>) -> Progress {
    let mut progress = Progress::default();
    let pods_of = |(namespace, uid): (&str, Uid)| workloads.position(namespace, uid).map(|at| &workloads.all[at]);
    if policy.status.observed_generation == policy.meta.generation {
        let stands = |it: &&PodMove| !has_recovered(it, pods_of(workload_of(it)), checker);
        progress.failed.extend(policy.status.failed_moves.iter().filter(stands).cloned());
    }
    let mut by_workload = BTreeMap::<_, Vec<_>>::new();
    policy.status.active_moves.iter().for_each(|it| by_workload.entry(workload_of(it)).or_default().push(it));
    for (key, records) in by_workload {
        progress.follow_workload(records, pods_of(key), policy, checker);
    }
    progress
}

/// For a workload that has no pod: whether it wants none either. Of an unknown controller, that cannot be told.
fn wants_no_pod(record: &PodMove, checker: &Checker) -> Option<bool> {
    let (namespace, uid) = workload_of(record);
    checker.view.cluster.owners.get(namespace, uid).map(|owner| owner.state.is_over || owner.state.replicas == 0)
}

fn has_recovered(record: &PodMove, workload: Option<&WorkloadPods>, checker: &mut Checker) -> bool {
    let Some(workload) = workload else { return wants_no_pod(record, checker) != Some(false) };
    let found = Replacements::new(&[record], workload, checker);
    let is_steady = workload.is_whole(record.replicas) && !workload.state().is_some_and(|it| it.is_rolling_out);
    found.is_outdated || (is_steady && !found.is_misplaced_again)
}

impl Progress {
    fn follow_workload<'a>(
        &mut self,
        mut records: Vec<&PodMove>,
        workload: Option<&WorkloadPods<'a>>,
        policy: &Policy,
        checker: &mut Checker<'a>,
    ) {
        let now = checker.view.now;
        let found = workload.map(|it| Replacements::new(&records, it, checker)).unwrap_or_default();
        // A time from a clock that runs ahead must not keep a move under way until then.
        let after = |record: &PodMove, wait| {
            let began = record.time.parse::<Timestamp>().ok().filter(|time| time.duration_since(now) < UNCONFIRMED);
            began.and_then(|time| time.checked_add(wait).ok()).unwrap_or(Timestamp::MIN)
        };
        let is_rolling_out = workload.and_then(WorkloadPods::state).is_some_and(|state| state.is_rolling_out);
        let is_unconfirmed = |record: &PodMove| {
            !is_rolling_out && found.untouched.iter().any(|pod| pod.uid == Uid::parse(&record.pod_hash))
        };
        records.retain(|record| !is_unconfirmed(record) || now < after(record, UNCONFIRMED));
        let Some(&last) = records.last() else { return };

        let timeout = SignedDuration::from_secs(i64::from(policy.spec.replacement_timeout_seconds) + 1);
        let due = after(last, if records.iter().any(|it| is_unconfirmed(it)) { UNCONFIRMED } else { timeout });
        let are_replaced = found.ready() >= records.len();
        let has_succeeded = match workload {
            None => wants_no_pod(last, checker).unwrap_or(now >= due),
            Some(_)
                if found.untouched.iter().any(|pod| records.iter().any(|it| it.pod_hash == pod.uid.to_string())) =>
            {
                false
            }
            // While only the controller's own count is behind, or waits out `minReadySeconds`, the move goes on.
            Some(it) => {
                it.is_whole(last.replicas) || (are_replaced && (now >= due || !it.has_all_ready(last.replicas)))
            }
        };
        if found.is_misplaced_again {
            self.fail(last, MoveFailure::MisplacedAgain, workload);
        } else if has_succeeded {
            self.succeeded += records.len() as u32;
        } else if now >= due && !found.is_outdated {
            self.fail(last, MoveFailure::NotReady, workload);
        } else if !found.is_outdated {
            reserve(records.len(), &found, workload, checker);
            self.again_at = self.again_at.into_iter().chain([due]).min();
            self.active.extend(records.into_iter().cloned());
        }
    }

    fn fail(&mut self, record: &PodMove, failure: MoveFailure, workload: Option<&WorkloadPods>) {
        let mut record = record.clone();
        record.failure = Some(failure);
        self.failed.push(record.clone());
        self.newly_failed.push(FailedMove { record, workload: workload.and_then(|it| it.controller.cloned()) });
    }
}

/// A replacement that does not exist yet is taken to be like any pod of its workload.
fn reserve<'a>(moves: usize, found: &Replacements<'a>, workload: Option<&WorkloadPods<'a>>, checker: &mut Checker<'a>) {
    let (bound, waiting): (Vec<&Pod>, Vec<_>) = found.new.iter().partition(|pod| pod.node.is_some());
    let own = waiting.into_iter().chain(found.untouched.iter().copied()).map(|pod| (pod, true));
    let alike = workload.and_then(|it| it.pods.first()).into_iter().cycle().map(|&pod| (pod, false));
    for (pod, is_own) in own.chain(alike).take(moves.saturating_sub(bound.len())) {
        let (replacement, standing) = (checker.detector.replacement(pod), checker.census.standing(pod));
        let subset = standing.and_then(|it| if pod.node.is_none() { it.subset.or(it.next) } else { it.next });
        let replacement = subset.map_or_else(|| replacement.clone(), |subset| replacement.within(subset));
        let old = if is_own { pod.clone() } else { pod.clone().without_claims() };
        match checker.destinations.find(&old, &replacement, !is_own) {
            Ok(destination) if is_own => checker.destinations.begin(pod, destination),
            Ok(destination) => checker.destinations.reserve(destination),
            Err(_) => {}
        }
    }
}

/// Where failed moves have halted a policy.
pub(super) struct Halts {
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
