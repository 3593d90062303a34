//! valetctl against a real control plane: what it predicts is what happens.

mod access;
mod drift;
mod explain;
mod groups;
mod input;
mod manual;
mod mutate;
mod plan;

use std::ops::Deref;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};
use valet_tests::{Cluster, Options, Output};

/// Nodes and cluster rules cannot be kept apart, so the tests take turns.
struct Turn(MutexGuard<'static, Cluster>);

/// The shared cluster, with no node, group, rule or pod.
fn empty_cluster() -> Turn {
    static CLUSTER: LazyLock<Mutex<Cluster>> =
        LazyLock::new(|| Mutex::new(Options::new().scheduler().controller_manager().start()));
    let cluster = Turn(CLUSTER.lock().unwrap_or_else(PoisonError::into_inner));
    let workloads = ["CronJob", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "Pod"];
    let others = ["Node", "PodAssignmentRule", "ClusterPodAssignmentRule", "NodeAssignmentGroup"];
    cluster.eventually("the last test's objects are gone", || {
        let mut gone = true;
        for kind in workloads.iter().chain(&others) {
            for object in cluster.list(kind) {
                let address = object["metadata"]["namespace"].as_str().map(|namespace| format!("{namespace}/"));
                // Its owner's deletion may have taken it already.
                let _ = cluster.try_delete(kind, &(address.unwrap_or_default() + name(&object)));
                gone = false;
            }
        }
        gone
    });
    cluster
}

impl Deref for Turn {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.0
    }
}

impl Turn {
    fn ctl(&self, arguments: &str) -> Output {
        self.ctl_with(arguments, &Value::Null)
    }

    fn ctl_with(&self, arguments: &str, input: &Value) -> Output {
        self.valetctl_with_input(&arguments.split(' ').collect::<Vec<_>>(), &input.to_string())
    }

    /// Applies groups and rules, and waits until the controller and the webhook have acted on them.
    fn enact(&self, objects: impl IntoIterator<Item = Value>) {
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
    fn pods_of(&self, workload: &str, count: usize) -> Vec<Value> {
        self.eventually(&format!("{workload} has {count} pods"), || {
            Some(self.list_labelled("Pod", &format!("workload-name={workload}"))).filter(|pods| pods.len() == count)
        })
    }

    fn wait_unschedulable(&self, pod: &str) {
        self.eventually(&format!("the scheduler has turned down {pod}"), || {
            self.get("Pod", &format!("default/{pod}"))["status"]["conditions"][0]["reason"] == "Unschedulable"
        });
    }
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
