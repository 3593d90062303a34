//! The scheduling fields of a pod, in a form that keeps what valet does not know.

use std::hash::Hash;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use valet_api::Labels;

use super::names;
use super::pod_constraint::PodConstraint;
use super::requirement::{NODE_NAME_FIELD, Operator, Required, Requirement, Term};
use super::taint::Taint;
use super::toleration::Toleration;
use crate::json::{Unknown, or_default};

pub const DEFAULT_SCHEDULER: &str = "default-scheduler";
/// The names of an affinity's two lists.
pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// Deserializes from a pod's `spec`, and from a rule's `scheduling`, which names these fields as a pod does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SchedulingSpec {
    #[serde(deserialize_with = "or_default")]
    pub(crate) node_selector: Labels,
    #[serde(deserialize_with = "or_default")]
    pub(crate) affinity: Affinity,
    #[serde(deserialize_with = "or_default")]
    pub(crate) tolerations: Vec<Toleration>,
    #[serde(rename = "topologySpreadConstraints", deserialize_with = "or_default")]
    pub(crate) spread: Vec<PodConstraint>,
    pub(crate) scheduler_name: Option<String>,
    pub(crate) priority_class_name: Option<String>,
    pub(crate) runtime_class_name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Affinity {
    #[serde(rename = "nodeAffinity", deserialize_with = "or_default", skip_serializing_if = "is_empty")]
    pub node: NodeAffinity,
    #[serde(rename = "podAffinity", deserialize_with = "or_default", skip_serializing_if = "is_empty")]
    pub pod: PodAffinity,
    #[serde(rename = "podAntiAffinity", deserialize_with = "or_default", skip_serializing_if = "is_empty")]
    pub pod_anti: PodAffinity,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_empty")]
    pub required: Required,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_empty")]
    pub preferred: Vec<Preferred>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Preferred {
    #[serde(deserialize_with = "or_default")]
    pub weight: i32,
    #[serde(deserialize_with = "or_default")]
    pub preference: Term,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PodAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_empty")]
    pub required: Vec<PodConstraint>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_empty")]
    pub preferred: Vec<PodConstraint>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

pub(crate) fn is_empty<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl SchedulingSpec {
    pub(crate) fn terms(&self) -> &[Term] {
        &self.affinity.node.required.terms
    }

    pub(crate) fn terms_mut(&mut self) -> &mut Vec<Term> {
        &mut self.affinity.node.required.terms
    }

    /// Adds to each term, at its end, which is all that the API server allows for a gated pod.
    pub(crate) fn require(&mut self, wanted: &Requirement) {
        let terms = self.terms_mut().iter_mut();
        let lacking = terms.filter(|term| !term.is_empty() && !term.match_expressions.contains(wanted));
        lacking.for_each(|term| term.match_expressions.push(wanted.clone()));
        if self.terms().is_empty() {
            self.terms_mut().push(Term::of(wanted.clone()));
        }
    }

    /// The requirements of all required terms.
    pub(crate) fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.terms().iter().flat_map(Term::requirements)
    }

    pub(crate) fn scheduler(&self) -> &str {
        self.scheduler_name.as_deref().filter(|name| !name.is_empty()).unwrap_or(DEFAULT_SCHEDULER)
    }

    pub(crate) fn priority_class(&self) -> Option<&str> {
        self.priority_class_name.as_deref().filter(|name| !name.is_empty())
    }

    pub(crate) fn runtime_class(&self) -> Option<&str> {
        self.runtime_class_name.as_deref().filter(|name| !name.is_empty())
    }

    /// The first `matchFields` entry, if every term has it and it names one node.
    pub(crate) fn pin(&self) -> Option<&Requirement> {
        let pin = self.terms().first()?.match_fields.first()?;
        let is_pin = pin.key == NODE_NAME_FIELD && pin.operator == Operator::In && pin.values.len() == 1;
        (is_pin && self.terms().iter().all(|term| term.match_fields.first() == Some(pin))).then_some(pin)
    }

    /// Those that are DoNotSchedule.
    pub(crate) fn hard_spread(&self) -> impl Iterator<Item = &PodConstraint> {
        self.spread.iter().filter(|constraint| constraint.is_hard())
    }

    /// The required terms of pod affinity and anti-affinity, and the hard spread constraints.
    pub(crate) fn pod_constraints(&self) -> impl Iterator<Item = &PodConstraint> {
        self.affinity.pod.required.iter().chain(&self.affinity.pod_anti.required).chain(self.hard_spread())
    }

    /// Whether the pod may be scheduled in spite of the taint.
    pub(crate) fn tolerates(&self, taint: &Taint) -> bool {
        taint.effect == "PreferNoSchedule" || self.tolerations.iter().any(|toleration| toleration.tolerates(taint))
    }

    /// Whether a running pod would be evicted for the taint, at once or after a while.
    pub(crate) fn is_evicted_by(&self, taint: &Taint) -> bool {
        taint.effect == "NoExecute"
            && self.tolerations.iter().find(|it| it.tolerates(taint)).is_none_or(|it| it.toleration_seconds.is_some())
    }

    /// Whether the nodeSelector or a required In names the label, by this name or its other.
    pub(crate) fn has_chosen(&self, key: &str) -> bool {
        let twin = names::twin(key);
        let is_it = |own: &str| own == key || twin == Some(own);
        names::values_in(&self.node_selector, key).next().is_some()
            || self.requirements().any(|it| it.operator == Operator::In && is_it(&it.key))
    }

    /// Whether the nodeSelector or any required term names the key.
    pub(crate) fn reads_label(&self, key: &str) -> bool {
        self.node_selector.contains_key(key) || self.requirements().any(|requirement| requirement.key == key)
    }

    /// Whether what they ask of this key alone allows the value.
    pub(crate) fn allows_label(&self, key: &str, value: &str) -> bool {
        let allows = |term: &Term| term.match_expressions.iter().all(|it| it.key != key || it.allows(Some(value)));
        self.node_selector.get(key).is_none_or(|wanted| wanted == value)
            && (self.terms().is_empty() || self.terms().iter().any(allows))
    }

    /// Gives each list that has the same entries as in `before` its order from there.
    pub(crate) fn keep_order_of(&mut self, before: &Self) {
        let (now, then) = (&mut self.affinity, &before.affinity);
        keep_order(&mut now.node.required.terms, &then.node.required.terms);
        keep_order(&mut now.node.preferred, &then.node.preferred);
        for (now, then) in [(&mut now.pod, &then.pod), (&mut now.pod_anti, &then.pod_anti)] {
            keep_order(&mut now.required, &then.required);
            keep_order(&mut now.preferred, &then.preferred);
        }
        keep_order(&mut self.tolerations, &before.tolerations);
        keep_order(&mut self.spread, &before.spread);
    }

    /// A copy with only what limits the pod's nodes: the nodeSelector, the required node affinity and the tolerations.
    pub(crate) fn node_constraints(&self) -> Self {
        let mut spec = Self {
            node_selector: self.node_selector.clone(),
            tolerations: self.tolerations.clone(),
            ..Self::default()
        };
        *spec.terms_mut() = self.terms().to_vec();
        spec
    }
}

fn keep_order<T: Clone + Eq + Hash>(now: &mut Vec<T>, before: &[T]) {
    if now.len() != before.len() || now == before {
        return;
    }
    let mut surplus = HashMap::<&T, isize>::default();
    now.iter().for_each(|entry| *surplus.entry(entry).or_default() += 1);
    before.iter().for_each(|entry| *surplus.entry(entry).or_default() -= 1);
    if surplus.into_values().all(|count| count == 0) {
        *now = before.to_vec();
    }
}
