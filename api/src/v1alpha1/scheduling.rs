//! What a rule injects.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::affinity::Affinity;
use super::schema;
use super::selector::{LabelSelector, Labels};
use super::split::Split;
use super::toleration::Toleration;

/// What the rule gives to a pod. A field that is empty counts as not set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
// The CRD lets an empty one pass to the validator, which can tell that its only field is misspelt.
pub struct Scheduling {
    /// How the rule's fields meet the pod's own. Merge adds to them, OverwriteAll replaces those that the rule sets, and IfUnset only fills gaps. An enforced rule always merges.
    #[serde(default)]
    pub merge_strategy: MergeStrategy,
    /// Labels that the node must have.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schemars(transform = schema::labels)]
    pub node_selector: Labels,
    /// Maps a node label to the label of the pod's namespace that holds its value. A pod whose namespace lacks that label is refused.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schemars(transform = schema::label_keys_by_key)]
    pub node_selector_from_namespace: Labels,
    /// Affinity, as in a pod. When merged, a node must match both the pod's required terms and the rule's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,
    /// Tolerations, as in a pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub tolerations: Vec<Toleration>,
    /// Spread constraints, as in a pod. Any constraint turns the scheduler's default spreading off.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["topologyKey", "whenUnsatisfiable"]))]
    pub topology_spread_constraints: Vec<SpreadConstraint>,
    /// The scheduler that places the pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub scheduler_name: Option<String>,
    /// Node labels to keep away from. Each becomes a NotIn in every required term, whatever the strategy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub node_anti_affinity: Vec<NodeAntiAffinity>,
    /// Pools of a NodeAssignmentGroup to go to or keep away from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub pools: Vec<PoolRef>,
    /// Divides each workload's pods among sets of nodes, whatever the strategy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<Split>,
    /// Spreads the pods of each workload and revision over the values of node labels, among the nodes that they can use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub spread_over: Vec<SpreadOver>,
    /// The pod's PriorityClass. If there is no such class, the pod is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::object_name)]
    pub priority_class_name: Option<String>,
    /// The RuntimeClass of a pod that names none. An enforced rule refuses a pod that names another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::object_name)]
    pub runtime_class_name: Option<String>,
    /// Annotations for the pod, such as karpenter.sh/do-not-disrupt. Its others stay, whatever the strategy.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schemars(transform = schema::annotations)]
    pub annotations: Labels,
}

/// A node label to spread a workload's pods over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SpreadOver {
    /// The node label whose values are the domains.
    #[schemars(transform = schema::label_key)]
    pub topology_key: String,
    /// The largest allowed difference in the number of pods between two domains. Left out, 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_skew: Option<i32>,
    /// DoNotSchedule or ScheduleAnyway. Left out, ScheduleAnyway.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when_unsatisfiable: Option<WhenUnsatisfiable>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MergeStrategy {
    #[default]
    Merge,
    OverwriteAll,
    IfUnset,
}

/// Spreads matching pods over the values of a node label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.minDomains) || self.whenUnsatisfiable == 'DoNotSchedule'",
    "message": "minDomains needs whenUnsatisfiable: DoNotSchedule",
    "fieldPath": ".minDomains",
}, {
    "rule": "has(self.labelSelector) || !has(self.matchLabelKeys) || size(self.matchLabelKeys) == 0",
    "message": "matchLabelKeys needs a labelSelector; {} selects every pod",
    "fieldPath": ".labelSelector",
}]))]
pub struct SpreadConstraint {
    /// The largest allowed difference in the number of pods between two domains.
    #[schemars(range(min = 1))]
    pub max_skew: i32,
    /// The node label whose values are the domains.
    #[schemars(transform = schema::label_key)]
    pub topology_key: String,
    /// DoNotSchedule or ScheduleAnyway.
    pub when_unsatisfiable: WhenUnsatisfiable,
    /// The pods that are counted. Left out, it selects none; empty, all in the namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<LabelSelector>,
    /// With fewer domains than this, the emptiest counts as having no pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub min_domains: Option<i32>,
    /// Whether nodes that the pod's affinity rules out are left out of the count: Honor (the default) or Ignore.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_affinity_policy: Option<InclusionPolicy>,
    /// Whether nodes with taints that the pod does not tolerate are left out of the count: Honor or Ignore (the default).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_taints_policy: Option<InclusionPolicy>,
    /// Labels whose values the counted pods must share with this pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    #[schemars(transform = schema::label_key, extend("x-kubernetes-list-type" = "set"))]
    pub match_label_keys: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WhenUnsatisfiable {
    DoNotSchedule,
    ScheduleAnyway,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum InclusionPolicy {
    Honor,
    Ignore,
}

/// Values of a node label that the pod must not run on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeAntiAffinity {
    /// The label's key. Nodes without it stay allowed.
    #[schemars(transform = schema::label_key)]
    pub key: String,
    /// The forbidden values.
    #[schemars(length(min = 1, max = 1024), transform = schema::label_value)]
    pub values: Vec<String>,
}

/// Some pools of one group, and how the pod stands to them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.assignmentFromNamespaceLabel) || !has(self.assignments) || size(self.assignments) == 0",
    "message": "set assignments or assignmentFromNamespaceLabel, not both",
    "fieldPath": ".assignments",
}]))]
pub struct PoolRef {
    /// The name of the NodeAssignmentGroup.
    #[schemars(transform = schema::group_name)]
    pub group: String,
    /// Its pools. With none named, any member of the group is meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024), transform = schema::assignment_name)]
    pub assignments: Vec<String>,
    /// The label of the pod's namespace that names the pool. A pod whose namespace lacks it is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::label_key)]
    pub assignment_from_namespace_label: Option<String>,
    /// Require, Prefer and Allow tolerate the pool's taint, and demand, favour or merely permit its nodes. Avoid and Forbid disfavour or rule out its nodes.
    #[serde(default)]
    pub placement: Placement,
    /// For Prefer and Avoid: from 1 to 100. Left out, 100.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100))]
    pub weight: Option<i32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Placement {
    #[default]
    Require,
    Prefer,
    Allow,
    Avoid,
    Forbid,
}
