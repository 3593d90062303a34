//! The pods that are not where the rules say, and the workloads whose next pod would have nowhere to go.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use valet_api::v1alpha1::PolicySpec;

use super::cause::Cause;
use super::node_filter::FilteredNodes;
use super::splits::SplitRow;
use crate::cluster::{ClusterState, Phase, Pod, Workload};
use crate::drift::Drift;
use crate::finding::{Finding, Severity};
use crate::k8s::{Uid, stable_hash};
use crate::moves::{Blocker, EvictionView, Forecast, Forecaster, Method, Restart};
use crate::text::count;

#[derive(Clone, Debug, Default)]
pub struct DriftReport {
    /// The pods that were looked at: all that have not ended.
    pub checked: usize,
    pub misplaced: Vec<DriftedWorkload>,
    pub held: Vec<DriftedWorkload>,
    /// Their pods are Pending because of today's rules.
    pub pending: Vec<DriftedWorkload>,
    /// They have no pod, and today's rules would leave one nowhere to go.
    pub idle: Vec<DriftedWorkload>,
    /// Of every owner that has one, whether its pods are wanted or not.
    pub splits: Vec<SplitRow>,
}

#[derive(Clone, Debug)]
pub struct DriftedWorkload {
    pub workload: Workload,
    pub pods: Vec<DriftedPod>,
    pub restart: Restart,
    /// Why some replacement would have nowhere to go: the gravest reason.
    pub obstacle: Option<Obstacle>,
}

#[derive(Clone, Debug)]
pub struct Obstacle {
    pub blocker: Blocker,
    /// Where no node has the labels or is without a taint: which those are.
    pub causes: Vec<Cause>,
}

impl Obstacle {
    pub fn finding(&self) -> Finding {
        let next = self.causes.first().map_or_else(|| self.blocker.next_step(), Cause::next_step);
        let severity = if self.blocker.is_valets_dead_end() { Severity::Critical } else { Severity::Warning };
        Finding::new(severity, self.blocker.reason(), self, next)
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Vec::from_iter(self.causes.iter().map(ToString::to_string)) {
            none if none.is_empty() => self.blocker.fmt(f),
            causes => write!(f, "{}: {}", self.blocker, causes.join("; ")),
        }
    }
}

#[derive(Clone, Debug)]
pub struct DriftedPod {
    pub name: String,
    pub uid: Uid,
    /// `None` for a pod that is not bound.
    pub node: Option<Arc<str>>,
    /// `None` for a pod that is Pending because of today's rules.
    pub drift: Option<Drift>,
    /// What an eviction would make of it now.
    pub method: Result<Method, Blocker>,
    pub is_only_replica: bool,
}

impl DriftReport {
    /// The end of a summary. Empty if no pod is `pending` and no workload `idle`.
    pub fn stranded(&self) -> String {
        let pods = self.pending.iter().map(|it| it.pods.len()).sum::<usize>();
        let pending = (pods > 0).then(|| format!(", {pods} Pending because of the rules"));
        let idle = (!self.idle.is_empty())
            .then(|| format!(", {} with nowhere to go", count(self.idle.len(), "idle workload")));
        pending.into_iter().chain(idle).collect()
    }

    /// Whether valet's rules leave some pod, or some workload's next one, no node at all.
    pub fn has_dead_end(&self) -> bool {
        [&self.misplaced, &self.held, &self.pending, &self.idle].into_iter().flatten().any(DriftedWorkload::is_dead_end)
    }
}

impl DriftedWorkload {
    pub fn is_dead_end(&self) -> bool {
        self.obstacle.as_ref().is_some_and(|it| it.blocker.is_valets_dead_end())
    }
}

/// Judges the `wanted` pods by the checks of an eviction policy with this `spec`.
pub fn drift(view: EvictionView, spec: &PolicySpec, wanted: &dyn Fn(&Pod) -> bool) -> DriftReport {
    drift_under(view, &|_| spec, wanted)
}

