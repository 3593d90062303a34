//! The pods that a workload has got since its moves began, and whether they are better placed than the old.

use jiff::Timestamp;
use valet_api::v1alpha1::{MoveFailure, MoveReason, PodMove};

use super::record::{is_drain, rules_hash};
use crate::cluster::Pod;
use crate::drift::Drift;
use crate::k8s::{DEFAULT_SCHEDULER, Uid};
use crate::moves::checks::Checker;
use crate::moves::filters::{pools_allow, steering_away};
use crate::moves::workloads::WorkloadPods;

#[derive(Default)]
pub(super) struct NewPods<'a> {
    pub pods: Vec<&'a Pod>,
    /// How they show that the move has not helped.
    pub failure: Option<MoveFailure>,
    /// One is Pending under rules that have changed since, and only another eviction helps it.
    pub is_outdated: bool,
}

impl<'a> NewPods<'a> {
    pub fn new(records: &[&PodMove], workload: &WorkloadPods<'a>, checker: &mut Checker) -> Self {
        let newest = records.iter().filter_map(|record| record.newest_pod_time.parse::<Timestamp>().ok()).min();
        let is_old = |pod: &Pod| records.iter().any(|record| Uid::parse(&record.pod_hash) == pod.uid);
        let pods = workload.pods.iter().copied().filter(|pod| pod.created() > newest && !is_old(pod));
        let mut new = Self { pods: pods.collect(), ..Self::default() };
        if !records.iter().all(|record| is_drain(record)) {
            new.judge_by_rules(records, checker);
        }
        if !new.pods.is_empty() && records.iter().any(|record| new.are_where_it_began(record, checker)) {
            new.failure.get_or_insert(MoveFailure::NoBetter);
        }
        new
    }

    fn judge_by_rules(&mut self, records: &[&PodMove], checker: &mut Checker) {
        for pod in &self.pods {
            let unsplit = || checker.census.off_split(pod).filter(|_| pod.class.subset.is_none());
            let Some(drift) = checker.detector.check(pod).or_else(unsplit) else { continue };
            let hash = rules_hash(pod, checker);
            let has_new_cause = records.iter().all(|record| record.rules_hash != hash)
                || checker.detector.replacement(pod).had_a_deleted_rule()
                || has_node_changed(pod, checker);
            self.is_outdated |= has_new_cause && matches!(drift, Drift::Held(_));
            if !has_new_cause {
                self.failure = Some(MoveFailure::MisplacedAgain);
            }
        }
    }

    /// As after a fallback to the subset that the old pod was to leave, or for a pod that tolerates its node's cordon.
    fn are_where_it_began(&self, record: &PodMove, checker: &mut Checker) -> bool {
        match &record.subset {
            Some(left) => {
                self.pods.iter().all(|pod| pod.subset() == Some(left) && rules_hash(pod, checker) == record.rules_hash)
            }
            None => self.pods.iter().all(|pod| is_no_gain(pod, record, checker)),
        }
    }

    pub fn ready(&self) -> usize {
        self.pods.iter().filter(|pod| pod.is_ready).count()
    }
}

/// For the reasons that want the pod off its node, or on a certain one.
fn is_no_gain(new: &Pod, record: &PodMove, checker: &Checker) -> bool {
    let cluster = checker.view.cluster;
    let [Some(from), Some(node)] = [record.from.as_deref(), new.node.as_deref()].map(|name| cluster.node(name?)) else {
        return false;
    };
    let is_as_planned = record.to.as_deref() == Some(&node.name);
    match record.reason.unwrap_or_default() {
        MoveReason::Rules => false,
        _ if node.name == from.name => true,
        MoveReason::Spread => {
            !is_as_planned
                && new.class.spec.spread.iter().all(|it| node.label(it.topology_key()) == from.label(it.topology_key()))
        }
        MoveReason::Packing => !is_as_planned && cluster.pods.on(node).of_workloads().count() == 1,
        MoveReason::Drains | MoveReason::PendingPods => false,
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
