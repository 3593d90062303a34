//! The values that workloads have written themselves, and that rules replace.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;

use crate::cluster::{ClusterState, Pod};
use crate::drift::Detector;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Override {
    pub namespace: String,
    pub owner: String,
    /// In words, such as `nodeSelector disk=ssd`.
    pub value: String,
}

/// For the next pod of each workload, whether it has pods now or not.
pub(super) fn overrides(cluster: &ClusterState) -> BTreeSet<Override> {
    let (mut detector, mut found) = (Detector::new(cluster), BTreeSet::new());
    let pods = Vec::from_iter(cluster.pods.iter().filter(|pod| pod.is_active()));
    let running = pods.chunk_by(|a, b| Arc::ptr_eq(&a.class, &b.class));
    let running = running.map(|alike| (cluster.workload_of(alike[0]), Pod::clone(alike[0])));
    let idle = cluster.owners.iter().filter(|owner| owner.may_be_idle());
    for (workload, pod) in running.chain(idle.filter_map(|owner| Some((owner.workload(), cluster.next_pod_of(owner)?))))
    {
        for value in detector.replacement(&pod).overridden() {
            found.insert(Override { namespace: workload.namespace.clone(), owner: workload.to_string(), value });
        }
    }
    found
}
