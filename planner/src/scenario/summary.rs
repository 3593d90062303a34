//! Counts what a run has left without a node, and finds out why.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::outcome::{Loss, Outcome, Shortage, WorkloadFinding, WorkloadOutcome};
use super::run::Run;
use super::scheduling::Origin;
use super::simulator::Scenario;
use crate::admission::Refusal;
use crate::catalog::Catalog;
use crate::cluster::{Pod, Workload};
use crate::finding::{Finding, Severity};
use crate::k8s::{Resources, SchedulerReason};
use crate::report::{Cause, CauseKind, Diagnoser};
use crate::scheduler::{NodeId, Simulation, Verdict};

/// So many of the nodes that a pod may use are asked what they have against it.
const NODES_ASKED: usize = 32;

/// Why one more replica would not run, for a workload that was scaled to `max`.
type Limit = Option<Result<Vec<Cause>, Refusal>>;

/// Says why pods have no node in the cluster as it has ended up.
pub(super) struct Verdicts<'a> {
    simulation: Simulation<'a>,
    diagnoser: Diagnoser<'a>,
    now: jiff::Timestamp,
}

impl<'a> Verdicts<'a> {
    pub fn new(run: &'a Run) -> Self {
        let simulation = Simulation::with_packed_nodes_open(&run.cluster);
        Self { simulation, diagnoser: Diagnoser::new(&run.cluster), now: run.now }
    }

    pub fn causes(&mut self, pod: &Pod) -> Vec<Cause> {
        let nodes = self.simulation.passing_labels(pod);
        let sample = nodes.iter().copied().step_by(nodes.len().div_ceil(NODES_ASKED).max(1));
        self.causes_on(pod, sample.collect())
    }

    fn causes_on(&mut self, pod: &Pod, nodes: Vec<NodeId>) -> Vec<Cause> {
        let (filters, mut reasons) = (self.simulation.filters(pod), BTreeSet::new());
        for node in &nodes {
            if let Verdict::Fails(failures) = filters.verdict(*node) {
                reasons.extend(failures.iter().map(|failure| failure.reason()));
            }
        }
        // If labels and taints rule out every node too, those are named instead.
        reasons.extend(nodes.is_empty().then_some(SchedulerReason::VolumeOutOfReach));
        let mut causes =
            self.diagnoser.diagnose(&pod.unschedulable(reasons.iter().cloned().collect(), self.now)).causes;
        if causes == [Cause::PackLeft] {
            causes = reasons.into_iter().map(|reason| Cause::Scheduler { reason, narrowed_by: Vec::new() }).collect();
        }
        causes
    }
}

#[derive(Default)]
struct Tally {
    /// Pending or lost.
    missing: usize,
    unknown: usize,
    why: BTreeSet<Finding>,
}

pub(super) fn outcome(
    scenario: &Scenario,
    run: &Run,
    asked: Vec<(&Workload, Limit)>,
    findings: Vec<WorkloadFinding>,
) -> Outcome {
    let mut tallies = BTreeMap::<Workload, Tally>::new();
    let (pending, shortages) = count_pending(run, &mut tallies);
    for (pod, loss) in &run.lost {
        let tally = tallies.entry(run.workload_of(pod)).or_default();
        tally.missing += 1;
        tally.why.insert(loss.finding());
    }
    for (pod, unknown) in run.cluster.pods.iter().filter_map(|pod| Some((pod, run.unsure.get(&pod.uid)?))) {
        let tally = tallies.entry(run.workload_of(pod)).or_default();
        tally.unknown += 1;
        let message = format!("valet cannot tell whether a pod would fit: {unknown}");
        tally.why.insert(Finding::new(Severity::Warning, "Unknown", message, "try it with one pod"));
    }
    for (workload, limit) in asked {
        let why = &mut tallies.entry(workload.clone()).or_default().why;
        let limit = limit.into_iter().flat_map(|limit| match limit {
            Ok(causes) => causes.iter().map(Cause::finding).collect(),
            Err(refusal) => vec![Loss::Refused(refusal).finding()],
        });
        why.extend(limit.map(|it| Finding {
            severity: Severity::Info,
            message: format!("one more: {}", it.message),
            ..it
        }));
    }
    let running = run.count_pods(&run.cluster, tallies.keys(), |pod| pod.node.is_some());
    let row = |(workload, Tally { missing, unknown, why }): (Workload, Tally)| {
        let with_node = running.get(&workload).copied().unwrap_or(0);
        let messages = Vec::from_iter(why.iter().take(3).map(|finding| &*finding.message));
        WorkloadOutcome {
            workload,
            replicas: with_node + missing,
            placed: with_node - unknown,
            cause: (!why.is_empty()).then(|| messages.join("; ")),
            next: why.first().map(|finding| finding.next.clone()),
            severity: why.first().map_or(Severity::Info, |finding| finding.severity),
        }
    };
    let mut workloads = Vec::from_iter(tallies.into_iter().map(row));
    workloads.sort_by_key(|it| (it.severity, it.placed > 0));
    Outcome {
        name: scenario.name.clone(),
        survives: pending + run.lost.len() == 0,
        pending,
        lost: run.lost.len(),
        unknown: run.unsure.len(),
        already_pending: run.waiting.len() - pending,
        nodes: scenario.lost.len() + scenario.drained.len(),
        displaced: run.replaced.len(),
        workloads,
        shortages,
        findings,
        moves: run.moves.clone(),
    }
}

