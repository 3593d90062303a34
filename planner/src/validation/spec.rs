//! Validates a whole `spec`.

use std::sync::LazyLock;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::JSONSchemaProps;
use serde::de::DeserializeOwned;
use serde_json::Value;
use valet_api::v1alpha1::{GroupSpec, PolicySpec, RuleSpec};

use super::findings::Findings;
use super::object_meta::stray_fields;
use super::rule::RuleKind;
use super::shape;
use crate::k8s::FieldNames;
use crate::{Problem, text};

static GROUP: LazyLock<JSONSchemaProps> = LazyLock::new(valet_api::group_schema);
static POLICY: LazyLock<JSONSchemaProps> = LazyLock::new(valet_api::policy_schema);
static RULE: LazyLock<JSONSchemaProps> = LazyLock::new(valet_api::rule_schema);

/// What the validator found.
#[derive(Clone, Debug)]
pub struct Report<T> {
    /// Why the object is refused. Empty where it is valid.
    pub errors: Vec<Problem>,
    /// What is allowed but may not be meant.
    pub warnings: Vec<Problem>,
    /// The spec, where it is valid.
    pub spec: Option<T>,
    /// What can be read of an invalid spec, so that enforcement need not fail open.
    pub(crate) remains: Option<T>,
}

impl<T> Report<T> {
    /// Adds the faults among the object's `other_fields`, those beside its `spec`.
    pub(crate) fn beside(mut self, other_fields: &FieldNames) -> Self {
        self.errors.extend(stray_fields(other_fields.iter()));
        if !self.errors.is_empty() {
            self.remains = self.remains.or(self.spec.take());
        }
        self
    }
}

/// Validates the `spec` of the NodeAssignmentGroup `name`.
pub fn group(name: &str, raw: &Value) -> Report<GroupSpec> {
    check(&GROUP, raw, |spec, found| super::group::check(name, spec, raw, found))
}

/// Validates the `spec` of a rule.
pub fn rule(kind: RuleKind, spec: &Value) -> Report<RuleSpec> {
    check(&RULE, spec, |spec, found| super::rule::check(kind, spec, found))
}

/// Validates the `spec` of a PodEvictionPolicy.
pub fn policy(spec: &Value) -> Report<PolicySpec> {
    check(&POLICY, spec, super::policy::check)
}

fn check<T: DeserializeOwned>(
    schema: &JSONSchemaProps,
    spec: &Value,
    meaning: impl FnOnce(&T, &mut Findings),
) -> Report<T> {
    let mut found = Findings::default();
    let readable = shape::conform(schema, spec, &mut found);
    found.close_shape();
    let spec = match serde_path_to_error::deserialize(readable) {
        Ok(spec) => Some(spec),
        Err(error) => {
            found.refuse(format!("spec.{}", error.path()), text::line(&error.inner().to_string(), 200));
            None
        }
    };
    if let Some(spec) = &spec {
        meaning(spec, &mut found);
    }
    let (spec, remains) = if found.errors.is_empty() { (spec, None) } else { (None, spec) };
    Report { errors: found.errors, warnings: found.warnings, spec, remains }
}
