//! InterPodAffinity: the pod's required affinity and anti-affinity, and the anti-affinity of other pods.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::Filter;
use crate::cluster::{Node, Pod};
use crate::scheduler::placed_pods::Placed;
use crate::scheduler::pod_selector::PodSelector;
use crate::scheduler::{FilterFailure, Simulation};

/// For each topology key, some of its values.
#[derive(Default)]
struct Domains<'f>(BTreeMap<&'f str, HashSet<&'f str>>);

impl<'f> Domains<'f> {
    fn add(&mut self, key: &'f str, placed: &Placed, simulation: &'f Simulation) {
        if let Some(value) = simulation.info(placed.node).and_then(|info| info.node.label(key)) {
            self.0.entry(key).or_default().insert(value);
        }
    }

    fn contains(&self, key: &str, node: &Node) -> bool {
        self.0.get(key).zip(node.label(key)).is_some_and(|(values, value)| values.contains(value))
    }

    /// The keys by which the node is in one of them.
    fn around(&self, node: &Node) -> impl Iterator<Item = &'f str> {
        self.0.keys().copied().filter(|key| self.contains(key, node))
    }
}

pub(super) fn prepare<'f>(simulation: &'f Simulation, pod: &'f Pod) -> Option<Filter<'f>> {
    let affinity = &pod.class.spec.affinity;
    let attracting = Vec::from_iter(affinity.pod.required.iter().map(|term| PodSelector::new(term, pod)));
    let (avoided, closed) = (avoided_by(pod, simulation), closed_to(pod, simulation));
    if attracting.is_empty() && affinity.pod_anti.required.is_empty() && closed.0.is_empty() {
        return None;
    }
    let wanted = with_a_pod_that_matches_all(&attracting, simulation);
    // The first of some pods that attract each other may go anywhere.
    let is_first =
        wanted.0.is_empty() && attracting.iter().all(|term| term.selects(pod, &simulation.cluster().namespaces));
    Some(Box::new(move |info, findings| {
        for key in attracting.iter().map(|term| term.topology_key) {
            if !(wanted.contains(key, &info.node) || (is_first && info.node.label(key).is_some())) {
                findings.fail(|| FilterFailure::PodAffinity(key.to_owned()));
            }
        }
        avoided.around(&info.node).for_each(|key| findings.fail(|| FilterFailure::PodAntiAffinity(key.to_owned())));
        closed.around(&info.node).for_each(|key| findings.fail(|| FilterFailure::AntiAffinityOfOthers(key.to_owned())));
    }))
}

/// Several terms need one pod that matches them all, and not one for each.
fn with_a_pod_that_matches_all<'f>(terms: &[PodSelector<'f>], simulation: &'f Simulation) -> Domains<'f> {
    let mut domains = Domains::default();
    let Some((first, others)) = terms.split_first() else { return domains };
    for placed in first.select(simulation) {
        simulation.count_steps(others.iter().map(PodSelector::steps).sum());
        if others.iter().all(|term| term.selects(&placed.pod, &simulation.cluster().namespaces)) {
            terms.iter().for_each(|term| domains.add(term.topology_key, placed, simulation));
        }
    }
    domains
}

/// By the pod's own anti-affinity.
fn avoided_by<'f>(pod: &'f Pod, simulation: &'f Simulation) -> Domains<'f> {
    let mut domains = Domains::default();
    for term in pod.class.spec.affinity.pod_anti.required.iter().map(|term| PodSelector::new(term, pod)) {
        term.select(simulation).into_iter().for_each(|placed| domains.add(term.topology_key, placed, simulation));
    }
    domains
}

/// By the anti-affinity of other pods.
fn closed_to<'f>(pod: &Pod, simulation: &'f Simulation) -> Domains<'f> {
    let mut domains = Domains::default();
    let others = simulation.pods_repelling(&pod.class.namespace);
    for alike in others.chunk_by(|a, b| std::sync::Arc::ptr_eq(&a.pod.class, &b.pod.class)) {
        let other: &'f Pod = &alike[0].pod;
        for term in other.class.spec.affinity.pod_anti.required.iter().map(|term| PodSelector::of_placed(term, other)) {
            if term.selects(pod, &simulation.cluster().namespaces) {
                alike.iter().for_each(|placed| domains.add(term.topology_key, placed, simulation));
            }
        }
    }
    domains
}
