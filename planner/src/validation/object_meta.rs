//! The faults in a manifest's type and metadata. In a cluster the API server finds these, except for [`stray_fields`].

use serde_json::Value;
use valet_api::keys;

use super::findings::MAX_FINDINGS;
use crate::k8s::names;
use crate::{Problem, text};

pub const POLICY_KIND: &str = "PodEvictionPolicy";
/// It is only ever in files, and `valetctl test` checks it.
pub const TEST_KIND: &str = "PlacementTest";
const KINDS: [&str; 4] = ["NodeAssignmentGroup", "PodAssignmentRule", "ClusterPodAssignmentRule", POLICY_KIND];
const FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
const METADATA: [&str; 15] = [
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// What is wrong with a manifest's type and metadata. `None` if it is not meant to be one of valet's kinds.
pub fn type_and_metadata(api_version: &str, kind: &str, object: &Value) -> Option<Vec<Problem>> {
    let known_kind = KINDS.contains(&kind);
    if kind == TEST_KIND || !known_kind && !api_version.contains("kube-valet") {
        return None;
    }
    let mut problems = Vec::new();
    let mut refuse = |field: String, message: String| problems.push(Problem { field, message });
    if api_version != keys::API_VERSION {
        refuse("apiVersion".into(), format!("must be {}", keys::API_VERSION));
    }
    if !known_kind {
        refuse("kind".into(), format!("{} is not one of valet's kinds; {}", text::quoted(kind), remedy(kind, &KINDS)));
    }
    let metadata = &object["metadata"];
    for (prefix, fields, known) in [("", object, &FIELDS[..]), ("metadata.", metadata, &METADATA[..])] {
        for (name, _) in fields.as_object().into_iter().flatten().filter(|(name, _)| !known.contains(&name.as_str())) {
            refuse(format!("{prefix}{name}"), format!("unknown field; {}", remedy(name, known)));
        }
    }
    const SYNTAX: &str = "with a letter or digit at each end";
    match &metadata["name"] {
        Value::Null if metadata["generateName"].is_string() => {}
        Value::Null => refuse("metadata.name".into(), "is required; add it".into()),
        Value::String(name) if names::is_subdomain(name) => {}
        Value::String(name) => refuse(
            "metadata.name".into(),
            format!("{} is not a name; use lower-case letters, digits, '-' or '.', {SYNTAX}", text::quoted(name)),
        ),
        other => refuse("metadata.name".into(), not_text(other)),
    }
    match &metadata["namespace"] {
        Value::String(name) if !name.is_empty() && !names::is_namespace(name) => refuse(
            "metadata.namespace".into(),
            format!("{} is not a namespace; use lower-case letters, digits or '-', {SYNTAX}", text::quoted(name)),
        ),
        Value::Null | Value::String(_) => {}
        other => refuse("metadata.namespace".into(), not_text(other)),
    }
    for map in ["labels", "annotations"] {
        for (key, value) in metadata[map].as_object().into_iter().flatten() {
            if !value.is_string() && !value.is_null() {
                refuse(format!("metadata.{map}.{key}"), not_text(value));
            }
        }
    }
    Some(problems)
}

/// The fields beside `spec` that no object has. A selector ends up there when it loses its indentation.
pub fn stray_fields<'a>(fields: impl Iterator<Item = &'a str>) -> Vec<Problem> {
    let strays = fields.filter(|name| !FIELDS.contains(name)).take(MAX_FINDINGS);
    let message = "unknown field; indent it under spec, or remove it";
    strays.map(|name| Problem { field: text::line(name, 80), message: message.to_owned() }).collect()
}

fn not_text(value: &Value) -> String {
    format!("must be text, but is read as {}; put it in quotes", text::line(&value.to_string(), 80))
}

fn remedy(word: &str, known: &[&str]) -> String {
    match text::closest(word, known.iter().copied()) {
        Some(like) => format!("did you mean {like}?"),
        None => format!("use one of {}", known.join(", ")),
    }
}
