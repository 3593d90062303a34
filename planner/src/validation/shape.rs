//! Checks JSON against a CRD's schema: fields, types, choices and limits.
//!
//! Patterns and CEL rules are left to the checks on the typed spec, which can say what is wrong in words.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    JSONSchemaProps as Schema, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use serde_json::{Map, Value};

use super::findings::Findings;
use crate::text;

/// Reports all that breaks `schema`, and returns `spec` with those parts dropped or replaced, so that it decodes.
pub(super) fn conform(schema: &Schema, spec: &Value, found: &mut Findings) -> Value {
    read(schema, spec, "spec", found).unwrap_or_else(|| placeholder(schema))
}

fn read(schema: &Schema, value: &Value, at: &str, found: &mut Findings) -> Option<Value> {
    let kind = schema.type_.as_deref().unwrap_or("quantity");
    let read = match (kind, value) {
        ("object", Value::Object(fields)) => Ok(Value::Object(object(schema, fields, at, found))),
        ("array", Value::Array(entries)) => Ok(Value::Array(array(schema, entries, at, found))),
        ("string", Value::String(_)) if found.is_full() && schema.enum_.is_some() => choice_silently(schema, value),
        ("string", Value::String(text)) => choice(schema, text).map(|()| value.clone()),
        ("boolean", Value::Bool(_)) | ("quantity", Value::String(_)) => Ok(value.clone()),
        ("integer" | "quantity", Value::Number(number)) => integer(schema, number, kind),
        _ => Err(wrong_type(kind, value)),
    };
    read.map_err(|message| found.refuse(at, message)).ok()
}

fn object(schema: &Schema, fields: &Map<String, Value>, at: &str, found: &mut Findings) -> Map<String, Value> {
    limit(schema.max_properties, fields.len(), at, found);
    let mut kept = Map::new();
    for (name, value) in fields {
        let at = format!("{at}.{name}");
        let field = match (&schema.additional_properties, property(schema, name)) {
            (Some(JSONSchemaPropsOrBool::Schema(entry)), _) => entry,
            (_, Some(_)) if value.is_null() => continue,
            (_, Some(field)) => field,
            (_, None) if found.is_full() => continue,
            (_, None) => {
                found.refuse(at, unknown_field(schema, name));
                continue;
            }
        };
        kept.extend(read(field, value, &at, found).map(|value| (name.clone(), value)));
    }
    for (name, field) in required(schema) {
        if fields.get(name).is_none_or(Value::is_null) {
            found.refuse(format!("{at}.{name}"), "is required; add it");
        }
        kept.entry(name).or_insert_with(|| placeholder(field));
    }
    kept
}

fn array(schema: &Schema, entries: &[Value], at: &str, found: &mut Findings) -> Vec<Value> {
    limit(schema.max_items, entries.len(), at, found);
    if entries.is_empty() && schema.min_items.is_some_and(|least| least > 0) {
        found.refuse(at, "is empty; give at least one entry");
    }
    // A list that is far too long is refused already, and some later checks compare each entry with every other.
    let most = schema.max_items.map_or(usize::MAX, |most| 2 * most as usize);
    let Some(JSONSchemaPropsOrArray::Schema(schema)) = &schema.items else { return Vec::new() };
    // A bad entry keeps its place, so that later errors give the right index.
    let entry = |(i, entry): (usize, &Value)| match entry {
        Value::String(_) if schema.type_.as_deref() == Some("string") && schema.enum_.is_none() => entry.clone(),
        _ => read(schema, entry, &format!("{at}[{i}]"), found).unwrap_or_else(|| placeholder(schema)),
    };
    entries.iter().take(most).enumerate().map(entry).collect()
}

fn limit(most: Option<i64>, count: usize, at: &str, found: &mut Findings) {
    if let Some(most) = most.filter(|most| usize::try_from(*most).is_ok_and(|most| count > most)) {
        found.refuse(at, format!("has {count} entries; give at most {most}"));
    }
}

/// Spares the search for a similar word once no more errors are listed.
fn choice_silently(schema: &Schema, value: &Value) -> Result<Value, String> {
    schema
        .enum_
        .iter()
        .flatten()
        .find(|choice| choice.0 == *value)
        .map(|choice| choice.0.clone())
        .ok_or_else(String::new)
}

fn choice(schema: &Schema, given: &str) -> Result<(), String> {
    let Some(choices) = &schema.enum_ else { return Ok(()) };
    let choices = || choices.iter().filter_map(|choice| choice.0.as_str());
    if choices().any(|choice| choice == given) {
        return Ok(());
    }
    let named: Vec<_> = choices().filter(|choice| !choice.is_empty()).collect();
    let hint = text::closest(given, choices()).map(|like| format!("; did you mean {like}?")).unwrap_or_default();
    Err(format!("{} is not one of {}{hint}", text::quoted(given), named.join(", ")))
}

fn integer(schema: &Schema, number: &serde_json::Number, kind: &str) -> Result<Value, String> {
    // The API server takes 2.0 for 2.
    let whole = number.as_f64().filter(|n| n.fract() == 0.0 && n.abs() < 2f64.powi(53)).map(|n| n as i64);
    let Some(n) = number.as_i64().or(whole) else {
        return Err(match kind {
            "quantity" => format!("{number} is not a whole number; put it in quotes"),
            _ => format!("{number} is not a whole number that fits 64 bits"),
        });
    };
    match (schema.minimum, schema.maximum) {
        (Some(least), _) if (n as f64) < least => Err(format!("{n} is too small; use {least} or more")),
        (_, Some(most)) if (n as f64) > most => Err(format!("{n} is too large; use {most} or less")),
        _ => Ok(n.into()),
    }
}

fn wrong_type(kind: &str, value: &Value) -> String {
    let wanted = match (kind, value) {
        ("string", Value::Null) => return "has no value; write \"\" for an empty one".to_owned(),
        ("string", Value::Bool(_) | Value::Number(_)) => {
            return format!("must be text, but is read as {value}; put it in quotes");
        }
        ("object", _) => "a mapping",
        ("array", _) => "a list",
        ("string", _) => "text",
        ("boolean", _) => "true or false",
        ("integer", _) => "a whole number",
        _ => "a quantity, such as \"8\" or 64Gi",
    };
    let given = match value {
        Value::Null => "empty".to_owned(),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a mapping".to_owned(),
        Value::String(given) => format!("the text {}", text::quoted(given)),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    };
    format!("must be {wanted}, but is {given}")
}

fn unknown_field(schema: &Schema, name: &str) -> String {
    let known = || schema.properties.iter().flat_map(|fields| fields.keys()).map(String::as_str);
    match text::closest(name, known()) {
        Some(like) => format!("unknown field; did you mean {like}?"),
        None => format!("unknown field; the fields here are {}", known().collect::<Vec<_>>().join(", ")),
    }
}

fn property<'a>(schema: &'a Schema, name: &str) -> Option<&'a Schema> {
    schema.properties.as_ref()?.get(name)
}

fn required(schema: &Schema) -> impl Iterator<Item = (&String, &Schema)> {
    schema.required.iter().flatten().filter_map(|name| Some((name, property(schema, name)?)))
}

/// The least value that decodes as `schema`'s type.
fn placeholder(schema: &Schema) -> Value {
    match schema.type_.as_deref() {
        Some("object") => required(schema).map(|(name, field)| (name.clone(), placeholder(field))).collect(),
        Some("array") => Value::Array(Vec::new()),
        Some("integer") => 1.into(),
        _ => schema.enum_.iter().flatten().next().map_or("".into(), |choice| choice.0.clone()),
    }
}
