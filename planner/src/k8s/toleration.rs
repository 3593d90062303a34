//! A pod's toleration.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::taint::{NODE_TAINT_PREFIX, Taint};
use crate::json::{Unknown, or_default};

/// The taints that the API server has every pod tolerate for a while, without their prefix.
pub(crate) const OUTAGES: [&str; 2] = ["not-ready", "unreachable"];
pub(crate) const DEFAULT_SECONDS: i64 = 300;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Toleration {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub key: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub operator: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub value: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub effect: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toleration_seconds: Option<i64>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Toleration {
    fn operator(&self) -> &str {
        if self.operator.is_empty() { "Equal" } else { &self.operator }
    }

    /// What decides which taints it matches.
    pub fn taints(&self) -> [&str; 4] {
        [&self.key, self.operator(), &self.value, &self.effect]
    }

    /// Whether the two match the same taints, however long for.
    pub fn is_like(&self, other: &Self) -> bool {
        self.taints() == other.taints()
    }

    /// Whether it is for one of Kubernetes' own taints. Without these a pod is evicted as soon as its node is not Ready.
    pub fn is_for_node_condition(&self) -> bool {
        self.key.starts_with(NODE_TAINT_PREFIX)
    }

    /// Whether it is one of the two that the API server gives every pod which has none of its own for those taints.
    pub fn is_default(&self) -> bool {
        let taint = self.key.strip_prefix(NODE_TAINT_PREFIX);
        taint.is_some_and(|taint| OUTAGES.contains(&taint))
            && (self.operator(), &*self.effect, self.toleration_seconds)
                == ("Exists", "NoExecute", Some(DEFAULT_SECONDS))
    }

    /// By the API server's own test, for which an operator that is left out is not the same as Equal.
    pub fn makes_redundant(&self, other: &Self) -> bool {
        let lasts = self.toleration_seconds.is_none_or(|own| other.toleration_seconds.is_some_and(|its| its <= own));
        self == other
            || (self.key == other.key || self.key.is_empty() && self.operator() == "Exists")
                && (self.effect == other.effect || self.effect.is_empty())
                && (self.effect != "NoExecute" || lasts)
                && (self.operator() == "Exists" || other.operator == "Equal" && self.value == other.value)
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        let numbers = || taint.value.parse::<i64>().ok().zip(self.value.parse::<i64>().ok());
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && match self.operator() {
                "Exists" => true,
                "Equal" => self.value == taint.value,
                "Gt" => numbers().is_some_and(|(found, bound)| found > bound),
                "Lt" => numbers().is_some_and(|(found, bound)| found < bound),
                _ => false,
            }
    }
}

impl fmt::Display for Toleration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.key.is_empty() { "every taint" } else { &self.key })?;
        if self.operator() != "Exists" {
            write!(f, "={}", self.value)?;
        }
        if !self.effect.is_empty() {
            write!(f, ":{}", self.effect)?;
        }
        self.toleration_seconds.map_or(Ok(()), |seconds| write!(f, " for {seconds}s"))
    }
}
