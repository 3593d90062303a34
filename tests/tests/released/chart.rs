//! The chart's values.

use serde_json::Value;
use valet_tests::{helm_template, repository, yaml, yaml_documents};

use crate::facts::Facts;

fn chart_file(name: &str) -> Value {
    yaml(&std::fs::read_to_string(repository().join("charts/valet").join(name)).unwrap())
}

#[test]
fn every_released_value_keeps_its_type_and_default() {
    let (schema, mut facts) = (chart_file("values.schema.json"), Facts::default());
    describe(&schema, &schema, ".Values", &chart_file("values.yaml"), &mut facts);
    facts.check("chart.txt");
}

fn describe(root: &Value, schema: &Value, path: &str, default: &Value, facts: &mut Facts) {
    let schema = schema["$ref"].as_str().map_or(schema, |to| root.pointer(to.trim_start_matches('#')).unwrap());
    let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    types.iter().filter_map(Value::as_str).for_each(|name| facts.add(path, name));
    schema["enum"].as_array().into_iter().flatten().for_each(|value| facts.add(path, format!("accepts {value}")));

    match schema["properties"].as_object() {
        Some(fields) => {
            for (name, field) in fields {
                describe(root, field, &format!("{path}.{name}"), &default[name], facts);
            }
        }
        // A list or a map of the user's own keys is one value, so a new entry is a change of its default.
        None if default.is_null() => facts.add(path, "no default"),
        None => facts.add(path, format!("default {default}")),
    }
    for (keyword, step) in [("items", "[]"), ("additionalProperties", ".*")] {
        if schema[keyword].is_object() {
            describe(root, &schema[keyword], &format!("{path}{step}"), &Value::Null, facts);
        }
    }
}

#[test]
fn values_that_a_release_accepted_are_accepted_and_used() {
    for values in yaml_documents(include_str!("data/values.yaml")) {
        let rendered = helm_template("helm", &values).success();
        let given = values.to_string();
        for marker in given.split('"').filter(|text| text.starts_with("given-")) {
            assert!(rendered.contains(marker), "the chart ignores the value that is set to {marker}");
        }
    }
}
