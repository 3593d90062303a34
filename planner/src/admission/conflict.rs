//! Where a pod and its rules contradict each other.

use std::collections::BTreeSet;

use valet_api::v1alpha1::MergeStrategy;

use super::budget::{Budget, COMPARE};
use super::plan::MutationPlan;
use super::refusal::Refusal;
use super::resolved_rule::ResolvedRule;
use super::terms;
use crate::k8s::{SchedulingSpec, names};
use crate::text::{line, quoted};

/// More would not fit the API server's limit for one response.
const MAX_WARNINGS: usize = 64;

/// [`review`] for a caller that has not looked for contradictions yet.
pub(crate) fn warnings(
    plan: &MutationPlan,
    (incoming, result): (&SchedulingSpec, &SchedulingSpec),
    budget: &mut Budget,
) -> Result<Vec<String>, Refusal> {
    let impossible = terms::contradiction(&result.node_selector, result.terms(), &[], budget);
    review(plan, (incoming, result), &impossible.map_err(|_| plan.too_much_work())?.unwrap_or_default(), budget)
}

/// The warnings for a pod that came with `incoming` and ends with `result`, or the refusal.
/// `impossible` holds the keys on which no node can satisfy the result.
pub(super) fn review(
    plan: &MutationPlan,
    (incoming, result): (&SchedulingSpec, &SchedulingSpec),
    impossible: &BTreeSet<&str>,
    budget: &mut Budget,
) -> Result<Vec<String>, Refusal> {
    if result.runtime_class().is_some() {
        runtime_class(&plan.rules, result)?;
    }
    let unsatisfiable = |key: &str| format!("no node can satisfy all that is required of {}", line(key, 400));
    let mut warnings = Vec::new();
    for resolved in &plan.rules {
        if warnings.len() >= MAX_WARNINGS && !resolved.rule.denies_conflicts {
            continue;
        }
        if !impossible.is_empty() {
            budget
                .spend_each(impossible.len() + 1, resolved.keys_bound() * COMPARE)
                .map_err(|_| plan.too_much_work())?;
        }
        let split = plan.split.as_ref().filter(|_| resolved.splits);
        let binds = |key: &str| resolved.binds(key) || split.is_some_and(|split| split.binds(key));
        let clashes = resolved.node_selector.iter().filter(|_| resolved.rule.strategy() != MergeStrategy::IfUnset);
        let clashes = clashes.filter_map(|(key, value)| clash(key, value, incoming, result));
        let clashes = clashes.chain(other_runtime_class(resolved, result));
        for cause in clashes.chain(impossible.iter().filter(|key| binds(key)).map(|key| unsatisfiable(key))) {
            if resolved.rule.denies_conflicts {
                return Err(Refusal::Conflict { rule: resolved.rule.id.clone(), cause });
            }
            warnings.push(format!("{}: {cause}", resolved.rule.id));
        }
    }
    for exclusion in &plan.exclusions {
        let (barred, group) = (&exclusion.not_in, exclusion.source());
        if impossible.contains(names::current(&barred.key)) {
            warnings
                .push(format!("{group}: {}; only a cluster rule opens an exclusive pool", unsatisfiable(&barred.key)));
        }
    }
    Ok(warnings)
}

fn clash(key: &str, wanted: &str, incoming: &SchedulingSpec, result: &SchedulingSpec) -> Option<String> {
    let own = names::values_in(&incoming.node_selector, key).find(|own| *own != wanted);
    let outcome = match (own, names::values_in(&result.node_selector, key).next()) {
        (None, Some(last)) if last == wanted => return None,
        (Some(own), _) => format!("the pod asked for {}", quoted(own)),
        (None, Some(last)) => format!("another rule sets {}", quoted(last)),
        (None, None) => "another rule overwrites the nodeSelector".to_owned(),
    };
    Some(format!("nodeSelector {key} is {} in the rule, but {outcome}", quoted(wanted)))
}

fn other_runtime_class(resolved: &ResolvedRule, result: &SchedulingSpec) -> Option<String> {
    let wanted =
        resolved.injection.fields.runtime_class().filter(|_| resolved.rule.strategy() != MergeStrategy::IfUnset)?;
    let other = result.runtime_class().filter(|name| *name != wanted)?;
    Some(format!("runtimeClassName is {} in the rule, but the pod has {}", quoted(wanted), quoted(other)))
}

/// An enforced rule cannot yield to a RuntimeClass as an ordinary one does.
fn runtime_class(rules: &[ResolvedRule], result: &SchedulingSpec) -> Result<(), Refusal> {
    // Of several enforced rules on one key, the last has the say.
    let mut decided = BTreeSet::new();
    for resolved in rules.iter().rev().filter(|resolved| resolved.rule.enforced) {
        for (key, value) in resolved.node_selector.iter() {
            if decided.insert(key) && names::values_in(&result.node_selector, key).next() != Some(value) {
                return Err(Refusal::RuntimeClass {
                    rule: resolved.rule.id.clone(),
                    key: key.clone(),
                    value: value.clone(),
                });
            }
        }
    }
    Ok(())
}
