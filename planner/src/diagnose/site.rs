//! A node, as a place for a pod.

use std::collections::BTreeSet;

use serde::Deserialize;
use valet_api::{Labels, keys};

use crate::fit::{Constraints, Misfit, Taint};
use crate::names;
use crate::nodes::Node;

/// A node's name, labels and taints. Deserializes from the API's JSON.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "RawNode")]
pub struct Site {
    pub name: String,
    pub(super) labels: Labels,
    taints: Vec<Taint>,
}

impl Site {
    /// Whether the taint holds the node's PackLeft state, which yields to a pod that needs the node.
    pub(super) fn is_packing(&self, taint: &Taint) -> bool {
        let group =
            [keys::PACK_LEFT_PREFIX, keys::AUTOSCALER_SAFE_PREFIX].iter().find_map(|it| taint.key.strip_prefix(it));
        group.is_some_and(|group| self.labels.get(&format!("{}{group}", keys::PACK_LEFT_PREFIX)) == Some(&taint.value))
    }

    pub(super) fn misfits(&self, pod: &Constraints) -> Vec<Misfit> {
        pod.misfits(&self.name, &self.labels, &self.taints)
    }
}

impl From<&Node> for Site {
    fn from(node: &Node) -> Self {
        Self { name: node.name.clone(), labels: node.labels.clone(), taints: node.taints() }
    }
}

#[derive(Deserialize)]
struct RawNode {
    metadata: RawMetadata,
    #[serde(default)]
    spec: RawSpec,
}

#[derive(Deserialize)]
struct RawMetadata {
    name: String,
    #[serde(default)]
    labels: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawSpec {
    unschedulable: bool,
    taints: Vec<Taint>,
}

impl From<RawNode> for Site {
    fn from(RawNode { metadata, spec }: RawNode) -> Self {
        let mut taints = spec.taints;
        // The scheduler treats a cordon as this taint, whether or not the node has been given it yet.
        let cordon =
            Taint { key: "node.kubernetes.io/unschedulable".into(), value: String::new(), effect: "NoSchedule".into() };
        if spec.unschedulable && !taints.contains(&cordon) {
            taints.push(cordon);
        }
        Self { name: metadata.name, labels: metadata.labels, taints }
    }
}

/// A node's roles, from the current labels or the deprecated ones.
pub fn roles(labels: &Labels) -> BTreeSet<&str> {
    let roles = labels.iter().filter_map(|(key, value)| match names::successor(key) {
        Some("node-role.kubernetes.io/ROLE") => Some(value.as_str()),
        _ => key.strip_prefix("node-role.kubernetes.io/"),
    });
    roles.filter(|role| !role.is_empty()).map(|role| if role == "master" { "control-plane" } else { role }).collect()
}

/// A node's zone, from the current label or else the deprecated one.
pub fn zone(labels: &Labels) -> Option<&str> {
    const ZONE: &str = "topology.kubernetes.io/zone";
    let deprecated = || labels.iter().find(|(key, _)| names::successor(key) == Some(ZONE)).map(|(_, zone)| zone);
    labels.get(ZONE).or_else(deprecated).map(String::as_str)
}
