//! What rules do to pods, with no cluster.

mod classes;
mod conflicts;
mod limits;
mod pools;
mod properties;
mod selection;
mod special;
mod splits;
mod spread_over;
mod strategies;
mod words;

use std::sync::Arc;

use serde_json::{Value, json};
use valet_planner::admission::{self, Admission, Evaluation, Refusal};
use valet_planner::catalog::{Catalog, Group, Request, Rule, RuleId};
use valet_planner::k8s::{PREFERRED, REQUIRED};
use valet_planner::{Labels, Problem};

#[derive(Clone)]
struct World {
    catalog: Catalog,
    namespace_labels: Labels,
    username: String,
}

fn world() -> World {
    World { catalog: Catalog::default(), namespace_labels: Labels::new(), username: "dev".into() }
}

/// A world with one cluster rule that selects every pod.
fn injecting(scheduling: Value) -> World {
    world().cpar("rule", json!({"scheduling": scheduling}))
}

impl World {
    /// Returns what is wrong with the rule.
    fn set_rule(&mut self, id: RuleId, spec: &Value) -> Vec<Problem> {
        let rule = Arc::new(Rule::compile(id, spec));
        self.catalog.insert_rule(rule.clone());
        rule.errors().to_vec()
    }

    fn set_group(&mut self, name: &str, spec: &Value) -> Vec<Problem> {
        let group = Arc::new(Group::compile(name, spec));
        self.catalog.insert_group(group.clone());
        group.errors.clone()
    }

    fn cpar(mut self, name: &str, spec: Value) -> Self {
        assert_eq!(self.set_rule(RuleId::new(None, name), &spec), [], "{spec}");
        self
    }

    fn par(mut self, name: &str, spec: Value) -> Self {
        assert_eq!(self.set_rule(RuleId::new(Some("shop"), name), &spec), [], "{spec}");
        self
    }

    fn nag(mut self, name: &str, spec: Value) -> Self {
        assert_eq!(self.set_group(name, &spec), [], "{spec}");
        self
    }

    fn namespace_label(mut self, key: &str, value: &str) -> Self {
        self.namespace_labels.insert(key.into(), value.into());
        self
    }

    fn created_by(mut self, username: &str) -> Self {
        self.username = username.into();
        self
    }

    fn request(&self) -> Request<'_> {
        Request { namespace: "shop", namespace_labels: &self.namespace_labels, username: &self.username }
    }

    fn review(&self, pod: &Value) -> Result<Admission, Refusal> {
        admission::admit(&self.catalog, &serde_json::from_str(&pod.to_string()).unwrap(), &self.request())
    }

    fn evaluate(&self, pod: &Value) -> Vec<Evaluation> {
        admission::evaluate(&self.catalog, &serde_json::from_str(&pod.to_string()).unwrap(), &self.request())
    }

    /// The pod as it is admitted.
    fn admit(&self, pod: &Value) -> Value {
        patched(pod, &self.review(pod).unwrap())
    }

    fn refusal(&self, pod: &Value) -> String {
        self.review(pod).unwrap_err().to_string()
    }

    /// The value of the rules annotation.
    fn applied(&self, pod: &Value) -> String {
        annotation(&self.admit(pod), "rules").to_owned()
    }

    /// The value of the placement annotation.
    fn placement(&self, pod: &Value) -> String {
        annotation(&self.admit(pod), "placement").to_owned()
    }
}

fn patched(pod: &Value, admission: &Admission) -> Value {
    let mut pod = pod.clone();
    if let Some(patch) = &admission.patch {
        json_patch::patch(&mut pod, &serde_json::from_str::<json_patch::Patch>(patch).unwrap()).unwrap();
    }
    pod
}

fn annotation<'a>(pod: &'a Value, name: &str) -> &'a str {
    pod["metadata"]["annotations"][format!("kube-valet.io/{name}")].as_str().unwrap_or_default()
}

fn pod(spec: Value) -> Value {
    json!({"metadata": {"labels": {"app": "web"}}, "spec": spec})
}

fn bare_pod() -> Value {
    pod(json!({}))
}

fn owned_by(kind: &str, mut pod: Value) -> Value {
    pod["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": kind, "name": "web", "controller": true}]);
    pod
}

/// `{"affinity": ...}` with these required terms, each written like `zone In a,b; disk Exists`.
fn requiring(terms: &[&str]) -> Value {
    let terms: Vec<_> = terms.iter().map(|text| term(text)).collect();
    json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}})
}

fn term(text: &str) -> Value {
    let mut term = json!({});
    for requirement in text.split("; ").filter(|requirement| !requirement.is_empty()) {
        let words: Vec<_> = requirement.split(' ').collect();
        let mut entry = json!({"key": words[0], "operator": words[1]});
        if let Some(values) = words.get(2) {
            entry["values"] = values.split(',').collect();
        }
        let list = if words[0] == "metadata.name" { "matchFields" } else { "matchExpressions" };
        term.as_object_mut().unwrap().entry(list).or_insert(json!([])).as_array_mut().unwrap().push(entry);
    }
    term
}

fn merged(mut first: Value, second: Value) -> Value {
    json_patch::merge(&mut first, &second);
    first
}
