//! The verdict on a pod that is not bound.

use std::cmp::Ordering;

use super::incoming::Certainty;
use super::replacement::Replacement;
use super::verdict::{Drift, RuleChange};
use crate::k8s::{NODE_NAME_FIELD, PodConstraint, SchedulingSpec};
use crate::scheduler::{FilterFailure, Fit, NodeShapes};

impl Replacement<'_> {
    /// `None` unless the rules have changed since the pod was created, and its replacement would be better off for it.
    pub fn held(&self, shapes: &NodeShapes) -> Option<Drift> {
        if self.is_undecided {
            return None;
        }
        // Whether it should be in another subset is not for its class to say.
        let narrowed = self.own_subset().and_then(|subset| self.narrowed(subset));
        let admitted = narrowed.as_ref().or(self.admitted.as_ref().ok())?;
        let mut changes = self.changes.clone();
        let added = self.applied.iter().filter(|source| !self.recorded().any(|recorded| recorded == *source));
        changes.extend(added.cloned().map(RuleChange::NewlyApplies));
        if changes.is_empty() {
            // Times are in whole seconds, so a rule may have been loosened in the second of the pod's creation.
            let as_old = self.history.iter().filter(|(_, age)| *age == Some(Ordering::Equal));
            changes.extend(as_old.map(|(source, _)| RuleChange::Edited(source.clone())));
        }
        (!changes.is_empty() && self.is_better_off(admitted, shapes)).then_some(Drift::Held(changes))
    }

    fn is_better_off(&self, admitted: &SchedulingSpec, shapes: &NodeShapes) -> bool {
        let (stored, attributor) = (&*self.class.spec, self.attributor());
        let shapes = shapes.for_specs(attributor.specs().chain([stored, admitted]));
        // A DaemonSet's pod is for one node, whatever its template would allow.
        let is_elsewhere = |failures: &[FilterFailure]| failures.iter().any(|it| it.key() == Some(NODE_NAME_FIELD));
        let nodes = shapes.nodes().map(|node| (node, Fit::new(stored).failures(node)));
        let nodes: Vec<_> = nodes.filter(|(_, failures)| !is_elsewhere(failures)).collect();
        let fits_nowhere = nodes.iter().all(|(_, failures)| !failures.is_empty());
        let queues_otherwise =
            (stored.scheduler(), stored.priority_class()) != (admitted.scheduler(), admitted.priority_class());
        if !fits_nowhere && (queues_otherwise || drops_a_pod_constraint(stored, admitted)) {
            return true;
        }
        // The old rules' requirements cannot be told from the pod's own, so `admitted` still has them.
        if fits_nowhere && self.certainty == Certainty::Unknown && !self.changes.is_empty() {
            return true;
        }
        nodes.iter().any(|(node, before)| {
            let after = Fit::new(admitted).failures(node);
            // Even if the new rule finds no node yet, the old one will keep the pod from those that it gets.
            let only_valets = || after.iter().all(|it| attributor.is_valets(it, &attributor.attribute(it, node)));
            before.iter().any(|failure| !after.contains(failure)) && (after.is_empty() || fits_nowhere && only_valets())
        })
    }
}

/// Whether `then` has a binding pod affinity or spread constraint that `now` lacks. Only the scheduler can say which
/// nodes these close. The API server rewrites their label selectors, so those are not compared.
fn drops_a_pod_constraint(then: &SchedulingSpec, now: &SchedulingSpec) -> bool {
    let lists = [
        (&then.affinity.pod.required, &now.affinity.pod.required),
        (&then.affinity.pod_anti.required, &now.affinity.pod_anti.required),
        (&then.spread, &now.spread),
    ];
    lists.into_iter().any(|(then, now)| {
        let [then, now] = [then, now].map(|list| Vec::from_iter(list.iter().filter_map(PodConstraint::binding)));
        then.len() > now.len() || then.iter().any(|entry| !now.contains(entry))
    })
}
