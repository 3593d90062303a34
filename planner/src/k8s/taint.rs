//! A node's taint.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::json::or_default;

/// Begins the keys of the taints that Kubernetes itself puts on a node.
pub(crate) const NODE_TAINT_PREFIX: &str = "node.kubernetes.io/";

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

impl Taint {
    pub(crate) fn new(key: &str, value: &str, effect: &str) -> Self {
        Self { key: key.to_owned(), value: value.to_owned(), effect: effect.to_owned() }
    }

    pub(crate) fn is(&self, key: &str, value: &str, effect: &str) -> bool {
        self.key == key && self.value == value && self.effect == effect
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}
