//! Every workload, with the state of each of its pods: the other reports in one pass, for a page that shows them all.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use valet_api::v1alpha1::PolicySpec;

use super::cause::Cause;
use super::drifted::{DriftReport, DriftedPod, drift_under};
use super::pending::Diagnoser;
use super::rules::{RuleRow, RuleTally};
use super::splits::SplitRow;
use crate::admission::allowance_for;
use crate::catalog::Source;
use crate::cluster::{Phase, Pod, Workload};
use crate::drift::Drift;
use crate::moves::{EvictionView, Policies, Policy, Prospect};

/// A Pending pod takes its causes from a like one among so many before it.
const LIKE_PODS_SOUGHT: usize = 32;

#[derive(Debug, Default)]
pub struct Inventory {
    /// By namespace, kind and name. Only those with a pod that has not ended.
    pub workloads: Vec<WorkloadRow>,
    pub rules: Vec<RuleRow>,
    pub splits: Vec<SplitRow>,
}

#[derive(Debug)]
pub struct WorkloadRow {
    pub workload: Workload,
    pub pods: Vec<PodRow>,
}

#[derive(Debug)]
pub struct PodRow {
    pub pod: Arc<Pod>,
    pub state: PodState,
    /// The rules and groups that select it today.
    pub sources: Arc<Vec<Source>>,
    /// Why it is Pending.
    pub causes: Option<Arc<Vec<Cause>>>,
    /// For a pod that is misplaced, or held by an outdated rule.
    pub drifted: Option<Arc<(Drift, Prospect)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PodState {
    Pending,
    Misplaced,
    /// It is bound, but it or its namespace's pods and rules together are too large to judge.
    NotJudged,
    Placed,
}

impl WorkloadRow {
    pub fn count(&self, state: PodState) -> usize {
        self.pods.iter().filter(|pod| pod.state == state).count()
    }
}

/// What the policies will do about one pod. `None` if it is where it should be.
pub fn prospect_of(view: EvictionView, policies: &[&Policy], pod: &Pod) -> Option<Prospect> {
    let (policies, default) = (Policies::new(policies, &view.cluster.namespaces), PolicySpec::default());
    let spec_of = |pod: &Pod| policies.deciding(pod).map_or(&default, |policy| &policy.spec);
    let report = drift_under(view, &spec_of, &|other| other.class.namespace == pod.class.namespace);
    report.misplaced.into_iter().chain(report.held).find_map(|drifted| {
        let own = drifted.pods.into_iter().find(|it| it.uid == pod.uid)?;
        Some(policies.prospect(pod, &drifted.workload, own.method.err(), view.now))
    })
}

/// The `policies` are in the order in which they decide.
pub fn inventory(view: EvictionView, policies: &[&Policy]) -> Inventory {
    let (mut diagnoser, mut tally) = (Diagnoser::new(view.cluster), RuleTally::default());
    let (mut workloads, mut not_judged) = (BTreeMap::<_, WorkloadRow>::new(), HashSet::default());
    let mut shared = HashSet::<Arc<Vec<Source>>>::default();
    for pods in
        view.cluster.pods.namespaces().map(|namespace| Vec::from_iter(view.cluster.pods.in_namespace(namespace)))
    {
        let (limit, mut own) = (diagnoser.0.work() + allowance_for(pods.len()), BTreeMap::<_, WorkloadRow>::new());
        for pod in pods.into_iter().filter(|pod| pod.is_active()) {
            let is_judged = !pod.class.is_stripped && diagnoser.0.work() <= limit;
            let sources = if is_judged { diagnoser.0.selecting(pod) } else { Vec::new() };
            tally.add(pod, &sources);
            let sources = shared.get(&sources).cloned().unwrap_or_else(|| Arc::new(sources));
            shared.insert(sources.clone());
            not_judged.extend((!is_judged).then_some(pod.uid));
            let new = |workload: &Workload| WorkloadRow { workload: workload.clone(), pods: Vec::new() };
            let row = own.entry(view.cluster.workload_of(pod)).or_insert_with_key(new);
            let state = match pod.phase {
                Phase::Unscheduled => PodState::Pending,
                _ if is_judged => PodState::Placed,
                _ => PodState::NotJudged,
            };
            let causes = (state == PodState::Pending && is_judged).then(|| {
                let mut waiting = row.pods.iter().rev().take(LIKE_PODS_SOUGHT);
                let like = waiting.find(|it| it.pod.waits_like(pod)).and_then(|it| it.causes.clone());
                like.unwrap_or_else(|| Arc::new(diagnoser.diagnose(pod).causes))
            });
            row.pods.push(PodRow { pod: pod.clone(), state, sources, causes, drifted: None });
        }
        own.values_mut().for_each(|row| row.pods.shrink_to_fit());
        workloads.extend(own);
    }
    drop(diagnoser);

    let (policies, default) = (Policies::new(policies, &view.cluster.namespaces), PolicySpec::default());
    let spec_of = |pod: &Pod| policies.deciding(pod).map_or(&default, |policy| &policy.spec);
    let DriftReport { misplaced, held, splits, .. } =
        drift_under(view, &spec_of, &|pod| !not_judged.contains(&pod.uid));
    for drifted in misplaced.into_iter().chain(held) {
        let Some(row) = workloads.get_mut(&drifted.workload) else { continue };
        let mut found: HashMap<_, _> = drifted.pods.into_iter().map(|pod| (pod.uid, pod)).collect();
        let mut last = None;
        for entry in &mut row.pods {
            let pod = &entry.pod;
            let Some(DriftedPod { drift: Some(drift), method, .. }) = found.remove(&pod.uid) else { continue };
            let verdict = (drift, policies.prospect(pod, &drifted.workload, method.err(), view.now));
            last = last.filter(|last: &Arc<_>| **last == verdict).or_else(|| Some(Arc::new(verdict)));
            (entry.state, entry.drifted) = (entry.state.min(PodState::Misplaced), last.clone());
        }
    }
    Inventory { workloads: workloads.into_values().collect(), rules: tally.rows(view.cluster), splits }
}
