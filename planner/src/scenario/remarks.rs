//! What would happen on the way: a drain that is blocked, a workload that dips, data that is lost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::outcome::WorkloadFinding;
use super::run::Run;
use super::simulator::Scenario;
use crate::cluster::{ClusterState, Pod, Workload};
use crate::finding::{Finding, Severity};
use crate::moves::{DrainEffect, EvictionView, NoSurge, Policy, drain_effects};
use crate::scheduler::{Simulation, Spread};

struct Remarks<'r> {
    run: &'r Run<'r>,
    pods: BTreeMap<(Finding, Workload), usize>,
}

/// `view` is of the cluster before the scenario.
pub(super) fn all(view: EvictionView, policies: &[&Policy], scenario: &Scenario, run: &Run) -> Vec<WorkloadFinding> {
    let mut remarks = Remarks { run, pods: BTreeMap::new() };
    let mut by_workload = BTreeMap::<_, Vec<_>>::new();
    for (workload, siblings) in run.by_workload(&run.replaced, |(old, _)| old) {
        by_workload.entry(workload).or_default().extend(siblings);
    }
    let is_on = |nodes: &BTreeSet<&str>, pod: &Pod| pod.node.as_deref().is_some_and(|node| nodes.contains(node));
    let (simulation, mut domains) = (Simulation::with_packed_nodes_open(&run.cluster), HashMap::default());
    let ready = run.count_pods(run.before, by_workload.keys(), |pod| pod.is_active() && pod.is_ready);
    for (workload, replaced) in &by_workload {
        let lost = Vec::from_iter(replaced.iter().filter(|(old, _)| is_on(&scenario.lost, old)).copied());
        let lost_ready = lost.iter().filter(|(old, _)| old.is_ready).count();
        if lost_ready > 0 && Some(&lost_ready) == ready.get(workload) {
            let message = "it would have no Ready pod until a replacement has started";
            let finding = Finding::new(Severity::Warning, "Down", message, "give it more replicas, and spread them");
            remarks.add(finding, workload, lost_ready);
        }
        remarks.note_lost_domains(workload, &lost, &simulation, &mut domains);
        let with_data = replaced.iter().filter(|(old, _)| old.class.has_local_storage && is_on(&scenario.drained, old));
        let message = "it would lose what it keeps on its node's disk";
        let next = "for an emptyDir, kubectl drain needs --delete-emptydir-data";
        remarks.add(Finding::new(Severity::Info, "LocalStorage", message, next), workload, with_data.count());
    }
    if !scenario.drained.is_empty() {
        remarks.note_drain(view, policies, scenario, &ready);
    }
    let finding = |((finding, workload), pods)| WorkloadFinding { workload, pods, finding };
    remarks.pods.into_iter().map(finding).collect()
}

impl<'r> Remarks<'r> {
    fn add(&mut self, finding: Finding, workload: &Workload, pods: usize) {
        if pods > 0 {
            *self.pods.entry((finding, workload.clone())).or_default() += pods;
        }
    }

    /// A failed node's object may stay for long. Its domain then counts as empty, and holds back the others.
    fn note_lost_domains(
        &mut self,
        workload: &Workload,
        lost: &[&(Arc<Pod>, Arc<str>)],
        simulation: &Simulation,
        domains: &mut HashMap<String, HashSet<&'r str>>,
    ) {
        let (before, after) = (self.run.before, &self.run.cluster);
        let successors = lost.iter().filter_map(|(old, name)| after.pods.get(&old.class.namespace, name));
        let Some(first) = successors.clone().find(|pod| pod.class.spread_spec().hard_spread().next().is_some()) else {
            return;
        };
        for spread in Spread::all(simulation, first) {
            let (key, term) = (spread.key(), spread.constraint.term());
            let values = || after.nodes.iter().filter_map(|node| node.label(key)).collect();
            let left = domains.entry(key.to_owned()).or_insert_with(values);
            let domain_of = |old: &Pod| before.node(old.node.as_deref()?)?.label(key);
            let has_lost_one = lost.iter().any(|(old, _)| domain_of(old).is_some_and(|domain| !left.contains(domain)));
            if spread.constraint.is_hard() && !term.honors_taints && has_lost_one {
                let nodes = successors.clone().filter_map(|pod| after.node(pod.node.as_deref()?));
                let held = nodes.filter(|node| spread.pods_beside(node) > Some(term.max_skew)).count();
                let message =
                    format!("its spread per {key} would keep replacements Pending until the lost nodes are deleted");
                let next = "set nodeTaintsPolicy: Honor on that constraint";
                self.add(Finding::new(Severity::Warning, "WaitsForLostNodes", message, next), workload, held);
            }
        }
    }

    fn note_drain(
        &mut self,
        view: EvictionView,
        policies: &[&Policy],
        scenario: &Scenario,
        ready: &BTreeMap<Workload, usize>,
    ) {
        let run = self.run;
        let is_drained = |pod: &Pod| pod.node.as_deref().is_some_and(|node| scenario.drained.contains(node));
        let has_node =
            |old: &Pod, name| run.cluster.pods.get(&old.class.namespace, name).is_some_and(|it| it.node.is_some());
        let replaced = run.replaced.iter().map(|(old, name)| (&**old, has_node(old, name)));
        let evicted = replaced.chain(run.lost.iter().map(|(old, _)| (old, false))).filter(|(old, _)| is_drained(old));
        let cordoned = ClusterState { nodes: run.cluster.nodes.clone(), ..view.cluster.clone() };
        let mut dips = BTreeMap::<_, (usize, Option<NoSurge>)>::new();
        for (pod, effect) in drain_effects(EvictionView { cluster: &cordoned, ..view }, policies, evicted) {
            match effect {
                DrainEffect::Blocked(blocker) => {
                    let message = format!("the drain would not end: {blocker}");
                    let finding = Finding::new(Severity::Critical, "BlocksDrain", message, blocker.next_step());
                    self.add(finding, &run.workload_of(pod), 1);
                }
                DrainEffect::Dips(why) => dips.entry(run.workload_of(pod)).or_insert((0, why)).0 += 1,
            }
        }
        for (workload, (pods, why)) in dips {
            let all = ready.get(&workload).copied().unwrap_or(pods);
            let dip = format!("{pods} of its {all} Ready would stop before a replacement is Ready");
            let (message, next) = match why {
                None => (dip, "a policy with moveFor: [Drains] starts the replacement first"),
                Some(why) => (format!("{dip}: {why}"), "a PodDisruptionBudget limits how many go at once"),
            };
            let severity = if pods >= all { Severity::Warning } else { Severity::Info };
            self.add(Finding::new(severity, "Dips", message, next), &workload, pods);
        }
    }
}
