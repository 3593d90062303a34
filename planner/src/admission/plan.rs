//! All that applies to one pod.

use super::exclusion::{self, Exclusion};
use super::refusal::Refusal;
use super::resolved_rule::ResolvedRule;
use crate::catalog::{AdmissionAttributes, Catalog, Source};

#[derive(Default)]
pub(crate) struct MutationPlan<'a> {
    /// In the order of application.
    pub(super) rules: Vec<ResolvedRule<'a>>,
    /// These apply after the rules.
    pub(super) exclusions: Vec<Exclusion>,
    /// The audited rules and groups that would apply.
    pub audited: Vec<Source>,
}

impl<'a> MutationPlan<'a> {
    pub fn new(catalog: &'a Catalog, pod: &AdmissionAttributes) -> Result<Self, Refusal> {
        let rules = catalog.rules_for(pod);
        pod.check_resources()?;
        let mut plan = Self { rules: Vec::with_capacity(rules.len()), ..Self::default() };
        for rule in rules {
            if rule.is_audit() {
                plan.audited.push(Source::Rule(rule.id.clone()));
            } else {
                plan.rules.push(ResolvedRule::new(rule, pod, catalog)?);
            }
        }
        for (group, pools) in catalog.closed_pools() {
            let Ok(closed) = exclusion::closed_to(pod, group, pools, &plan.rules) else { continue };
            plan.audited.extend(closed.audited.map(|_| Source::Group(group.clone())));
            plan.exclusions.extend(closed.exclusive.map(|not_in| Exclusion { group: group.clone(), not_in }));
        }
        Ok(plan)
    }

    /// The rules and groups that apply, in order.
    pub fn sources(&self) -> Vec<Source> {
        let rules = self.rules.iter().map(|resolved| Source::Rule(resolved.rule.id.clone()));
        rules.chain(self.exclusions.iter().map(Exclusion::source)).collect()
    }
}
