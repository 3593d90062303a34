//! What a case expects of a pod, and where the pod falls short.

use std::collections::BTreeSet;
use std::fmt;

use serde::Deserialize;
use serde_json::{Map, Value};
use valet_api::Labels;
use valet_planner::admission::{Admitted, Refusal};
use valet_planner::catalog::Source;
use valet_planner::cluster::Node;
use valet_planner::k8s::{SchedulingSpec, Taint};
use valet_planner::scheduler::Fit;

pub(super) const NOTHING: &str = "the case expects nothing; give it rules, fits, doesNotFit, pod or refused";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Expectation {
    /// All the rules that apply, in any order. A group counts only if it is listed.
    rules: Option<BTreeSet<String>>,
    fits: Option<Vec<TestNode>>,
    does_not_fit: Option<Vec<TestNode>>,
    /// Fields that the admitted pod must have.
    pod: Option<Map<String, Value>>,
    refused: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TestNode {
    name: Option<String>,
    labels: Option<Labels>,
    taints: Option<Vec<TestTaint>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TestTaint {
    key: String,
    value: Option<String>,
    effect: Effect,
}

#[derive(Debug, Deserialize)]
enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

pub(super) struct Unmet {
    /// From `expect`.
    pub field: String,
    pub expected: String,
    pub got: String,
}

fn unmet(field: impl Into<String>, expected: impl Into<String>, got: impl Into<String>) -> Unmet {
    Unmet { field: field.into(), expected: expected.into(), got: got.into() }
}

impl Expectation {
    /// Why it could never fail, or never pass.
    pub fn problem(&self) -> Option<&'static str> {
        let has_nodes = [&self.fits, &self.does_not_fit].into_iter().flatten().any(|nodes| !nodes.is_empty());
        let is_of_a_pod =
            self.rules.is_some() || has_nodes || self.pod.iter().flat_map(Map::values).any(says_something);
        match (self.refused, is_of_a_pod) {
            (None, false) => Some(NOTHING),
            (Some(true), true) => Some("a refused pod has no rules and no nodes; keep only refused, or leave it out"),
            _ => None,
        }
    }

    pub fn unmet_by(&self, answer: &Result<Admitted, Refusal>) -> Vec<Unmet> {
        const ADMITTED: &str = "the pod is admitted";
        match (answer, self.refused == Some(true)) {
            (Err(Refusal::Unreadable { field, cause }), _) => {
                vec![unmet("", "a pod that can be read", format!("{field}: {cause}"))]
            }
            (Err(_), true) => Vec::new(),
            (Err(refusal), false) => vec![unmet("refused", ADMITTED, format!("it is refused: {refusal}"))],
            (Ok(_), true) => vec![unmet("refused", "the pod is refused", "it is admitted")],
            (Ok(admitted), false) => {
                let mut all = Vec::from_iter(self.unmet_rules(&admitted.applied));
                match SchedulingSpec::deserialize(&admitted.pod["spec"]) {
                    Ok(spec) => all.extend(self.unmet_nodes(Fit::new(&spec))),
                    Err(error) => all.push(unmet("", "a pod that can be read", error.to_string())),
                }
                for (name, wanted) in self.pod.iter().flatten() {
                    unmet_fields(name, wanted, &admitted.pod[name], &mut all);
                }
                all
            }
        }
    }

    fn unmet_rules(&self, applied: &[Source]) -> Option<Unmet> {
        let wanted = self.rules.as_ref()?;
        let counts = |source: &&Source| matches!(source, Source::Rule(_)) || wanted.contains(&source.to_string());
        let applied: BTreeSet<_> = applied.iter().filter(counts).map(Source::to_string).collect();
        let words = |names: &BTreeSet<String>| match names.len() {
            0 => "no rule applies".to_owned(),
            1 => format!("{} applies", join(names)),
            _ => format!("{} apply", join(names)),
        };
        (applied != *wanted).then(|| unmet("rules", words(wanted), words(&applied)))
    }

    fn unmet_nodes(&self, fit: Fit) -> Vec<Unmet> {
        let mut all = Vec::new();
        for (index, node) in self.fits.iter().flatten().enumerate() {
            let failures = fit.failures(&node.node());
            if !failures.is_empty() {
                let got = format!("it is kept off by {}", join(failures));
                all.push(unmet(format!("fits[{index}]"), format!("the pod fits {node}"), got));
            }
        }
        for (index, node) in self.does_not_fit.iter().flatten().enumerate().filter(|(_, it)| fit.fits(&it.node())) {
            all.push(unmet(format!("doesNotFit[{index}]"), format!("the pod does not fit {node}"), "it fits"));
        }
        all
    }
}

fn says_something(wanted: &Value) -> bool {
    wanted.as_object().is_none_or(|fields| fields.values().any(says_something))
}

/// A map needs the wanted fields, a list an entry like each wanted one, and null stands for a field that is absent.
fn unmet_fields(path: &str, wanted: &Value, found: &Value, all: &mut Vec<Unmet>) {
    match wanted {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, wanted)| unmet_fields(&format!("{path}.{name}"), wanted, &found[name], all));
        }
        _ if has(found, wanted) => {}
        _ => {
            let words = |value: &Value| if value.is_null() { "absent".to_owned() } else { value.to_string() };
            let verb = if wanted.as_array().is_some_and(|list| !list.is_empty()) { "has" } else { "is" };
            all.push(unmet(
                format!("pod.{path}"),
                format!("{path} {verb} {}", words(wanted)),
                format!("it is {}", words(found)),
            ));
        }
    }
}

fn has(found: &Value, wanted: &Value) -> bool {
    let entries = || found.as_array().into_iter().flatten();
    match wanted {
        Value::Object(fields) => fields.iter().all(|(name, wanted)| has(&found[name], wanted)),
        Value::Array(list) if list.is_empty() => entries().next().is_none(),
        Value::Array(list) => list.iter().all(|wanted| entries().any(|entry| has(entry, wanted))),
        _ => found == wanted,
    }
}

fn join(parts: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(parts.into_iter().map(|part| part.to_string())).join(", ")
}

impl TestNode {
    fn taints(&self) -> impl Iterator<Item = Taint> {
        self.taints.iter().flatten().map(|TestTaint { key, value, effect }| Taint {
            key: key.clone(),
            value: value.clone().unwrap_or_default(),
            effect: format!("{effect:?}"),
        })
    }

    fn node(&self) -> Node {
        Node::new(
            self.name.as_deref().unwrap_or_default(),
            self.labels.clone().unwrap_or_default(),
            self.taints().collect(),
        )
    }
}

impl fmt::Display for TestNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name.iter().map(|name| format!("the name {name}"));
        let labels = self.labels.iter().flatten().map(|(key, value)| format!("{key}={value}"));
        match join(name.chain(labels).chain(self.taints().map(|taint| format!("the taint {taint}")))) {
            nothing if nothing.is_empty() => f.write_str("a node with no label"),
            all => write!(f, "a node with {all}"),
        }
    }
}
