//! The values of a pod's own that rules have taken away or replaced, in words.
//!
//! They are read from the undo annotation, so that a second review of the same pod names the same.

use foldhash::HashSet;

use super::undo::Undo;
use crate::k8s::{DEFAULT_SCHEDULER, Operator, PodAffinity, PodConstraint, Requirement, SchedulingSpec, Term};

const MAX_NAMED: usize = 8;

impl Undo {
    /// `after` has the fields that this undoes.
    pub(crate) fn overridden(&self, after: &SchedulingSpec) -> Vec<String> {
        let selector =
            self.node_selector.iter().filter_map(|(key, own)| Some(format!("nodeSelector {key}={}", own.as_ref()?)));
        let terms = self.node_selector_terms.iter().filter(|own| are_replaced(own, after.terms())).flatten();
        let terms = terms.map(|term| {
            format!("node affinity {}", Vec::from_iter(term.requirements().map(Requirement::to_string)).join(", "))
        });
        let tolerations =
            self.removed_tolerations.iter().filter(|own| !own.is_default()).map(|own| format!("toleration {own}"));
        let names = [("schedulerName", &self.scheduler_name), ("priorityClassName", &self.priority_class_name)];
        let names = names.into_iter().filter_map(|(field, own)| {
            Some(format!("{field} {}", own.as_deref().filter(|name| !["", DEFAULT_SCHEDULER].contains(name))?))
        });
        fn required(own: &Option<PodAffinity>) -> Option<&Vec<PodConstraint>> {
            own.as_ref().map(|own| &own.required)
        }
        let constraints = [
            ("pod affinity", required(&self.pod_affinity), &after.affinity.pod.required),
            ("pod anti-affinity", required(&self.pod_anti_affinity), &after.affinity.pod_anti.required),
            ("spread", self.topology_spread_constraints.as_ref(), &after.spread),
        ];
        let constraints = constraints.into_iter().flat_map(|(what, own, now)| {
            let now: HashSet<_> = own.iter().flat_map(|_| now).map(PodConstraint::text).collect();
            // The API server rewrites those with matchLabelKeys, so they cannot be compared.
            let is_kept =
                move |it: &PodConstraint| now.contains(it.text()) || now.contains(it.without_min_domains().text());
            let gone = own.into_iter().flatten().filter(move |it| !is_kept(it) && !it.text().contains("atchLabelKeys"));
            gone.map(move |it| format!("{what} per {}", it.to_value()["topologyKey"].as_str().unwrap_or_default()))
        });
        selector.chain(terms).chain(names).chain(tolerations).chain(constraints).take(MAX_NAMED).collect()
    }
}

/// A merge keeps one of the pod's terms within each of the result's, though it may add values to a NotIn.
fn are_replaced(own: &[Term], after: &[Term]) -> bool {
    let identity =
        |it: &Requirement| crate::k8s::stable_hash((&it.key, (it.operator != Operator::NotIn).then_some(it)));
    let first: HashSet<_> = after.iter().take(1).flat_map(Term::requirements).map(identity).collect();
    !own.is_empty() && !own.iter().any(|term| term.requirements().all(|it| first.contains(&identity(it))))
}
