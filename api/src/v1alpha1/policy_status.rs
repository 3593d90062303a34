//! An eviction policy's status.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::group_status::RecentMoves;
use super::policy::MoveReason;
use super::status::Condition;

/// What the controller last saw of the pods that the policy decides on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyStatus {
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// How many pods are misplaced, held by an outdated rule, or on a node that is leaving its pool.
    #[serde(default)]
    pub misplaced: u32,
    /// How many moves wait for their replacement to be Ready.
    #[serde(default)]
    pub moving: u32,
    /// How many moves have succeeded since the policy was created.
    #[serde(default)]
    pub moved: u32,
    /// How many pods there are to move, for each reason under moveFor.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<PodsToMove>,
    /// The pods that cannot be moved now, by reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked: Vec<BlockedPods>,
    /// Workloads whose next move waits for afterSeconds, or after a refusal. At most 100.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub delayed: Vec<DelayedWorkload>,
    /// The moves under way. Each is recorded before it is made, so that another leader carries on with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub active_moves: Vec<PodMove>,
    /// The moves that have stopped their workloads. One goes when its workload recovers, and all when the spec is edited.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_moves: Vec<PodMove>,
    /// The latest moves that count toward maxPerMinute.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recent_moves: Vec<RecentMoves>,
    /// The namespace that had the last turn.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub last_namespace: String,
    /// Ready, with the reason Settled, Moving, Blocked, Audit, Halted or Invalid.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// Pods that are to be moved for one reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PodsToMove {
    /// As under moveFor.
    pub reason: MoveReason,
    /// How many pods.
    pub count: u32,
    /// What those moves bring: for Spread the workloads that get more even, for Packing the nodes that are freed, and for PendingPods the pods that get a node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gain: Option<u32>,
}

/// Pods that cannot be moved for one reason.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BlockedPods {
    /// The reason, in one word.
    pub reason: String,
    /// How many pods.
    pub count: u32,
    /// A few of them, as namespace/name.
    #[serde(default)]
    pub examples: Vec<String>,
    /// The reason for the first of those, for people to read.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// A workload that is left alone until a time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DelayedWorkload {
    /// Its namespace.
    pub namespace: String,
    /// As kind/name.
    pub workload: String,
    /// When its first pod may be moved, in RFC 3339.
    #[schemars(extend("format" = "date-time"))]
    pub until: String,
    /// What the API server said, if it has refused a move.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
}

/// The move of one pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodMove {
    /// The pod's namespace.
    pub namespace: String,
    /// The pod's name.
    pub pod: String,
    /// A hash of the pod's UID, which tells it from a successor of the same name.
    pub pod_hash: String,
    /// Its Deployment or other controller, as kind/name.
    pub workload: String,
    /// A hash of the workload's UID.
    pub workload_hash: String,
    /// A hash of what the rules gave such a pod, which tells a later change of the rules from a failure.
    pub rules_hash: String,
    /// How many pods the workload had.
    pub replicas: u32,
    /// When its newest pod had been created, in RFC 3339. A newer pod is a replacement.
    #[schemars(extend("format" = "date-time"))]
    pub newest_pod_time: String,
    /// When the move began, in RFC 3339.
    #[schemars(extend("format" = "date-time"))]
    pub time: String,
    /// As under moveFor. Left out, Rules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<MoveReason>,
    /// Whether the replacement starts before the pod is evicted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replace_first: bool,
    /// A hash of the UID of the pod's owner, which makes the replacement.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub owner_hash: String,
    /// The pod's node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The node that was planned for the replacement.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// The subset that the pod is to leave, if it is off its split.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subset: Option<String>,
    /// How many Ready pods the workload lacked already. Only a drain's move begins then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub short: Option<u32>,
    /// Why it failed: NotReady, MisplacedAgain, NoBetter, Refused, Unschedulable or EvictionRefused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<MoveFailure>,
    /// What the API server or the scheduler said of that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// How many moves of the workload have failed in a row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failures: Option<u32>,
    /// When the workload is tried again, in RFC 3339.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub retry_time: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MoveFailure {
    NotReady,
    MisplacedAgain,
    NoBetter,
    Refused,
    Unschedulable,
    EvictionRefused,
}