fn count_pending(run: &Run, tallies: &mut BTreeMap<Workload, Tally>) -> (usize, Vec<Shortage>) {
    let mut pending = Vec::from_iter(run.waiting.iter().filter(|(coming, _)| coming.counts()));
    pending.sort_by_key(|(_, pod)| (&pod.class.namespace, Arc::as_ptr(&pod.class)));
    let (mut verdicts, mut lacking) =
        (std::cell::LazyCell::new(|| Verdicts::new(run)), BTreeMap::<_, (usize, Resources)>::new());
    let are_alike = |a: &Pod, b: &Pod| Arc::ptr_eq(&a.class, &b.class) && a.class.owner.is_some() && !a.has_claims();
    for alike in pending.chunk_by(|(_, a), (_, b)| are_alike(a, b)) {
        let ((coming, pod), verdicts) = (alike[0], &mut *verdicts);
        let causes = match &coming.origin {
            Origin::DaemonSet(node) => verdicts.causes_on(pod, Vec::from_iter(verdicts.simulation.id_of(node))),
            _ => verdicts.causes(pod),
        };
        let tally = tallies.entry(run.workload_of(pod)).or_default();
        tally.missing += alike.len();
        tally.why.extend(causes.iter().map(|cause| Finding { severity: Severity::Critical, ..cause.finding() }));
        if causes.is_empty() {
            tally.why.insert(Finding::new(
                Severity::Critical,
                "NoNode",
                "no available node would take it",
                "add nodes",
            ));
        }
        if causes
            .iter()
            .any(|cause| matches!(cause.kind(), CauseKind::Room | CauseKind::EmptyPool | CauseKind::NoNodes))
        {
            let (pods, requests) = lacking.entry(pool_of(pod, &run.cluster.catalog)).or_default();
            *pods += alike.len();
            alike.iter().for_each(|(_, pod)| requests.add(&pod.requests));
        }
    }
    let shortage = |(pool, (pods, requests))| Shortage { pool, pods, requests };
    (pending.len(), lacking.into_iter().map(shortage).collect())
}

/// The pools that the pod requires, or else its nodeSelector.
fn pool_of(pod: &Pod, catalog: &Catalog) -> Option<String> {
    let (spec, mut pools) = (&pod.class.spec, Vec::new());
    for (group, key) in catalog.groups().map(|group| (group, catalog.key_of_group(&group.name))) {
        let required = group.pools.iter().filter(|pool| spec.has_chosen(&key) && spec.allows_label(&key, pool));
        pools.extend(required.map(|pool| format!("{}/{pool}", group.name)));
    }
    let selector = Vec::from_iter(spec.node_selector.iter().map(|(key, value)| format!("{key}={value}")));
    [pools.join(" or "), selector.join(",")].into_iter().find(|text| !text.is_empty())
}
