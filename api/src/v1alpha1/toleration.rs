//! A toleration in a rule.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;

/// Lets the pod onto nodes with a matching taint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.key) && size(self.key) > 0 || has(self.operator) && self.operator == 'Exists'",
    "message": "a toleration with no key needs the operator Exists",
    "fieldPath": ".operator",
}, {
    "rule": "!has(self.operator) || self.operator != 'Exists' || !has(self.value) || size(self.value) == 0",
    "message": "Exists takes no value; remove it or use Equal",
    "fieldPath": ".value",
}, {
    "rule": "!has(self.tolerationSeconds) || has(self.effect) && self.effect == 'NoExecute'",
    "message": "tolerationSeconds needs the effect NoExecute",
    "fieldPath": ".effect",
}]))]
pub struct Toleration {
    /// The taint's key. Empty, with Exists, it matches every taint.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(transform = schema::label_key_or_empty)]
    pub key: String,
    /// Equal (the default) or Exists.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(extend("enum" = ["Equal", "Exists", ""]))]
    pub operator: String,
    /// The taint's value, for Equal.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(transform = schema::label_value)]
    pub value: String,
    /// The taint's effect. Empty, it matches all three.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(extend("enum" = ["NoSchedule", "PreferNoSchedule", "NoExecute", ""]))]
    pub effect: String,
    /// For NoExecute: how long the pod may stay once the taint is there. Left out, for ever.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub toleration_seconds: Option<i64>,
}
