//! NodeAssignmentGroup.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::group_status::GroupStatus;
use super::pool_settings::{Access, ReleaseNodes};
use super::schema;
use super::selector::{LabelSelector, Labels};
use crate::keys;

/// Which nodes the group covers, and the pools that it divides them into.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "assignments.kube-valet.io",
    version = "v1alpha1",
    kind = "NodeAssignmentGroup",
    shortname = "nag",
    shortname = "nags",
    category = "valet",
    status = "GroupStatus",
    derive = "PartialEq",
    doc = "Keeps nodes in pools, by label and taint.",
    printcolumn(name = "Matched", type_ = "integer", json_path = ".status.numMatched"),
    printcolumn(name = "Pools", type_ = "string", json_path = ".status.summary"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.existingLabel) == has(oldSelf.existingLabel) && (!has(self.existingLabel) || self.existingLabel == oldSelf.existingLabel)",
    "message": "existingLabel cannot be changed; create a new group",
    "fieldPath": ".existingLabel",
}, {
    "rule": "!has(self.defaultAssignment) || !has(self.assignments) || self.assignments.all(a, a.name != self.defaultAssignment.name)",
    "message": "a pool has this name already; choose another",
    "fieldPath": ".defaultAssignment.name",
}, {
    "rule": "!has(self.existingLabel) || !has(self.defaultAssignment) && !has(self.startupTaint)",
    "message": "a group with existingLabel writes no node; remove defaultAssignment and startupTaint",
    "fieldPath": ".existingLabel",
}, {
    "rule": "!has(self.existingLabel) || !has(self.assignments) || self.assignments.all(a, a.mode == 'LabelOnly' && a.taintEffect == 'NoSchedule' && a.numDesired == 0 && a.percentDesired == 0 && a.takeNodes == 'Any' && !has(a.capacityDesired) && !has(a.maxDesired) && !has(a.spreadBy) && !has(a.schedulingMode) && !has(a.packLeft) && !has(a.targetSelector) && !has(a.elastic) && !has(a.releaseNodes) && !has(a.releaseTimeoutSeconds))",
    "message": "with existingLabel, a pool may set only name and access",
    "fieldPath": ".assignments",
}]))]
pub struct GroupSpec {
    /// Labels that a node must have, with these values. With neither this nor targetSelector, every node is selected, the control plane too.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schemars(transform = schema::labels)]
    pub target_labels: Labels,
    /// A selector that a node's labels must match as well.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_selector: Option<LabelSelector>,
    /// Takes the members from this node label, which something else keeps, and writes no node. Each pool names one of its values. Cannot be changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::label_key)]
    pub existing_label: Option<String>,
    /// Lets pools that would mislead an autoscaler take its nodes all the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ignore_autoscalers: Option<bool>,
    /// Reports, but writes no node.
    #[serde(default)]
    pub paused: bool,
    /// How long a member that is not Ready still counts toward its pool's size.
    #[serde(default = "default_not_ready_grace")]
    pub not_ready_grace_seconds: u32,
    /// How long a cordoned member still counts toward its pool's size.
    #[serde(default)]
    pub cordon_grace_seconds: u32,
    /// Paces the moves that can hurt: out of a pool other than the default, or into a NoExecute taint. 0 is no limit.
    #[serde(default = "default_moves_per_minute")]
    pub max_moves_per_minute: u32,
    /// What deleting the group does to its labels and taints: Clean removes them, Orphan leaves them.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
    /// The key of a taint that new nodes register with. It is removed once the node is Ready, in the write that gives it its pools.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::label_key)]
    pub startup_taint: Option<String>,
    /// Namespaces whose DaemonSets may run on the group's exclusive pools; * for all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024), transform = schema::namespace_or_star)]
    pub daemon_set_namespaces: Vec<String>,
    /// The pools, highest priority first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub assignments: Vec<Assignment>,
    /// Gets every node that is left over, available or not. Its size fields are ignored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_assignment: Option<Assignment>,
}

impl GroupSpec {
    /// The node label that holds membership of this group, which is called `name`.
    pub fn key(&self, name: &str) -> String {
        self.existing_label.clone().unwrap_or_else(|| keys::assignment_key(name))
    }

