//! A pod's toleration.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::taint::{NODE_TAINT_PREFIX, Taint};
use crate::json::{Unknown, or_default};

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
