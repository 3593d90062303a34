//! One cluster for tests that cannot run side by side, because nodes and cluster rules belong to no namespace.

use std::ops::Deref;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use crate::cluster::Cluster;
use crate::command::Output;

/// Owners come before what they own, so that nothing is recreated, and nodes before the groups that would clean them.
const CLEARED_KINDS: [&str; 12] = [
    "PodEvictionPolicy",
    "CronJob",
    "Deployment",
    "ReplicaSet",
    "StatefulSet",
    "DaemonSet",
    "Job",
    "PodAssignmentRule",
    "ClusterPodAssignmentRule",
    "Pod",
    "Node",
    "NodeAssignmentGroup",
];

/// A cluster that starts on first use, and that one test holds at a time. Keep it in a `static`.
pub struct SharedCluster(Mutex<LazyLock<Cluster>>);

impl SharedCluster {
    pub const fn new(start: fn() -> Cluster) -> Self {
        Self(Mutex::new(LazyLock::new(start)))
    }

    /// Waits until no other test holds the cluster, and deletes its workloads, pods, rules, nodes and groups.
    pub fn lock(&'static self) -> LockedCluster {
        // What a failed test left behind is deleted like the rest.
        let cluster = LockedCluster(self.0.lock().unwrap_or_else(PoisonError::into_inner));
        cluster.clear();
        cluster
    }
}

/// A [`SharedCluster`] while one test holds it.
pub struct LockedCluster(MutexGuard<'static, LazyLock<Cluster>>);

impl Deref for LockedCluster {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.0
    }
}

impl LockedCluster {
    fn clear(&self) {
        for kind in CLEARED_KINDS {
            self.eventually(&format!("no {kind} is left"), || {
                let left = self.list(kind);
                for metadata in left.iter().map(|object| &object["metadata"]) {
                    let path: Vec<_> = ["namespace", "name"].iter().filter_map(|key| metadata[key].as_str()).collect();
                    // The garbage collector may have deleted it already.
                    let _ = self.try_delete(kind, &path.join("/"));
                }
                left.is_empty()
            });
        }
        self.sync_webhook();
    }

    /// Runs valetctl with arguments that are separated by spaces.
    pub fn ctl(&self, arguments: &str) -> Output {
        self.ctl_with(arguments, &Value::Null)
    }

    /// The same, with JSON on standard input.
    pub fn ctl_with(&self, arguments: &str, input: &Value) -> Output {
        self.valetctl_with_input(&arguments.split(' ').collect::<Vec<_>>(), &input.to_string())
    }

    /// Applies groups and rules, and waits until the controller and the webhook have acted on them.
    pub fn enact(&self, objects: impl IntoIterator<Item = Value>) {
        objects.into_iter().for_each(|object| drop(self.apply(object)));
        self.eventually("every group is settled", || {
            self.list("NodeAssignmentGroup").iter().all(|group| {
                let status = &group["status"];
                status["observedGeneration"] == group["metadata"]["generation"]
                    && status["conditions"][0]["reason"] != "Moving"
            })
        });
        self.sync_webhook();
    }

    /// Waits for a workload to have this many pods.
    pub fn pods_of(&self, workload: &str, count: usize) -> Vec<Value> {
        self.eventually(&format!("{workload} has {count} pods"), || {
            Some(self.list_labelled("Pod", &format!("workload-name={workload}"))).filter(|pods| pods.len() == count)
        })
    }

    /// Waits until the scheduler has found no node for a pod in `default`.
    pub fn wait_unschedulable(&self, pod: &str) {
        self.eventually(&format!("the scheduler has turned down {pod}"), || {
            self.get("Pod", &format!("default/{pod}"))["status"]["conditions"][0]["reason"] == "Unschedulable"
        });
    }
}
