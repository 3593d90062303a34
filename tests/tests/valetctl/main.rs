//! valetctl against a real control plane: what it predicts is what happens.

mod access;
mod drift;
mod explain;
mod groups;
mod input;
mod kubeconfig;
mod manual;
mod mutate;
mod oidc;
mod plan;
mod recipes;
mod reference;

use serde_json::{Value, json};
use valet_tests::{LockedCluster, Options, SharedCluster};

/// The shared cluster, with no node, group, rule or pod.
fn empty_cluster() -> LockedCluster {
    static CLUSTER: SharedCluster = SharedCluster::new(|| Options::new().scheduler().controller_manager().start());
    CLUSTER.lock()
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

fn list(items: impl IntoIterator<Item = Value>) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(items)})
}

/// One field of each entry of a list.
fn column(entries: &Value, field: &str) -> Value {
    entries
        .as_array()
        .unwrap_or_else(|| panic!("{entries} is no list"))
        .iter()
        .map(|entry| entry[field].clone())
        .collect()
}

/// A cluster rule that sends the pods of one `app` somewhere.
fn send(app: &str, scheduling: Value) -> Value {
    valet_tests::cluster_rule(app, json!({"targetLabels": {"app": app}, "scheduling": scheduling}))
}

fn pool(group: &str, assignment: &str) -> Value {
    json!({"pools": [{"group": group, "assignments": [assignment]}]})
}