    /// The pools by falling priority, the default last.
    pub fn all_assignments(&self) -> impl Iterator<Item = &Assignment> {
        self.assignments.iter().chain(&self.default_assignment)
    }
}

impl Default for GroupSpec {
    fn default() -> Self {
        Self {
            target_labels: Labels::new(),
            target_selector: None,
            existing_label: None,
            ignore_autoscalers: None,
            paused: false,
            not_ready_grace_seconds: default_not_ready_grace(),
            cordon_grace_seconds: 0,
            max_moves_per_minute: default_moves_per_minute(),
            deletion_policy: DeletionPolicy::default(),
            startup_taint: None,
            daemon_set_namespaces: Vec::new(),
            assignments: Vec::new(),
            default_assignment: None,
        }
    }
}

fn default_not_ready_grace() -> u32 {
    120
}

fn default_moves_per_minute() -> u32 {
    20
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Clean,
    Orphan,
}

/// One pool of nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    /// The value of the members' label and taint.
    #[schemars(transform = schema::assignment_name)]
    pub name: String,
    /// The pool takes only those of the group's nodes whose labels match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_selector: Option<LabelSelector>,
    /// LabelOnly, or LabelAndTaint to keep out pods that do not tolerate the pool.
    #[serde(default)]
    pub mode: Mode,
    /// The effect of the taint under LabelAndTaint. NoExecute evicts running pods, whatever their disruption budgets.
    #[serde(default)]
    pub taint_effect: TaintEffect,
    /// How many nodes the pool wants at least. An elastic pool is guaranteed these.
    #[serde(default)]
    pub num_desired: u32,
    /// The share of the group's nodes that the pool wants at least: rounded down, but one node or more when above 0.
    #[serde(default)]
    #[schemars(range(max = 100))]
    pub percent_desired: u32,
    /// Allocatable resources that the members must add up to, such as cpu or nvidia.com/gpu.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "schema::quantities")]
    pub capacity_desired: BTreeMap<String, Quantity>,
    /// The most nodes that the pool may have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_desired: Option<u32>,
    /// Lets the pool grow above its size, up to maxDesired, while pods wait for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub elastic: Option<Elastic>,
    /// When a member leaves. If left out: once no pod depends on its label, with a PreferNoSchedule taint until then. Idle: the same with NoSchedule. Now: at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release_nodes: Option<ReleaseNodes>,
    /// How long a leaving member waits for its pods at most. If left out, for ever.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release_timeout_seconds: Option<u32>,
    /// A node label over whose values the members are spread evenly.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::label_key)]
    pub spread_by: Option<String>,
    /// Which nodes the pool may take. Any: also those of lower pools. Free: only those with no pool or the default. Empty: free nodes that run only DaemonSet and mirror pods.
    #[serde(default)]
    pub take_nodes: TakeNodes,
    /// Open to all pods; Exclusive to those that a cluster rule sends or allows here; or Audit, which only records the pods that Exclusive would keep out.
    #[serde(default)]
    pub access: Access,
    /// PackLeft fills the pool from one side, so that the other empties.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scheduling_mode: Option<SchedulingMode>,
    /// Tunes PackLeft.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pack_left: Option<PackLeft>,
}

/// How a pool gives back the nodes that it took above its size.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Elastic {
    /// A node goes back once no pod has depended on it for this long. If left out, 300.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_seconds: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    LabelOnly,
    LabelAndTaint,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TaintEffect {
    #[default]
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TakeNodes {
    #[default]
    Any,
    Free,
    Empty,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SchedulingMode {
    PackLeft,
}

/// How PackLeft divides a pool into Use, Avoid and Deny nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[serde(default)]
pub struct PackLeft {
    /// A node whose CPU or memory is requested above this share counts as full.
    #[schemars(range(max = 100))]
    pub full_percent: u32,
    /// How many nodes are kept as Avoid, to take what the Use nodes cannot. Always one or more.
    pub num_avoid: u32,
    /// The same as a share of the members, rounded down. The larger number counts.
    #[schemars(range(max = 100))]
    pub percent_avoid: u32,
    /// Uses a taint key that the cluster autoscaler leaves out of its node templates.
    pub autoscaler_safe: bool,
}

impl Default for PackLeft {
    fn default() -> Self {
        Self { full_percent: 80, num_avoid: 1, percent_avoid: 0, autoscaler_safe: false }
    }
}
