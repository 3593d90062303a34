//! Which pods a term of pod affinity or a spread constraint selects.

use std::borrow::Cow;
use std::sync::Arc;

use super::placed_pods::Placed;
use super::simulation::Simulation;
use crate::cluster::{Namespaces, Pod, PodClass};
use crate::k8s::{Operator, PodConstraint, PodTerm, Requirement, Selector};

pub(super) struct PodSelector<'f> {
    pub topology_key: &'f str,
    pub term: &'f PodTerm,
    /// `None` selects no pod.
    selector: Option<Cow<'f, Selector>>,
    own_namespace: &'f str,
}

impl<'f> PodSelector<'f> {
    /// For a pod that has a node. The API server has merged its `matchLabelKeys` into its affinity's selectors.
    pub fn of_placed(constraint: &'f PodConstraint, pod: &'f Pod) -> Self {
        let term = constraint.term();
        let selector = term.selector.as_ref().map(Cow::Borrowed);
        Self { topology_key: constraint.topology_key(), term, selector, own_namespace: &pod.class.namespace }
    }

    pub fn new(constraint: &'f PodConstraint, pod: &'f Pod) -> Self {
        let (own, term) = (Self::of_placed(constraint, pod), constraint.term());
        let by_own_labels = |keys: &[String], operator: Operator| {
            let requirement =
                |key: &String| Some(Requirement::new(key, operator.clone(), [pod.label(key)?].into_iter().collect()));
            Vec::from_iter(keys.iter().filter_map(requirement))
        };
        let mut further = by_own_labels(&term.match_label_keys, Operator::In);
        further.extend(by_own_labels(&term.mismatch_label_keys, Operator::NotIn));
        if further.is_empty() {
            return own;
        }
        Self { selector: term.selector.clone().map(|selector| Cow::Owned(selector.and(further.into_iter()))), ..own }
    }

    pub fn selects_everything(&self) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.is_empty())
    }

    pub fn selects(&self, pod: &Pod, namespaces: &Namespaces) -> bool {
        self.reaches(&pod.class.namespace, namespaces) && self.matches_labels(pod)
    }

    fn reaches(&self, namespace: &str, all: &Namespaces) -> bool {
        let is_listed = self.term.namespaces.iter().any(|listed| listed == namespace);
        match &self.term.namespace_selector {
            None if self.term.namespaces.is_empty() => namespace == self.own_namespace,
            None => is_listed,
            Some(selector) => is_listed || selector.is_empty() || selector.matches(&all.labels_of(namespace)),
        }
    }

    fn matches_labels(&self, pod: &Pod) -> bool {
        self.selector.as_ref().is_some_and(|selector| pod.is_selected_by(selector))
    }

    /// The steps that it takes to test one pod.
    pub fn steps(&self) -> usize {
        let selectors = self.selector.as_deref().into_iter().chain(&self.term.namespace_selector);
        let requirements = selectors.flat_map(Selector::requirements);
        1 + self.term.namespaces.len() / 8
            + requirements.map(|requirement| 1 + requirement.values.len() / 8).sum::<usize>()
    }

    /// The pods that it selects, of those that have a node.
    pub fn select<'s>(&self, simulation: &'s Simulation) -> Vec<&'s Placed> {
        let (namespaces, steps) = (&simulation.cluster().namespaces, self.steps());
        let reaches = |namespace: &str| {
            simulation.count_steps(steps);
            self.reaches(namespace, namespaces)
        };
        let reads_identity = self.selector.as_ref().is_some_and(|selector| selector.reads_identity());
        // A workload's pods mostly come in a row, and share their labels.
        let mut last: Option<(&Arc<PodClass>, bool)> = None;
        let mut selected = Vec::new();
        for placed in simulation.pods_in(reaches) {
            let class = &placed.pod.class;
            let is_match = match last {
                Some((earlier, is_match)) if Arc::ptr_eq(earlier, class) && !reads_identity => is_match,
                _ => {
                    simulation.count_steps(steps);
                    self.matches_labels(&placed.pod)
                }
            };
            last = Some((class, is_match));
            selected.extend(is_match.then_some(placed));
        }
        selected
    }
}
