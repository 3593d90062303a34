//! A bound on the work of one review.
//!
//! Whoever may edit a namespace writes both its pods and its rules, and the cost of a merge is the product
//! of their sizes. Without a bound, one tenant could hold up the webhook for everyone.

use super::resolved_rule::ResolvedRule;
use super::terms;
use crate::k8s::{Affinity, SchedulingSpec};

/// Comparisons, roughly: a few tenths of a second. An everyday pod and rule need a few dozen.
const LIMIT: usize = 32_000_000;

#[derive(Default)]
pub(super) struct Budget {
    spent: usize,
}

impl Budget {
    /// Books the most that applying `resolved` to `pod` can cost. False once that is too much.
    pub fn allows(&mut self, resolved: &ResolvedRule, pod: &SchedulingSpec) -> bool {
        let rule = &resolved.injection.fields;
        let pool_values: usize = resolved.pools.iter().map(|pool| pool.requirement.values.len().max(1)).sum();
        let forbidden: usize = resolved.injection.anti_affinity.iter().map(|forbidden| forbidden.values.len()).sum();
        let requirements: usize = rule.terms().iter().map(|term| term.requirements().count()).sum();

        // Each value of the rule meets each term of the pod, and each entry of the rule all that the pod holds.
        let rule_values = values(rule) + pool_values + forbidden;
        let rule_entries =
            1 + entries(rule) + requirements + resolved.pools.len() + resolved.injection.anti_affinity.len();
        let products = [
            (pod.terms().len(), rule_values),
            (values(pod) + entries(pod) + rule_values, rule_entries),
            // A pool adds a toleration for each assignment.
            (pod.tolerations.len() + pool_values, pool_values),
        ];
        self.spent = products.iter().fold(self.spent, |spent, (a, b)| spent.saturating_add(a.saturating_mul(*b)));
        self.spent <= LIMIT
    }
}

fn values(fields: &SchedulingSpec) -> usize {
    let preferred = fields.affinity.node.preferred.iter().map(|term| &term.preference);
    fields.terms().iter().chain(preferred).map(terms::size).sum()
}

fn entries(fields: &SchedulingSpec) -> usize {
    let Affinity { node, pod, pod_anti, .. } = &fields.affinity;
    let pod_terms: usize = [pod, pod_anti].iter().map(|terms| terms.required.len() + terms.preferred.len()).sum();
    fields.node_selector.len() + fields.tolerations.len() + fields.spread.len() + node.preferred.len() + pod_terms
}
