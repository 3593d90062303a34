//! How many of a workload's replicas would find a node.

use serde::Serialize;
use serde_json::Value;

use crate::cluster::{Pod, Workload};
use crate::moves::{Destinations, EvictionView};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Replicas {
    pub wanted: u32,
    pub fit: u32,
    /// Those that may fit too, for all that valet can tell.
    pub unknown: u32,
}

impl Replicas {
    /// Places them one after another. Elastic pools grow for them and PackLeft opens nodes, and the pods that the workload
    /// has now make way. `None` for a DaemonSet, which makes a pod for each node that allows one.
    pub(super) fn place(view: EvictionView, pod: &Pod, object: &Value) -> Option<Self> {
        let [kind, name] =
            [&object["kind"], &object["metadata"]["name"]].map(|field| field.as_str().unwrap_or_default());
        let mut replicas = Self { wanted: wanted(kind, &object["spec"])?, fit: 0, unknown: 0 };
        let workload = Workload { namespace: pod.class.namespace.clone(), kind: kind.into(), name: name.into() };
        let (cluster, mut destinations) = (view.cluster, Destinations::new(view));
        for old in cluster.pods.in_namespace(&workload.namespace).filter(|old| cluster.workload_of(old) == workload) {
            destinations.simulation.remove(old);
        }
        let first = count(&object["spec"]["ordinals"]["start"]).unwrap_or(0);
        for ordinal in first..first.saturating_add(replicas.wanted) {
            match destinations.place_new(&pod.numbered(name, ordinal)) {
                Ok(None) => replicas.fit += 1,
                Ok(Some(_)) => replicas.unknown += 1,
                Err(_) => break,
            }
        }
        Some(replicas)
    }

    /// Whether some are sure to stay Pending.
    pub fn are_short(&self) -> bool {
        self.fit + self.unknown < self.wanted
    }
}

fn count(field: &Value) -> Option<u32> {
    field.as_u64()?.try_into().ok()
}

/// How many pods it runs at once.
fn wanted(kind: &str, spec: &Value) -> Option<u32> {
    match kind {
        "DaemonSet" => None,
        "CronJob" => wanted("Job", &spec["jobTemplate"]["spec"]),
        "Job" => Some(count(&spec["parallelism"]).unwrap_or(1).min(count(&spec["completions"]).unwrap_or(u32::MAX))),
        _ => Some(count(&spec["replicas"]).unwrap_or(1)),
    }
}
