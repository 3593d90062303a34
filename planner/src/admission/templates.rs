//! Where an object keeps its pod templates.

use serde_json::Value;
use valet_api::keys::API_GROUP;

/// Their objects hold patterns and tests that look like pods, and make none.
const GROUPS_WITHOUT_PODS: [&str; 2] = [API_GROUP, "kyverno.io"];

/// The place of a pod template in its object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TemplatePath {
    /// A JSON pointer, such as `/spec/jobs/0/template`.
    pub pointer: String,
    /// The same for people: `spec.jobs[0].template`.
    pub field: String,
}

impl TemplatePath {
    /// From a pointer that passes through no list.
    pub fn from_pointer(pointer: &str) -> Self {
        pointer.split('/').skip(1).fold(Self::default(), |path, name| path.with_field(name))
    }

    pub fn with_field(&self, name: &str) -> Self {
        let dot = if self.field.is_empty() { "" } else { "." };
        let escaped = name.replace('~', "~0").replace('/', "~1");
        Self { pointer: format!("{}/{escaped}", self.pointer), field: format!("{}{dot}{name}", self.field) }
    }

    fn with_index(&self, index: usize) -> Self {
        Self { pointer: format!("{}/{index}", self.pointer), field: format!("{}[{index}]", self.field) }
    }
}

/// The pod templates of an object of a custom kind, at any depth. Each is a mapping with a list at `spec.containers`.
pub fn custom_templates(api_version: &str, object: &Value) -> Vec<TemplatePath> {
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    let mut found = Vec::new();
    if group.contains('.') && !GROUPS_WITHOUT_PODS.contains(&group) {
        for (name, value) in object.as_object().into_iter().flatten().filter(|(name, _)| *name != "status") {
            search(value, &mut vec![Step::Field(name)], &mut found);
        }
    }
    found
}

enum Step<'a> {
    Field(&'a str),
    Index(usize),
}

fn search<'a>(value: &'a Value, steps: &mut Vec<Step<'a>>, found: &mut Vec<TemplatePath>) {
    if value["spec"]["containers"].is_array() {
        found.push(steps.iter().fold(TemplatePath::default(), |path, step| match step {
            Step::Field(name) => path.with_field(name),
            Step::Index(index) => path.with_index(*index),
        }));
        return;
    }
    let fields = value.as_object().into_iter().flatten().map(|(name, value)| (Step::Field(name), value));
    let entries = value.as_array().into_iter().flatten().enumerate().map(|(index, value)| (Step::Index(index), value));
    for (step, value) in fields.chain(entries) {
        steps.push(step);
        search(value, steps, found);
        steps.pop();
    }
}
