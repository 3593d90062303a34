//! Why a pod is refused.

use super::terms::{MAX_TERMS, MAX_VALUES};
use crate::catalog::{RuleId, Source};
use crate::k8s::Unreadable;

/// Why a pod is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{rule} needs the label {label} on the namespace {namespace}; label the namespace")]
    MissingNamespaceLabel { rule: RuleId, namespace: String, label: String },
    #[error("{rule} is enforced but invalid, so it refuses the pods that it selects; fix or delete it: {cause}")]
    InvalidEnforcedRule { rule: RuleId, cause: String },
    #[error(
        "{rule} forbids pools of nag/{group}, which does not exist or has an invalid existingLabel, so their nodes are not known; create or mend the group, or edit the rule"
    )]
    UnknownForbiddenGroup { rule: RuleId, group: String },
    #[error("{rule} is enforced and selects pods by their devices, but {cause}; create that first")]
    UnknownDevices { rule: RuleId, cause: String },
    #[error(
        "{first} and {second} are enforced at the same priority, and disagree on {field}; raise the priority of one, or narrow a selector"
    )]
    EnforcedRulesDisagree { first: RuleId, second: RuleId, field: String },
    #[error("{rule} refuses a pod that contradicts it (onConflict: Deny): {cause}")]
    Conflict { rule: RuleId, cause: String },
    #[error("{rule} enforces the nodeSelector {key}={value}, but the pod or its RuntimeClass has another value there")]
    RuntimeClass { rule: RuleId, key: String, value: String },
    #[error(
        "with {0}, the required node affinity would pass {MAX_TERMS} terms or {MAX_VALUES} values; use fewer alternatives"
    )]
    TooManyTerms(Source),
    #[error("the pod and its rules, up to {0}, are too large to merge in good time; use shorter lists")]
    TooMuchWork(RuleId),
    #[error("the pod and its rules are too large to review in good time; use fewer rules or shorter lists")]
    TooLarge,
    #[error("{rule} gives the pod the {kind} {name}, which does not exist; create it, or mend the rule")]
    MissingClass { rule: RuleId, kind: &'static str, name: String },
    #[error("{rule} enforces the RuntimeClass {name}, but the pod names {own}; leave out its runtimeClassName")]
    OtherRuntimeClass { rule: RuleId, name: String, own: String },
    #[error(
        "{rule} gives the pod the RuntimeClass {name}, whose nodeSelector has another value for {key} than the pod's"
    )]
    RuntimeClassSelector { rule: RuleId, name: String, key: String },
    #[error("the pod's {field} cannot be read: {cause}")]
    Unreadable { field: String, cause: String },
}

impl From<Unreadable> for Refusal {
    fn from(Unreadable { field, cause }: Unreadable) -> Self {
        Self::Unreadable { field: format!("spec.{field}"), cause }
    }
}
