//! `valetctl simulate` against a real control plane: what it foretells is then made to happen.

mod answers;
mod drawn;

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use valet_tests::{Cluster, LockedCluster, Options, SharedCluster, is_ready, text};

const ZONE: &str = "topology.kubernetes.io/zone";
/// Longer than a split takes to fall back, or a pool to grow and the scheduler to try again.
const QUIET: Duration = Duration::from_secs(6);

fn start() -> Cluster {
    Options::new().kubelets().start()
}

fn empty_cluster() -> LockedCluster {
    static CLUSTER: SharedCluster = SharedCluster::new(start);
    CLUSTER.lock()
}

fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn list(items: impl IntoIterator<Item = Value>) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(items)})
}

/// The scenarios, and the exit status. The `objects` go in as a file.
fn simulate(cluster: &Cluster, arguments: &str, objects: &[Value]) -> (Value, i32) {
    let file = if objects.is_empty() { "" } else { "-f -" };
    let line = format!("simulate -o json {arguments} {file}");
    let output =
        cluster.valetctl_with_input(&Vec::from_iter(line.split_whitespace()), &list(objects.to_vec()).to_string());
    assert!(output.code < 2, "{line}: {output:?}");
    (output.json()["scenarios"].take(), output.code)
}

/// As the cloud's controller and then the garbage collector of pods would.
fn lose(cluster: &Cluster, selector: &str) {
    let nodes = cluster.list_labelled("Node", selector);
    nodes.iter().for_each(|node| cluster.delete("Node", name_of(node)));
    cluster.eventually("their pods are gone", || {
        let is_lost = |pod: &Value| nodes.iter().any(|node| pod["spec"]["nodeName"] == name_of(node));
        let lost = Vec::from_iter(cluster.list("Pod").into_iter().filter(is_lost));
        lost.iter().for_each(|pod| drop(cluster.try_delete("Pod", &format!("default/{}", name_of(pod)))));
        lost.is_empty()
    });
}

/// How many pods the workloads want and do not have Ready, and the UIDs of the Ready ones.
fn missing(cluster: &Cluster) -> (u64, Vec<Value>) {
    let wanted =
        |kind, field: &str| cluster.list(kind).iter().filter_map(|it| it.pointer(field)?.as_u64()).sum::<u64>();
    let wanted = wanted("Deployment", "/spec/replicas")
        + wanted("StatefulSet", "/spec/replicas")
        + wanted("DaemonSet", "/status/desiredNumberScheduled");
    let ready =
        cluster.list("Pod").into_iter().filter(|pod| is_ready(pod) && pod["metadata"]["ownerReferences"].is_array());
    let ready = Vec::from_iter(ready.map(|mut pod| pod["metadata"]["uid"].take()));
    (wanted.abs_diff(ready.len() as u64), ready)
}

/// Waits until the number of missing pods passes the test, and, unless it is 0, until nothing has changed for a while.
#[track_caller]
fn wait_at_rest(cluster: &Cluster, what: &str, is_expected: impl Fn(u64) -> bool) -> u64 {
    let (mut last, mut since) = (Vec::new(), Instant::now());
    cluster.eventually(what, || {
        let (missing, ready) = missing(cluster);
        if ready != last {
            (last, since) = (ready, Instant::now());
        }
        let is_at_rest = since.elapsed() > if missing == 0 { QUIET / 6 } else { QUIET };
        if is_at_rest && is_expected(missing) { Ok(missing) } else { Err(format!("{missing} are missing")) }
    })
}
