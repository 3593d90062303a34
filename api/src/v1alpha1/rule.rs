//! PodAssignmentRule and ClusterPodAssignmentRule.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::scheduling::Scheduling;
use super::schema;
use super::selector::{LabelSelector, Labels};
use super::status::RuleStatus;

/// Which pods the rule selects, and what it gives them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "assignments.kube-valet.io",
    version = "v1alpha1",
    kind = "PodAssignmentRule",
    namespaced,
    shortname = "par",
    shortname = "pars",
    category = "valet",
    status = "RuleStatus",
    derive = "PartialEq",
    doc = "Sends the new pods of its namespace to the right nodes.",
    printcolumn(name = "Priority", type_ = "integer", json_path = ".spec.priority"),
    printcolumn(name = "Strategy", type_ = "string", json_path = ".spec.scheduling.mergeStrategy"),
    printcolumn(name = "Action", type_ = "string", json_path = ".spec.action"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(transparent)]
pub struct PodAssignmentRuleSpec(pub RuleSpec);

/// Which pods the rule selects, and what it gives them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "assignments.kube-valet.io",
    version = "v1alpha1",
    kind = "ClusterPodAssignmentRule",
    shortname = "cpar",
    shortname = "cpars",
    category = "valet",
    status = "RuleStatus",
    derive = "PartialEq",
    doc = "Sends new pods in any namespace to the right nodes.",
    printcolumn(name = "Priority", type_ = "integer", json_path = ".spec.priority"),
    printcolumn(name = "Strategy", type_ = "string", json_path = ".spec.scheduling.mergeStrategy"),
    printcolumn(name = "Action", type_ = "string", json_path = ".spec.action"),
    printcolumn(name = "Enforced", type_ = "boolean", json_path = ".spec.enforced"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(transparent)]
pub struct ClusterPodAssignmentRuleSpec(pub RuleSpec);

impl From<RuleSpec> for PodAssignmentRuleSpec {
    fn from(spec: RuleSpec) -> Self {
        Self(spec)
    }
}

impl From<RuleSpec> for ClusterPodAssignmentRuleSpec {
    fn from(spec: RuleSpec) -> Self {
        Self(spec)
    }
}

/// Which pods the rule selects, and what it gives them. All selectors that are given must hold; with none, every pod in scope is selected.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.targetOwnerKinds) || !self.targetOwnerKinds.exists(k, k in ['Deployment', 'CronJob'])",
    "message": "a Deployment's pods are owned by a ReplicaSet and a CronJob's by a Job; name those",
    "fieldPath": ".targetOwnerKinds",
}, {
    "rule": "!has(self.excludeOwnerKinds) || !self.excludeOwnerKinds.exists(k, k in ['Deployment', 'CronJob'])",
    "message": "a Deployment's pods are owned by a ReplicaSet and a CronJob's by a Job; name those",
    "fieldPath": ".excludeOwnerKinds",
}, {
    "rule": "!self.enforced || !has(self.excludeOwnerKinds) || self.excludeOwnerKinds.all(k, k == 'DaemonSet')",
    "message": "an enforced rule can exclude only DaemonSet, since any other owner can be forged",
    "fieldPath": ".excludeOwnerKinds",
}]))]
pub struct RuleSpec {
    /// Labels that the pod must have, with these values.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schemars(transform = schema::labels)]
    pub target_labels: Labels,
    /// A selector that the pod's labels must match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_selector: Option<LabelSelector>,
    /// Kinds that the pod's controlling owner may have, such as ReplicaSet or Job; None for a bare pod. An ordinary rule applies to a DaemonSet's pods only if DaemonSet is listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    #[schemars(transform = schema::owner_kind)]
    pub target_owner_kinds: Vec<String>,
    /// Kinds that the pod's controlling owner must not have. In an enforced rule, only DaemonSet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    #[schemars(transform = schema::owner_kind)]
    pub exclude_owner_kinds: Vec<String>,
    /// Resources, of which some container must ask for more than zero. A final * is a wildcard, as in nvidia.com/*.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    #[schemars(inner(length(min = 1, max = 317), pattern(r"^[-A-Za-z0-9_./]*\*?$")))]
    pub target_resources: Vec<String>,
    /// DeviceClasses, of which some claim of the pod must ask for one. With targetResources, either will do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), transform = schema::object_name)]
    pub target_device_classes: Vec<String>,
    /// ServiceAccounts, of which the pod must run as one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), transform = schema::object_name)]
    pub target_service_accounts: Vec<String>,
    /// Images, of which some container must have one, as the pod spells it. A * stands for any text, slashes too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    #[schemars(inner(length(min = 1, max = 512), pattern(r"^[-A-Za-z0-9_./:@*]+$")))]
    pub target_images: Vec<String>,
    /// A selector that the labels of the pod's namespace must match. Cluster rules only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// Applies after ordinary rules, always merges, and cannot be opted out of. Cluster rules only.
    #[serde(default)]
    pub enforced: bool,
    /// Among cluster rules, a namespace's rules or enforced rules, the higher wins.
    #[serde(default)]
    pub priority: i32,
    /// Apply, or Audit to record the match in an annotation and change no scheduling field.
    #[serde(default)]
    pub action: Action,
    /// For a pod that contradicts the rule: Warn admits it with a warning, Deny refuses it.
    #[serde(default)]
    pub on_conflict: OnConflict,
    /// What the rule gives to a pod. A field that is empty counts as not set.
    pub scheduling: Scheduling,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Action {
    #[default]
    Apply,
    Audit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnConflict {
    #[default]
    Warn,
    Deny,
}
