//! Conditions, and a rule's status.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::split::{OffSplitWorkload, OverriddenWorkload, ShunnedSubset};

/// What the controller last saw of the rule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuleStatus {
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// When the last pod that the rule matched was created, in RFC 3339. It is brought up to date every ten minutes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub last_match_time: Option<String>,
    /// The subsets of the split that workloads have fallen back from, up to 200.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shunned: Vec<ShunnedSubset>,
    /// Up to 20 of the workloads that are off their split.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub off_split: Vec<OffSplitWorkload>,
    /// How many of those there are in all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub off_split_workloads: Option<u32>,
    /// Up to 20 of the workloads for which the rule loses its split to another rule.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overridden: Vec<OverriddenWorkload>,
    /// Ready, with the reason Valid, Invalid, UnknownPool, UnknownClass or NoRights.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// One aspect of an object's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The aspect: Ready.
    #[serde(rename = "type")]
    pub type_: String,
    /// True or False.
    pub status: String,
    /// The cause, in one word.
    pub reason: String,
    /// The cause, for people to read.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When the status last changed, in RFC 3339.
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: String,
    /// The generation that this condition describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}
