//! All that applies to one pod.

use super::budget::{Budget, COMPARE, ENTRY, Exhausted, VALUE};
use super::exclusion::{self, Exclusion};
use super::packing::Packing;
use super::refusal::Refusal;
use super::resolved_rule::ResolvedRule;
use super::split::{ResolvedSplit, decider};
use crate::catalog::{AdmissionAttributes, Catalog, Rule, Source};

#[derive(Default)]
pub(crate) struct MutationPlan<'a> {
    /// In the order of application.
    pub(super) rules: Vec<ResolvedRule<'a>>,
    /// Its union applies before the IfUnset rules, so that a default yields to it.
    pub split: Option<ResolvedSplit>,
    /// These apply after the rules.
    pub(super) exclusions: Vec<Exclusion>,
    /// And these last.
    pub(super) packing: Vec<Packing>,
    /// The audited rules and groups that would apply.
    pub audited: Vec<Source>,
}

impl<'a> MutationPlan<'a> {
    pub fn new(catalog: &'a Catalog, pod: &AdmissionAttributes, budget: &mut Budget) -> Result<Self, Refusal> {
        let rules = select(catalog, pod, budget).map_err(|_| Refusal::TooLarge)?;
        pod.check_resources()?;
        let mut plan = Self { rules: Vec::with_capacity(rules.len()), ..Self::default() };
        let decider = decider(rules.iter().copied().filter(|rule| !rule.is_audit()));
        for rule in rules {
            if rule.is_audit() {
                plan.audited.push(Source::Rule(rule.id.clone()));
            } else {
                plan.add(rule, decider.is_some_and(|it| it.id == rule.id), pod, catalog)?;
            }
        }
        for (group, pools) in catalog.closed_pools() {
            let granting = plan.rules.iter().filter(|resolved| resolved.rule.id.namespace().is_none());
            let granted = granting.flat_map(|resolved| resolved.rule.pools()).map(|pool| 2 + pool.assignments.len());
            let values = pools.exclusive.len() + pools.audited.len() + granted.sum::<usize>();
            budget.spend(values * VALUE + plan.rules.len() * COMPARE).map_err(|_| plan.too_much_work())?;
            let Ok(closed) = exclusion::closed_to(pod, group, pools, &plan.rules) else { continue };
            plan.audited.extend(closed.audited.map(|_| Source::Group(group.clone())));
            plan.exclusions.extend(closed.exclusive.map(|not_in| Exclusion { group: group.clone(), not_in }));
        }
        if pod.has_priority && !pod.has_node_name && !pod.is_mirror {
            plan.packing.extend(catalog.packing_groups().map(|group| Packing::of(group, pod.is_pinned)));
        }
        Ok(plan)
    }

    /// `splits`: its split, if it has one, is the one that counts.
    pub(super) fn add(
        &mut self,
        rule: &'a Rule,
        splits: bool,
        pod: &AdmissionAttributes,
        catalog: &Catalog,
    ) -> Result<(), Refusal> {
        self.rules.push(ResolvedRule { splits, ..ResolvedRule::new(rule, pod, catalog)? });
        if splits {
            self.split = ResolvedSplit::new(rule, catalog);
        }
        Ok(())
    }

    pub(super) fn too_much_work(&self) -> Refusal {
        self.rules.last().map_or(Refusal::TooLarge, |last| Refusal::TooMuchWork(last.rule.id.clone()))
    }

    /// The rules and groups that apply, in order.
    pub fn sources(&self) -> Vec<Source> {
        let rules = self.rules.iter().map(|resolved| Source::Rule(resolved.rule.id.clone()));
        rules.chain(self.exclusions.iter().map(Exclusion::source)).collect()
    }
}

/// The rules that select the pod, in the order of application.
pub(super) fn select<'a>(
    catalog: &'a Catalog,
    pod: &AdmissionAttributes,
    budget: &mut Budget,
) -> Result<Vec<&'a Rule>, Exhausted> {
    let mut rules = Vec::new();
    for rule in catalog.candidates_for(pod) {
        let selector = &rule.selector;
        let requirements = selector.pod.requirements().iter().chain(selector.namespace.requirements());
        budget.spend(ENTRY + requirements.map(|it| ENTRY / 2 + 2 * it.values.bytes()).sum::<usize>())?;
        if selector.reads_resources_of(pod) {
            budget.spend_each(selector.resources.len(), pod.resources().len() * COMPARE)?;
        }
        if selector.check(pod, rule.enforced).is_ok() {
            // For sorting and resolving it, and for its name in the annotations and the metrics.
            let from_namespace = rule.injection.as_ref().map_or(0, |it| it.selector_from_namespace.len() * 2);
            budget.spend_each(8 + rule.pools().len() + from_namespace, ENTRY)?;
            rules.push(rule);
        }
    }
    rules.sort_unstable_by(|a, b| a.order(b));
    rules.dedup_by_key(|rule| std::ptr::from_ref(*rule));
    Ok(rules)
}
