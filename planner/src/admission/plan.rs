//! All that applies to one pod.

use super::budget::{Budget, COMPARE, ENTRY, Exhausted, VALUE};
use super::disagreement;
use super::exclusion::{self, Exclusion};
use super::packing::Packing;
use super::refusal::Refusal;
use super::resolved_rule::ResolvedRule;
use super::split::{LostSplit, ResolvedSplit, decider};
use crate::catalog::{AdmissionAttributes, BorrowedMiss, Catalog, Injection, Miss, Reach, Rule, Source};

pub(crate) struct MutationPlan<'a> {
    pub(super) catalog: &'a Catalog,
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
    /// A rule that is left out because a device claim of the pod is not known; an enforced one, if there is any.
    pub undecided: Option<(&'a Rule, Miss)>,
}

impl<'a> MutationPlan<'a> {
    pub fn empty(catalog: &'a Catalog) -> Self {
        let (rules, exclusions, packing, audited) = Default::default();
        Self { catalog, rules, split: None, exclusions, packing, audited, undecided: None }
    }

    pub fn new(catalog: &'a Catalog, pod: &AdmissionAttributes, budget: &mut Budget) -> Result<Self, Refusal> {
        let Selection { rules, undecided } = select(catalog, pod, budget).map_err(|_| Refusal::TooLarge)?;
        pod.check_containers()?;
        let mut plan = Self { rules: Vec::with_capacity(rules.len()), undecided, ..Self::empty(catalog) };
        let decider = decider(rules.iter().filter(|(_, reach)| *reach == Reach::Whole).map(|(rule, _)| *rule));
        for (rule, reach) in rules {
            if rule.is_audit() {
                plan.audited.push(Source::Rule(rule.id.clone()));
            } else {
                plan.add(rule, reach, decider.is_some_and(|it| it.id == rule.id), pod)?;
            }
        }
        disagreement::check(&plan.rules)?;
        for (group, pools) in catalog.closed_pools() {
            let granting = plan.rules.iter().filter(|resolved| resolved.rule.id.namespace().is_none());
            let granted = granting.flat_map(|resolved| resolved.rule.pools()).map(|pool| 2 + pool.assignments.len());
            let values = pools.exclusive.len() + pools.audited.len() + granted.sum::<usize>();
            budget.spend(values * VALUE + plan.rules.len() * COMPARE).map_err(|_| plan.too_much_work())?;
            let Ok(closed) = exclusion::closed_to(pod, group, pools, &plan.rules) else { continue };
            plan.audited.extend(closed.audited.map(|_| Source::Group(group.clone())));
            plan.exclusions.extend(closed.exclusive.map(|not_in| Exclusion { group: group.clone(), not_in }));
        }
        let may_get_priority = || plan.rules.iter().any(|it| it.injection.fields.priority_class().is_some());
        if (pod.has_priority || may_get_priority()) && !pod.has_node_name && !pod.is_mirror {
            plan.packing.extend(catalog.packing_groups().map(|group| Packing::of(group, pod.is_pinned)));
        }
        Ok(plan)
    }

    /// `splits`: its split, if it has one, is the one that counts.
    pub(super) fn add(
        &mut self,
        rule: &'a Rule,
        reach: Reach,
        splits: bool,
        pod: &AdmissionAttributes,
    ) -> Result<(), Refusal> {
        self.rules.push(ResolvedRule { splits, ..ResolvedRule::new(rule, reach, pod, self.catalog)? });
        if splits {
            self.split = ResolvedSplit::new(rule, self.catalog);
        }
        Ok(())
    }

    pub fn lost_splits(&self) -> Vec<LostSplit> {
        let losers = self.rules.iter().filter(|resolved| !resolved.splits && resolved.reach == Reach::Whole);
        losers.filter_map(|loser| LostSplit::new(loser.rule, &self.split.as_ref()?.split)).collect()
    }

    /// Whether it does anything but open pools.
    pub(super) fn restricts(&self) -> bool {
        !self.exclusions.is_empty() || self.rules.iter().any(|resolved| resolved.reach == Reach::Whole)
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

#[derive(Default)]
pub(super) struct Selection<'a> {
    /// In the order of application.
    pub rules: Vec<(&'a Rule, Reach)>,
    undecided: Option<(&'a Rule, Miss)>,
}

/// The rules that select the pod.
pub(super) fn select<'a>(
    catalog: &'a Catalog,
    pod: &AdmissionAttributes,
    budget: &mut Budget,
) -> Result<Selection<'a>, Exhausted> {
    let mut found = Selection::default();
    for rule in catalog.candidates_for(pod) {
        let selector = &rule.selector;
        let requirements = selector.pod.requirements().iter().chain(selector.namespace.requirements());
        budget.spend(ENTRY + requirements.map(|it| ENTRY / 2 + 2 * it.values.bytes()).sum::<usize>())?;
        budget.spend_each(selector.service_accounts.len() + selector.comparisons_with(pod, rule.enforced), COMPARE)?;
        match rule.reach(pod) {
            Ok(reach) => {
                // For sorting and resolving it, and for its name in the annotations and the metrics.
                let resolved = |it: &Injection| 2 * it.selector_from_namespace.len() + 32 * it.spread_over.len();
                budget.spend_each(8 + rule.pools().len() + rule.injection.as_ref().map_or(0, resolved), ENTRY)?;
                found.rules.push((rule, reach));
            }
            Err(miss @ BorrowedMiss::UnknownClaim(_)) if !rule.is_audit() => {
                if found.undecided.is_none() || rule.enforced {
                    found.undecided = Some((rule, miss.into()));
                }
            }
            Err(_) => {}
        }
    }
    found.rules.sort_unstable_by(|(a, _), (b, _)| a.order(b));
    found.rules.dedup_by_key(|(rule, _)| std::ptr::from_ref(*rule));
    Ok(found)
}
