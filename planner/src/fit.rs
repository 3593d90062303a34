//! Whether the scheduler may put a pod on a node, by labels and taints.

use std::fmt;

use serde::{Deserialize, Serialize};
use valet_api::Labels;

use crate::requirement::{Required, Term};
use crate::text;
use crate::toleration::Toleration;
use crate::wire::or_default;

/// A node's taint.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
    pub effect: String,
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

/// What limits the nodes of a pod: its nodeSelector, required node affinity and tolerations.
/// Deserializes from the pod's `spec`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Spec")]
pub struct Constraints {
    pub(crate) node_selector: Labels,
    pub(crate) terms: Vec<Term>,
    pub(crate) tolerations: Vec<Toleration>,
}

/// One reason why a pod may not go to a node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Misfit {
    /// The node lacks this entry of the nodeSelector.
    NodeSelector { key: String, value: String },
    /// The node fails this clause, on `key`, of the required term that it comes closest to.
    Affinity { key: String, clause: String },
    /// Every required term is empty.
    EmptyTerm,
    /// The pod does not tolerate this taint.
    Taint(Taint),
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodeSelector { key, value } => write!(f, "nodeSelector {key}={value}"),
            Self::Affinity { clause, .. } => write!(f, "node affinity {clause}"),
            Self::EmptyTerm => f.write_str("an empty node selector term"),
            Self::Taint(taint) => write!(f, "untolerated taint {taint}"),
        }
    }
}

impl Constraints {
    /// Whether the nodeSelector and the required affinity allow the node.
    pub fn selects(&self, name: &str, labels: &Labels) -> bool {
        self.unmet_selector(labels).next().is_none() && self.affinity_allows(name, labels)
    }

    /// Whether the pod may be scheduled in spite of the taint.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        taint.effect == "PreferNoSchedule" || self.tolerations.iter().any(|toleration| toleration.tolerates(taint))
    }

    /// All that keeps the pod off the node. Empty where it fits.
    pub fn misfits<'a>(&self, name: &str, labels: &Labels, taints: impl IntoIterator<Item = &'a Taint>) -> Vec<Misfit> {
        let mut found: Vec<_> = self
            .unmet_selector(labels)
            .map(|(key, value)| Misfit::NodeSelector { key: key.clone(), value: value.clone() })
            .collect();
        if !self.affinity_allows(name, labels) {
            let terms = self.terms.iter().filter(|term| !term.is_empty());
            match terms.min_by_key(|term| term.unmet(name, labels).count()) {
                Some(closest) => found.extend(closest.unmet(name, labels).map(|unmet| Misfit::Affinity {
                    key: unmet.key.clone(),
                    clause: text::line(&unmet.to_string(), 500),
                })),
                None => found.push(Misfit::EmptyTerm),
            }
        }
        found.extend(taints.into_iter().filter(|taint| !self.tolerates(taint)).cloned().map(Misfit::Taint));
        found
    }

    fn unmet_selector<'a>(&'a self, labels: &'a Labels) -> impl Iterator<Item = (&'a String, &'a String)> {
        self.node_selector.iter().filter(|(key, value)| labels.get(*key) != Some(value))
    }

    fn affinity_allows(&self, name: &str, labels: &Labels) -> bool {
        self.terms.is_empty() || self.terms.iter().any(|term| term.matches(name, labels))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    node_selector: Option<Labels>,
    affinity: Option<Affinity>,
    tolerations: Option<Vec<Toleration>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Affinity {
    node_affinity: Option<NodeAffinity>,
}

#[derive(Deserialize)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<Required>,
}

impl From<Spec> for Constraints {
    fn from(spec: Spec) -> Self {
        Self {
            node_selector: spec.node_selector.unwrap_or_default(),
            terms: spec.affinity.and_then(|affinity| affinity.node_affinity?.required).unwrap_or_default().terms,
            tolerations: spec.tolerations.unwrap_or_default(),
        }
    }
}
