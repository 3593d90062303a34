//! A rule's affinity: the fields of a pod's, with limits.
//!
//! Empty lists and maps are left out when written, as the API server leaves them out of a pod, so
//! that a term equals itself after a trip through the server.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;
use super::selector::LabelSelector;

/// Affinity, as in a pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Affinity {
    /// The nodes that the pod must or should run on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_affinity: Option<NodeAffinity>,
    /// The pods that it must or should run near.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_affinity: Option<PodAffinity>,
    /// The pods that it must or should keep away from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_anti_affinity: Option<PodAffinity>,
}

/// Affinity to nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeAffinity {
    /// What a node must match.
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub required: Option<NodeSelector>,
    /// What a node should match.
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub preferred: Vec<PreferredNodeTerm>,
}

/// Selects the nodes that match any of its terms.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeSelector {
    /// Alternatives: one matching term is enough.
    #[schemars(length(min = 1, max = 64))]
    pub node_selector_terms: Vec<NodeSelectorTerm>,
}

/// Requirements that a node must all meet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.matchExpressions) && size(self.matchExpressions) > 0) || (has(self.matchFields) && size(self.matchFields) > 0)",
    "message": "an empty term matches no node; give it matchExpressions or remove it",
}]))]
pub struct NodeSelectorTerm {
    /// Requirements on the node's labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub match_expressions: Vec<NodeRequirement>,
    /// Requirements on the node's name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub match_fields: Vec<FieldRequirement>,
}

/// A requirement on one label of a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)",
    "message": "In, NotIn, Gt and Lt need values; Exists and DoesNotExist take none",
    "fieldPath": ".values",
}, {
    "rule": "!(self.operator in ['Gt', 'Lt']) || !has(self.values) || (size(self.values) == 1 && int(self.values[0]) >= 0)",
    "message": "Gt and Lt take exactly one value, a whole number",
    "fieldPath": ".values",
}]))]
pub struct NodeRequirement {
    /// The label's key.
    #[schemars(transform = schema::label_key)]
    pub key: String,
    /// In, NotIn, Exists, DoesNotExist, Gt or Lt. NotIn also holds where the label is absent.
    pub operator: NodeOperator,
    /// The values for In and NotIn, or one whole number for Gt and Lt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024), transform = schema::label_value)]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum NodeOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

/// A requirement on a node's name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FieldRequirement {
    /// Only metadata.name.
    #[schemars(extend("enum" = ["metadata.name"]))]
    pub key: String,
    /// In or NotIn.
    pub operator: FieldOperator,
    /// Exactly one node name.
    #[schemars(length(min = 1, max = 1), transform = schema::object_name)]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FieldOperator {
    In,
    NotIn,
}

/// A term that adds to the score of the nodes that match it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreferredNodeTerm {
    /// How much it adds, from 1 to 100.
    #[schemars(range(min = 1, max = 100))]
    pub weight: i32,
    /// What a node should match.
    pub preference: NodeSelectorTerm,
}

/// Affinity or anti-affinity to other pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodAffinity {
    /// Terms that must all hold.
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub required: Vec<PodAffinityTerm>,
    /// Terms that should hold.
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub preferred: Vec<PreferredPodTerm>,
}

/// A set of pods, and what counts as near them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.labelSelector) || ((!has(self.matchLabelKeys) || size(self.matchLabelKeys) == 0) && (!has(self.mismatchLabelKeys) || size(self.mismatchLabelKeys) == 0))",
    "message": "matchLabelKeys and mismatchLabelKeys need a labelSelector; {} selects every pod",
    "fieldPath": ".labelSelector",
}]))]
pub struct PodAffinityTerm {
    /// The pods meant. Left out, it selects none; empty, all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<LabelSelector>,
    /// Their namespaces. With neither this nor namespaceSelector, the pod's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    #[schemars(transform = schema::namespace)]
    pub namespaces: Vec<String>,
    /// Further namespaces, by label.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// Nodes with the same value of this label are near each other.
    #[schemars(transform = schema::label_key)]
    pub topology_key: String,
    /// Labels whose values the other pods must share with this pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    #[schemars(transform = schema::label_key, extend("x-kubernetes-list-type" = "set"))]
    pub match_label_keys: Vec<String>,
    /// Labels whose values the other pods must not share with this pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    #[schemars(transform = schema::label_key, extend("x-kubernetes-list-type" = "set"))]
    pub mismatch_label_keys: Vec<String>,
}

/// A term that changes the score of the nodes near some pods.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreferredPodTerm {
    /// By how much, from 1 to 100.
    #[schemars(range(min = 1, max = 100))]
    pub weight: i32,
    /// The pods meant.
    pub pod_affinity_term: PodAffinityTerm,
}
