//! Pieces of schema that many fields share.
//!
//! Every string and list that a CEL rule can reach has a maximum size: without one, the API server
//! estimates the rule's cost from the largest possible request and refuses the CRD.

use schemars::Schema;
use serde_json::{Value, json};

const NAME: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const DNS_LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";

/// The string that a field's schema describes: itself, or the entries of its list.
fn constrain(schema: &mut Schema, max_length: u32, pattern: String) {
    let limits = [("maxLength", json!(max_length)), ("pattern", json!(pattern))];
    let Some(field) = schema.as_object_mut() else { return };
    let limits = limits.map(|(keyword, limit)| (keyword.to_owned(), limit));
    match field.get_mut("items").and_then(Value::as_object_mut) {
        Some(entry) => entry.extend(limits),
        None => field.extend(limits),
    }
}

fn key_pattern() -> String {
    format!(r"({DNS_LABEL}(\.{DNS_LABEL})*/)?{NAME}")
}

pub(super) fn label_key(schema: &mut Schema) {
    constrain(schema, 317, format!("^{}$", key_pattern()));
}

pub(super) fn label_key_or_empty(schema: &mut Schema) {
    constrain(schema, 317, format!("^({})?$", key_pattern()));
}

pub(super) fn label_value(schema: &mut Schema) {
    constrain(schema, 63, format!("^({NAME})?$"));
}

pub(super) fn assignment_name(schema: &mut Schema) {
    constrain(schema, 63, format!("^{NAME}$"));
}

pub(super) fn object_name(schema: &mut Schema) {
    constrain(schema, 253, format!(r"^{DNS_LABEL}(\.{DNS_LABEL})*$"));
}

pub(super) fn group_name(schema: &mut Schema) {
    constrain(schema, 63, format!(r"^{DNS_LABEL}(\.{DNS_LABEL})*$"));
}

pub(super) fn namespace(schema: &mut Schema) {
    constrain(schema, 63, format!("^{DNS_LABEL}$"));
}

pub(super) fn namespace_or_star(schema: &mut Schema) {
    constrain(schema, 63, format!(r"^(\*|{DNS_LABEL})$"));
}

pub(super) fn owner_kind(schema: &mut Schema) {
    constrain(schema, 63, "^[A-Z][A-Za-z0-9]*$".to_owned());
}

fn map_of(schema: &mut Schema, max_length: u32, pattern: String) {
    // `worker:` with no value is null. The API server would drop such an entry, and the selector
    // would pick everything; kept, it reaches the validator, which refuses it.
    let value = json!({"type": "string", "nullable": true, "maxLength": max_length, "pattern": pattern});
    schema.insert("additionalProperties".to_owned(), value);
    schema.insert("maxProperties".to_owned(), json!(64));
}

pub(super) fn labels(schema: &mut Schema) {
    map_of(schema, 63, format!("^({NAME})?$"));
}

pub(super) fn label_keys_by_key(schema: &mut Schema) {
    map_of(schema, 317, format!("^{}$", key_pattern()));
}

pub(super) fn annotations(schema: &mut Schema) {
    schema.insert("additionalProperties".to_owned(), json!({"type": "string", "nullable": true, "maxLength": 2048}));
    schema.insert("maxProperties".to_owned(), json!(64));
}

pub(super) fn quantities(_: &mut schemars::SchemaGenerator) -> Schema {
    schemars::json_schema!({
        "type": "object",
        "maxProperties": 64,
        "additionalProperties": {
            "x-kubernetes-int-or-string": true,
            "minimum": 0,
            "pattern": r"^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$",
        },
    })
}
