//! What valet has left on a node, a group or a pod.

use serde::Serialize;
use serde_json::{Value, json};
use valet_api::keys::REPLACED;

use crate::as_text;
use crate::catalog::Group;
use crate::cluster::Node;
use crate::k8s::{Key, Taint};
use crate::pools;
use crate::split::PodWrite;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Leftovers {
    pub kind: &'static str,
    /// A pod's is `NAMESPACE/NAME`.
    pub name: String,
    /// Each as `KEY=VALUE`.
    pub labels: Vec<String>,
    #[serde(serialize_with = "as_text::each")]
    pub taints: Vec<Taint>,
    pub finalizers: Vec<String>,
    pub gates: Vec<String>,
    /// The merge patch that removes them. It fails if the object has changed since it was read.
    #[serde(skip)]
    pub patch: Value,
}

impl Leftovers {
    pub fn on_node(node: &Node) -> Option<Self> {
        let write = pools::cleanup(node)?;
        let mut clean = node.clone();
        write.apply(&mut clean);
        let labels = node.labels.iter().filter(|(key, _)| !clean.labels.contains_key(*key));
        Some(Self {
            kind: "Node",
            name: node.name.clone(),
            labels: labels.map(|(key, value)| format!("{key}={value}")).collect(),
            taints: node.taints.iter().filter(|taint| !clean.taints.contains(taint)).cloned().collect(),
            patch: write.patch(),
            ..Self::default()
        })
    }

    /// It has no `patch`, since `lifting` is that.
    pub fn on_pod(lifting: &PodWrite) -> Self {
        let name = format!("{}/{}", lifting.namespace, lifting.name);
        Self { kind: "Pod", name, gates: lifting.gates.iter().map(ToString::to_string).collect(), ..Self::default() }
    }

    /// Nor has this, since the pod is given back to its ReplicaSet.
    pub fn on_replaced_pod(pod: &Key) -> Self {
        let name = format!("{}/{}", pod.namespace().unwrap_or_default(), pod.name());
        Self { kind: "Pod", name, labels: vec![format!("{REPLACED}=true")], ..Self::default() }
    }

    pub fn on_group(group: &Group) -> Option<Self> {
        let kept = group.finalizers_once_released()?;
        Some(Self {
            kind: "NodeAssignmentGroup",
            name: group.name.to_string(),
            finalizers: group.meta.finalizers.iter().filter(|finalizer| !kept.contains(finalizer)).cloned().collect(),
            patch: json!({"metadata": {"resourceVersion": group.meta.resource_version, "finalizers": kept}}),
            ..Self::default()
        })
    }
}
