//! The nodes and pods of a production GPU cluster: Alibaba's cluster-trace-gpu-v2023, read from
//! `$VALET_DATA/openb`.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{NodeBuilder, PodBuilder, data_dir, node, pod};

/// The label that holds a node's GPU model.
pub const MODEL_LABEL: &str = "nvidia.com/gpu.product";
pub const GPU: &str = "nvidia.com/gpu";

pub struct Trace {
    pub nodes: Vec<Node>,
    pub pods: Vec<Pod>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Node {
    #[serde(rename = "sn")]
    pub name: String,
    pub cpu_milli: u64,
    pub memory_mib: u64,
    pub gpu: u64,
    /// Empty for a node with no GPU.
    pub model: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Pod {
    pub name: String,
    pub cpu_milli: u64,
    pub memory_mib: u64,
    pub num_gpu: u64,
    /// The models that the pod accepts, separated by `|`; empty for any.
    pub gpu_spec: String,
    pub qos: String,
    /// In seconds from the start of the trace.
    pub creation_time: u64,
    pub deletion_time: u64,
}

/// `None`, and a word that the test was skipped, without `VALET_DATA`.
pub fn load() -> Option<Trace> {
    let dir = data_dir("openb")?;
    Some(Trace { nodes: rows(&dir.join("nodes.csv")), pods: rows(&dir.join("pods.csv")) })
}

fn rows<T: DeserializeOwned>(path: &Path) -> Vec<T> {
    csv::Reader::from_path(path)
        .and_then(|reader| reader.into_deserialize().collect())
        .unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

impl Node {
    pub fn builder(&self) -> NodeBuilder {
        let node = node(&self.name)
            .allocatable("cpu", &format!("{}m", self.cpu_milli))
            .allocatable("memory", &format!("{}Mi", self.memory_mib));
        match self.gpu {
            0 => node,
            gpus => node.allocatable(GPU, &gpus.to_string()).label(MODEL_LABEL, &self.model),
        }
    }
}

impl Pod {
    /// With its requests, a share of a GPU counted as a whole one, and no placement.
    pub fn builder(&self) -> PodBuilder {
        let pod = pod(&self.name)
            .request("cpu", &format!("{}m", self.cpu_milli))
            .request("memory", &format!("{}Mi", self.memory_mib));
        match self.num_gpu {
            0 => pod,
            gpus => pod.request(GPU, &gpus.to_string()),
        }
    }
}
