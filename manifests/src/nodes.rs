//! Nodes of files, as they would be once their kubelets had registered.

use serde_json::{Value, json};
use valet_planner::cluster::{ClusterState, Kind};

use crate::{Diagnostic, Object, Severity};

/// A kubelet's default.
const MAX_PODS: &str = "110";

/// In place of the cluster's node of that name.
pub(crate) fn add(state: &mut ClusterState, object: &Object) -> Result<(), Diagnostic> {
    let error = |field, message: &str| object.diagnostic(Severity::Error, field, message);
    let (mut node, status) = (object.value.clone(), &object.value["status"]);
    let Some(mut allocatable) = ["allocatable", "capacity"].iter().find_map(|field| status[field].as_object().cloned())
    else {
        return Err(error("status.allocatable", "must say what the node offers, such as {cpu: 8, memory: 32Gi}"));
    };
    if object.name().is_empty() {
        return Err(error("metadata.name", "a node needs a name"));
    }
    let mut labels = match &node["metadata"]["labels"] {
        Value::Null => Default::default(),
        Value::Object(labels) if labels.values().all(Value::is_string) => labels.clone(),
        _ => return Err(error("metadata.labels", "must be a mapping of text; put numbers in quotes")),
    };
    allocatable.entry("pods").or_insert(MAX_PODS.into());
    labels.entry("kubernetes.io/hostname").or_insert(object.name().into());
    labels.entry("kubernetes.io/os").or_insert("linux".into());
    let conditions = Some(&status["conditions"]).filter(|conditions| !conditions.is_null()).cloned();
    let conditions = conditions.unwrap_or_else(|| json!([{"type": "Ready", "status": "True"}]));
    node["metadata"]["labels"] = labels.into();
    node["status"] = json!({"allocatable": allocatable, "conditions": conditions});
    state.add(Kind::Node, &node.to_string()).map(drop).map_err(|cause| error("", &format!("unreadable node: {cause}")))
}
