//! What someone asks.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use crate::admission::PodManifest;
use crate::cluster::{Node, Workload};
use crate::k8s::Selector;

/// As many pods as Kubernetes supports in a cluster.
pub(super) const MOST_REPLICAS: u32 = 150_000;

#[derive(Clone, Debug, Default)]
pub struct Question {
    pub lose: Vec<NodeQuery>,
    /// Keys of labels. Each value of each is a scenario of its own.
    pub lose_each: Vec<String>,
    pub drain: Vec<NodeQuery>,
    pub scale: Vec<Scale>,
    pub workloads: Vec<NewWorkload>,
}

/// `node/NAME`, or a label selector.
#[derive(Clone, Debug)]
pub enum NodeQuery {
    Name(String),
    /// With the text that it was written as.
    Labels(Selector, String),
}

#[derive(Clone, Debug)]
pub struct Scale {
    /// Its kind may be in lower case.
    pub workload: Workload,
    pub replicas: ReplicaCount,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReplicaCount {
    Exactly(u32),
    /// As many as fit.
    Max,
}

/// Of a manifest. It takes the place of the cluster's workload of that name.
#[derive(Clone, Debug)]
pub struct NewWorkload {
    pub pod: PodManifest,
    pub object: Value,
}

impl NodeQuery {
    pub(super) fn selects(&self, node: &Node) -> bool {
        match self {
            Self::Name(name) => node.name == *name,
            Self::Labels(selector, _) => selector.matches(&node.labels),
        }
    }
}

impl FromStr for NodeQuery {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().split_once('/') {
            Some(("node" | "nodes", name)) if !name.contains(['=', ',', ' ']) => Ok(Self::Name(name.to_owned())),
            _ => Ok(Self::Labels(text.parse()?, text.trim().to_owned())),
        }
    }
}

impl fmt::Display for NodeQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "node/{name}"),
            Self::Labels(_, text) => f.write_str(text),
        }
    }
}

impl FromStr for ReplicaCount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(replicas @ ..=MOST_REPLICAS) => Ok(Self::Exactly(replicas)),
            _ if text == "max" => Ok(Self::Max),
            _ => Err(format!("the replicas are max, or a number up to {MOST_REPLICAS}")),
        }
    }
}

impl fmt::Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.replicas {
            ReplicaCount::Exactly(replicas) => write!(f, "{}={replicas}", self.workload),
            ReplicaCount::Max => write!(f, "{}=max", self.workload),
        }
    }
}

impl NewWorkload {
    pub(super) fn workload(&self) -> Workload {
        let [kind, name] = ["/kind", "/metadata/name"].map(|at| self.object.pointer(at).and_then(Value::as_str));
        let [kind, name] = [kind, name].map(|text| text.unwrap_or_default().to_owned());
        Workload { namespace: self.pod.namespace.clone(), kind, name }
    }
}
