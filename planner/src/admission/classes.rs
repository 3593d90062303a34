//! The PriorityClass and the RuntimeClass that rules give a pod.
//!
//! The API server has resolved the pod's own classes before it calls the webhook. For one that a rule gives, valet writes
//! what the API server would have, since that does not look again after valet's last call.

use std::borrow::Cow;

use valet_api::v1alpha1::MergeStrategy;

use super::plan::MutationPlan;
use super::refusal::Refusal;
use crate::catalog::{Rule, winner};
use crate::k8s::{Classes, SchedulingSpec, names};

type Name = fn(&SchedulingSpec) -> Option<&str>;

impl MutationPlan<'_> {
    /// Of the rules that name a class, the one that decides, with that name.
    fn naming(&self, name: Name) -> Option<(&Rule, &str)> {
        let named = self.rules.iter().filter_map(|it| Some((it.rule, name(&it.injection.fields)?)));
        winner(named, |(rule, _)| rule)
    }

    /// Whether the pod's PriorityClass is one that a rule gives.
    pub(super) fn gives_priority_of(&self, result: &SchedulingSpec) -> bool {
        self.naming(SchedulingSpec::priority_class).is_some_and(|(_, name)| result.priority_class() == Some(name))
    }
}

fn require<T>(classes: &Classes<T>, kind: &'static str, rule: &Rule, name: &str) -> Result<(), Refusal> {
    match classes.lacks(name) {
        true => Err(Refusal::MissingClass { rule: rule.id.clone(), kind, name: name.to_owned() }),
        false => Ok(()),
    }
}

/// The pod's fields with both classes, and with the nodeSelector and the tolerations of a new RuntimeClass.
pub(super) fn give<'s>(plan: &MutationPlan, incoming: &'s SchedulingSpec) -> Result<Cow<'s, SchedulingSpec>, Refusal> {
    let mut spec = Cow::Borrowed(incoming);
    if let Some((rule, name)) = plan.naming(SchedulingSpec::priority_class) {
        let classes = &plan.catalog.priority_classes;
        let is_chosen = |own| classes.get(own).is_none_or(|class| !class.global_default);
        if rule.strategy() != MergeStrategy::IfUnset || !incoming.priority_class().is_some_and(is_chosen) {
            require(classes, "PriorityClass", rule, name)?;
            spec.to_mut().priority_class_name = Some(name.to_owned());
        }
    }
    match (plan.naming(SchedulingSpec::runtime_class), incoming.runtime_class()) {
        (Some((rule, name)), None) => give_runtime_class(&plan.catalog.runtime_classes, rule, name, spec.to_mut())?,
        (Some((rule, name)), Some(own)) if rule.enforced && own != name => {
            let own = crate::text::quoted(own);
            return Err(Refusal::OtherRuntimeClass { rule: rule.id.clone(), name: name.to_owned(), own });
        }
        _ => {}
    }
    Ok(spec)
}

/// `merged` with the RuntimeClass that an IfUnset rule withheld, if other rules have since replaced what stood in its way.
pub(super) fn give_withheld(plan: &MutationPlan, merged: &SchedulingSpec) -> Result<Option<SchedulingSpec>, Refusal> {
    let (Some((rule, name)), None) = (plan.naming(SchedulingSpec::runtime_class), merged.runtime_class()) else {
        return Ok(None);
    };
    let mut spec = merged.clone();
    give_runtime_class(&plan.catalog.runtime_classes, rule, name, &mut spec)?;
    Ok(spec.runtime_class().is_some().then_some(spec))
}

fn give_runtime_class(
    classes: &Classes<crate::k8s::RuntimeClass>,
    rule: &Rule,
    name: &str,
    spec: &mut SchedulingSpec,
) -> Result<(), Refusal> {
    require(classes, "RuntimeClass", rule, name)?;
    if let Some(given) = classes.get(name).map(|class| &class.scheduling) {
        let differs =
            |(key, value): &(&String, &String)| names::values_in(&spec.node_selector, key).any(|own| own != *value);
        match given.node_selector.iter().find(differs) {
            Some(_) if rule.strategy() == MergeStrategy::IfUnset => return Ok(()),
            Some((key, _)) => {
                return Err(Refusal::RuntimeClassSelector {
                    rule: rule.id.clone(),
                    name: name.to_owned(),
                    key: key.clone(),
                });
            }
            None => spec.node_selector.extend(given.node_selector.clone()),
        }
        let lacking = given.tolerations.iter().filter(|it| !spec.tolerations.iter().any(|own| own.is_like(it)));
        spec.tolerations.extend(Vec::from_iter(lacking.cloned()));
    }
    spec.runtime_class_name = Some(name.to_owned());
    Ok(())
}
