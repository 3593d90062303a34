//! The annotations that rules give a pod.

use std::collections::BTreeMap;

use valet_api::v1alpha1::MergeStrategy;

use super::budget::{self, Budget, Exhausted};
use super::plan::MutationPlan;

/// Those to set. `has` says whether the pod has one already. No strategy removes any, since most have nothing to do with
/// placement.
pub(super) fn given<'a>(
    plan: &MutationPlan<'a>,
    has: impl Fn(&str) -> bool,
    budget: &mut Budget,
) -> Result<BTreeMap<&'a str, &'a str>, Exhausted> {
    let mut all = BTreeMap::new();
    for resolved in &plan.rules {
        for (key, value) in &resolved.injection.annotations {
            budget.spend(budget::of_annotation(key, value))?;
            if resolved.rule.strategy() != MergeStrategy::IfUnset || !(has(key) || all.contains_key(&**key)) {
                all.insert(&**key, &**value);
            }
        }
    }
    Ok(all)
}
