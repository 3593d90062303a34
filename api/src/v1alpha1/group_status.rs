//! A group's status.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pool_settings::{Access, ReleaseNodes};
use super::status::Condition;

/// What the controller last saw of the group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupStatus {
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// How many nodes the group selects.
    #[serde(default)]
    pub num_matched: u32,
    /// The size of each pool, the default last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assignments: Vec<AssignmentStatus>,
    /// Pools that were removed or renamed, for as long as a node has their label.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_assignments: Vec<AssignmentStatus>,
    /// The group keeps off autoscaled nodes unless ignoreAutoscalers is true. A group from before valet 0.2 lacks this, and does so only if ignoreAutoscalers is false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub heeds_autoscalers: bool,
    /// The first few pools on one line, each as name=current/desired.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub summary: String,
    /// The latest moves that count toward maxMovesPerMinute. They are recorded before they are made, so that a restart keeps the pace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recent_moves: Vec<RecentMoves>,
    /// Ready, with the reason Satisfied, Moving, NotEnoughNodes, Autoscaled, Paused, Unstable or Invalid.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// The size of one pool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AssignmentStatus {
    /// The pool's name.
    pub name: String,
    /// How many nodes it wants.
    pub desired: u32,
    /// How many nodes carry its label.
    pub current: u32,
    /// How many of those are Ready, schedulable and not being removed.
    pub available: u32,
    /// Exclusive, if the pool is. Its nodes stay so after it is removed or renamed, until they are relabelled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// As the pool has it, for its nodes after it is removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release_nodes: Option<ReleaseNodes>,
}

/// Paced moves that were made together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RecentMoves {
    /// When, in RFC 3339. They count for a minute from then.
    #[schemars(extend("format" = "date-time"))]
    pub time: String,
    /// How many.
    pub count: u32,
}
