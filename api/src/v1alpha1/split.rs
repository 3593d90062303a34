//! A rule's split, and what the rule's status says of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;
use super::selector::Labels;
use super::toleration::Toleration;

/// Divides the pods of each controlling owner among sets of nodes. Every min is filled first, and each further pod goes to the subset that is furthest below its share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Split {
    /// The sets of nodes. No pod runs outside them, and ties go to the earlier one.
    #[schemars(length(min = 1, max = 16))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub subsets: Vec<Subset>,
    /// A pod that is unschedulable for this long is replaced in another subset. Left out, it waits for its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback_seconds: Option<u32>,
    /// How long a workload shuns a subset that it has fallen back from. Left out, 600.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub retry_seconds: Option<u32>,
    /// Whether a pod's annotation kube-valet.io/weights may change the weights, as in "on-demand=50,spot=50".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tunable: Option<bool>,
}

/// A set of nodes, and how many of a workload's pods it gets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.nodeSelector) && size(self.nodeSelector) > 0) != has(self.pool)",
    "message": "set either nodeSelector or pool",
}, {
    "rule": "!has(self.min) || !has(self.max) || self.min <= self.max",
    "message": "must not be above max",
    "fieldPath": ".min",
}]))]
pub struct Subset {
    /// The value of its pods' label kube-valet.io/subset.
    #[schemars(transform = schema::assignment_name)]
    pub name: String,
    /// Labels that its nodes have.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schemars(transform = schema::labels)]
    pub node_selector: Labels,
    /// Or the pools that its nodes are in. Their taints are tolerated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<SubsetPool>,
    /// Tolerations for its nodes. Every pod of the split gets them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub tolerations: Vec<Toleration>,
    /// Its share, against the sum of the weights. With 0 or left out, it gets only its min and what the others cannot take.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<u32>,
    /// How many pods it gets before the weights count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min: Option<u32>,
    /// The most pods that it gets. With every subset at its max, a pod may go to any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max: Option<u32>,
}

/// Some pools of one group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SubsetPool {
    /// The name of the NodeAssignmentGroup.
    #[schemars(transform = schema::group_name)]
    pub group: String,
    /// Its pools. With none named, any member of the group is meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024), transform = schema::assignment_name)]
    pub assignments: Vec<String>,
}

/// A subset that a workload's pods have waited for in vain.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ShunnedSubset {
    /// The workload's namespace.
    pub namespace: String,
    /// Its Deployment or other controller, as kind/name.
    pub workload: String,
    /// The subset's name.
    pub subset: String,
    /// When it last failed, in RFC 3339. A pod that is bound there later ends the entry.
    #[schemars(extend("format" = "date-time"))]
    pub since: String,
    /// From when one pod may be tried there, in RFC 3339.
    #[schemars(extend("format" = "date-time"))]
    pub until: String,
}

/// A workload that has pods in another subset than the split gives them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OffSplitWorkload {
    /// The workload's namespace.
    pub namespace: String,
    /// Its Deployment or other controller, as kind/name.
    pub workload: String,
    /// How many pods are in a subset that has too many.
    pub pods: u32,
    /// For each subset, the pods that it has and should have, as in "on-demand 10/3, spot 0/7".
    pub subsets: String,
    /// Why some of those pods stay: a spread constraint wins over the split.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// A workload that the rule selects, and that another rule splits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OverriddenWorkload {
    /// The workload's namespace.
    pub namespace: String,
    /// Its Deployment or other controller, as kind/name.
    pub workload: String,
    /// The rule whose split counts.
    pub by: String,
    /// What this rule's split has and that one lacks, such as its fallback or a min.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drops: Vec<String>,
}