/// The same with a spec for each pod.
pub(super) fn drift_under<'s>(
    view: EvictionView,
    spec: &dyn Fn(&Pod) -> &'s PolicySpec,
    wanted: &dyn Fn(&Pod) -> bool,
) -> DriftReport {
    let cluster = view.cluster;
    let mut reporter = Reporter { cluster, forecaster: Forecaster::new(view), causes: HashMap::new() };
    let active = || cluster.pods.iter().filter(|pod| pod.is_active() && wanted(pod));
    let splits = reporter.forecaster.census().owners.iter().map(SplitRow::from).collect();
    let mut report = DriftReport { checked: active().count(), splits, ..DriftReport::default() };

    let mut sections = BTreeMap::<_, Vec<_>>::new();
    for it in reporter.forecaster.run(spec, wanted) {
        let section = (it.pod.phase == Phase::Bound, it.drift.is_some());
        sections.entry((section, cluster.workload_of(it.pod))).or_default().push(it);
    }
    for ((section, workload), forecasts) in sections {
        let list = match section {
            (true, _) => &mut report.misplaced,
            (false, true) => &mut report.held,
            (false, false) => &mut report.pending,
        };
        list.extend(reporter.workload(workload, forecasts));
    }

    let mut idle =
        BTreeMap::from_iter(cluster.owners.iter().filter(|owner| owner.may_be_idle()).map(|it| (it.workload(), it)));
    if !idle.is_empty() {
        let pods = Vec::from_iter(active());
        for alike in pods.chunk_by(|a, b| Arc::ptr_eq(&a.class, &b.class)) {
            idle.remove(&cluster.workload_of(alike[0]));
        }
    }
    for (workload, owner) in idle {
        let Some(pod) = cluster.next_pod_of(owner).filter(|pod| !pod.class.is_stripped && wanted(pod)) else {
            continue;
        };
        if let Some(blocker) = reporter.forecaster.obstacle_to_new(&pod) {
            let (restart, obstacle) = (Restart::Blocked(blocker.clone()), Some(reporter.obstacle(&pod, blocker)));
            report.idle.push(DriftedWorkload { workload, pods: Vec::new(), restart, obstacle });
        }
    }
    report
}

struct Reporter<'a> {
    cluster: &'a ClusterState,
    forecaster: Forecaster<'a>,
    /// One mistake in a rule can strand thousands of workloads.
    causes: HashMap<u64, Vec<Cause>>,
}

impl Reporter<'_> {
    fn workload(&mut self, workload: Workload, mut forecasts: Vec<Forecast>) -> Option<DriftedWorkload> {
        forecasts.sort_by_key(|it| &it.pod.name);
        let obstacles = forecasts.iter().filter_map(|it| Some((it.pod, it.obstacle.clone()?)));
        let gravest = obstacles.min_by_key(|(_, blocker)| (!blocker.is_valets_dead_end(), blocker.may_be_tried()));
        let restart = Restart::of_all(forecasts.iter().map(|it| &it.restart))?;
        let pod = |Forecast { pod, drift, method, is_only_replica, .. }| DriftedPod {
            name: pod.name.to_string(),
            uid: pod.uid,
            node: pod.node.clone(),
            drift,
            method,
            is_only_replica,
        };
        let obstacle = gravest.map(|(pod, blocker)| self.obstacle(pod, blocker));
        Some(DriftedWorkload { workload, obstacle, restart, pods: forecasts.into_iter().map(pod).collect() })
    }

    fn obstacle(&mut self, pod: &Pod, blocker: Blocker) -> Obstacle {
        let replacement = self.forecaster.replacement(pod);
        let (Blocker::NoNode { .. }, Ok(admitted)) = (&blocker, &replacement.admitted) else {
            return Obstacle { blocker, causes: Vec::new() };
        };
        let (catalog, shapes) = (&self.cluster.catalog, self.forecaster.shapes());
        let causes = self.causes.entry(stable_hash((admitted.node_constraints(), replacement.rules_hash())));
        let find = || FilteredNodes::new(admitted, &replacement.attributor(), shapes).causes(catalog);
        Obstacle { blocker, causes: causes.or_insert_with(find).clone() }
    }
}
