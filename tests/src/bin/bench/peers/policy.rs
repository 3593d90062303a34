//! The rules as MutatingAdmissionPolicies.

use serde_json::{Value, json};
use valet_tests::{Cluster, merge};

use super::TERMS;
use crate::cases::objects::{INSTANCE_TYPE, team};

const VERSION: &str = "admissionregistration.k8s.io/v1beta1";
pub const API_SERVER_ARGS: [&str; 2] =
    ["--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true"];

/// Each selects by `objectSelector`, so that those which do not match run no CEL.
pub fn one_for_each(cluster: &Cluster, namespace: &str, rules: usize) {
    let stored = cluster.request("GET", &format!("/apis/{VERSION}/mutatingadmissionpolicies"), &Value::Null);
    let stored = stored.expect("Kubernetes 1.34 or later").object["items"].as_array().map_or(0, Vec::len);
    let pairs = Vec::from_iter((stored..rules).map(team).map(|(team, forbidden)| {
        let selector = json!({"matchConstraints": {"objectSelector": {"matchLabels": {"team": team}}}});
        [policy(&team, namespace, &format!("'{forbidden}'"), selector), binding(&team, &Value::Null)]
    }));
    // The last pair goes in alone: once it works, all do.
    if let Some((last, others)) = pairs.split_last() {
        cluster.create_all(others.concat());
        cluster.create_all(last.clone());
    }
}

pub fn skipping(cluster: &Cluster, namespace: &str, selector: Value) {
    cluster.apply(policy("skipping", namespace, "'any'", json!({"matchConstraints": {"objectSelector": selector}})));
    cluster.apply(binding("skipping", &Value::Null));
}

/// The map is a custom resource, which CEL reads in place. A ConfigMap would be converted for each pod.
pub fn with_map(cluster: &Cluster, namespace: &str, rules: usize) {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    cluster.apply(json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "tables.bench.test"},
        "spec": {
            "group": "bench.test", "scope": "Cluster", "names": {"kind": "Table", "plural": "tables"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    }));
    let forbidden: Value = (0..rules).map(team).collect();
    let table =
        json!({"apiVersion": "bench.test/v1", "kind": "Table", "metadata": {"name": "rules"}, "forbidden": forbidden});
    cluster.eventually("the table is stored", || cluster.try_apply(table.clone()));
    let lookup = json!({
        "paramKind": {"apiVersion": "bench.test/v1", "kind": "Table"},
        "matchConditions": [{"name": "has-rule", "expression": "object.metadata.labels.team in params.forbidden"}],
    });
    cluster.apply(policy("map", namespace, "params.forbidden[object.metadata.labels.team]", lookup));
    cluster.apply(binding("map", &json!({"name": "rules", "parameterNotFoundAction": "Deny"})));
}

/// Appends a NotIn of the CEL expression `value` to each of the pod's terms.
fn policy(name: &str, namespace: &str, value: &str, more: Value) -> Value {
    let terms = TERMS.replace('/', ".");
    let expression = format!(
        "object{terms}.transformList(i, term, JSONPatch{{
            op: 'add', path: '{TERMS}/' + string(i) + '/matchExpressions/-',
            value: Object{terms}.matchExpressions{{key: '{INSTANCE_TYPE}', operator: 'NotIn', values: [{value}]}}
        }})"
    );
    let mut spec = json!({
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        },
        // Appending is not idempotent.
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}],
    });
    merge(&mut spec, more);
    json!({"apiVersion": VERSION, "kind": "MutatingAdmissionPolicy", "metadata": {"name": name}, "spec": spec})
}

fn binding(name: &str, parameter: &Value) -> Value {
    let spec = json!({"policyName": name, "paramRef": parameter});
    json!({"apiVersion": VERSION, "kind": "MutatingAdmissionPolicyBinding", "metadata": {"name": name}, "spec": spec})
}
