//! How many of a workload's replicas would find a node.

use serde::Serialize;
use serde_json::Value;

use crate::admission::{first_ordinal, pods_at_once};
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
        let mut replicas = Self { wanted: pods_at_once(kind, &object["spec"])?, fit: 0, unknown: 0 };
        let workload = Workload { namespace: pod.class.namespace.clone(), kind: kind.into(), name: name.into() };
        let (cluster, mut destinations) = (view.cluster, Destinations::new(view));
        for old in cluster.pods.in_namespace(&workload.namespace).filter(|old| cluster.workload_of(old) == workload) {
            destinations.simulation.remove(old);
        }
        let first = first_ordinal(&object["spec"]);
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
