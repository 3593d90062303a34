//! The scheduling fields of a pod, in a form that keeps what valet does not know.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use valet_api::Labels;

use crate::fit::Constraints;
use crate::requirement::{Operator, Required, Term};
use crate::toleration::Toleration;
use crate::wire::{Unknown, or_default};

/// Deserializes from a rule's `scheduling`, which names these fields as a pod does.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Fields {
    pub node_selector: Labels,
    pub affinity: Affinity,
    pub tolerations: Vec<Toleration>,
    #[serde(rename = "topologySpreadConstraints")]
    pub spread: Vec<Value>,
    pub scheduler_name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Affinity {
    #[serde(rename = "nodeAffinity", deserialize_with = "or_default", skip_serializing_if = "is_empty")]
    pub node: NodeAffinity,
    #[serde(rename = "podAffinity", deserialize_with = "or_default", skip_serializing_if = "is_empty")]
    pub pod: PodAffinity,
    #[serde(rename = "podAntiAffinity", deserialize_with = "or_default", skip_serializing_if = "is_empty")]
    pub pod_anti: PodAffinity,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_empty")]
    pub required: Required,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_empty")]
    pub preferred: Vec<Preferred>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Preferred {
    #[serde(deserialize_with = "or_default")]
    pub weight: i32,
    #[serde(deserialize_with = "or_default")]
    pub preference: Term,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// Its terms are only ever compared and copied, so they stay JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct PodAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_empty")]
    pub required: Vec<Value>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_empty")]
    pub preferred: Vec<Value>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

pub(super) fn is_empty<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Fields {
    pub fn terms(&self) -> &[Term] {
        &self.affinity.node.required.terms
    }

    pub fn terms_mut(&mut self) -> &mut Vec<Term> {
        &mut self.affinity.node.required.terms
    }

    /// Whether the nodeSelector or a required In names the key.
    pub fn has_chosen(&self, key: &str) -> bool {
        let mut required = self.terms().iter().flat_map(Term::requirements);
        self.node_selector.contains_key(key) || required.any(|r| r.operator == Operator::In && r.key == key)
    }

    /// Gives each list that has the same entries as in `before` its order from there.
    pub fn keep_order_of(&mut self, before: &Self) {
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

    pub fn into_constraints(self) -> Constraints {
        let terms = self.affinity.node.required.terms;
        Constraints { node_selector: self.node_selector, terms, tolerations: self.tolerations }
    }
}

fn keep_order<T: Clone + PartialEq>(now: &mut Vec<T>, before: &[T]) {
    if now.len() != before.len() || now == before {
        return;
    }
    let mut unmatched: Vec<_> = before.iter().rev().collect();
    for entry in now.iter() {
        let Some(at) = unmatched.iter().rposition(|other| *other == entry) else { return };
        unmatched.remove(at);
    }
    *now = before.to_vec();
}
