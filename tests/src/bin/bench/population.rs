//! A large cluster's nodes and running pods.
//!
//! A few go through the API server, which fills in their defaults and managed fields. The rest are copies of their
//! stored form under other names.

use serde_json::{Value, json};
use valet_tests::{Cluster, merge, namespace};

use crate::cases::objects;
use crate::etcd::Etcd;

/// The pods of one workload share their requests; no two workloads do.
const REPLICAS: usize = 150;
const NAMESPACES: usize = 100;
/// Stand for a name and a uid in a template. Their replacements are as long, so the protobuf stays sound.
const MARK: usize = 9_999_999;

/// With this etcd, lists bypass the API server's cache, which would take minutes to fill with pods at each start.
pub const STORAGE: [&str; 2] = ["--watch-cache-sizes=pods#0", "--etcd-compaction-interval=0"];

#[derive(clap::Args)]
pub struct Size {
    #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u32).range(1..1_000_000))]
    nodes: u32,
    #[arg(long, default_value_t = 150_000, value_parser = clap::value_parser!(u32).range(1..9_000_000))]
    pods: u32,
}

impl Size {
    /// Of nodes and of pods.
    pub fn counts(&self) -> (usize, usize) {
        (self.nodes as usize, self.pods as usize)
    }
}

pub fn node_name(i: usize) -> String {
    format!("ip-{i:07}.region-1.compute.internal")
}

/// As `namespace/name`.
pub fn pod_path(i: usize) -> String {
    format!("{}/{}", namespace_of(i / REPLICAS), pod_name(i))
}

fn pod_name(i: usize) -> String {
    format!("checkout-6d4cf56db6-{i:07}")
}

fn namespace_of(workload: usize) -> String {
    format!("team-{}", workload % NAMESPACES)
}

pub fn add_nodes(cluster: &Cluster, etcd: &Etcd, count: usize) -> anyhow::Result<()> {
    let image = |i: usize| {
        let name = format!("registry.example.com/shop/service-{i}");
        json!({"names": [format!("{name}@sha256:{i:064x}"), format!("{name}:1.{i}.0")], "sizeBytes": 123_456_789})
    };
    let template = |zone| {
        let mut node = objects::node(&node_name(MARK), zone);
        // As many as a kubelet reports.
        node["status"]["images"] = (0..50).map(image).collect();
        Template::take(etcd, &format!("minions/{}", node_name(MARK)), &cluster.create(node))
    };
    let templates = (0..3).map(template).collect::<anyhow::Result<Vec<_>>>()?;
    without_api_server(cluster, || {
        etcd.fill(count, |i| (format!("minions/{}", node_name(i)), templates[i % 3].copy(i, i)))
    })
}

pub fn add_pods(cluster: &Cluster, etcd: &Etcd, count: usize, nodes: usize) -> anyhow::Result<()> {
    cluster.create_all((0..NAMESPACES).map(|i| namespace(&namespace_of(i), &[])));
    let template = |workload: usize| {
        let path = format!("{}/{}", namespace_of(workload), pod_name(MARK));
        let mut pod = objects::pod(&objects::team(workload).0, 2);
        let metadata = json!({"name": pod_name(MARK), "namespace": namespace_of(workload)});
        merge(&mut pod, json!({"metadata": metadata, "spec": {"nodeName": node_name(MARK)}}));
        let owner =
            json!({"name": format!("app-{workload}"), "uid": format!("0b1f7a52-3c1e-4f0a-9d55-{workload:012x}")});
        merge(&mut pod["metadata"]["ownerReferences"][0], owner);
        let requests =
            json!({"cpu": format!("{}m", 50 + workload * 37 % 500), "memory": format!("{}Mi", 64 + workload)});
        pod["spec"]["containers"][0]["resources"]["requests"] = requests;
        let status = running(&cluster.create(pod));
        Template::take(etcd, &format!("pods/{path}"), &cluster.patch_status("Pod", &path, status))
    };
    let templates = (0..count.div_ceil(REPLICAS)).map(template).collect::<anyhow::Result<Vec<_>>>()?;
    without_api_server(cluster, || {
        etcd.fill(count, |i| (format!("pods/{}", pod_path(i)), templates[i / REPLICAS].copy(i, i % nodes)))
    })
}

/// Leaves every watch too old to resume.
pub fn expire_watches(cluster: &Cluster, etcd: &Etcd) -> anyhow::Result<()> {
    without_api_server(cluster, || etcd.forget_history())
}

fn without_api_server(cluster: &Cluster, write: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<()> {
    cluster.api_server().kill();
    write()?;
    cluster.api_server().start_again();
    // It serves long before it calls itself ready, which takes a list of all pods.
    cluster.eventually("the API server answers", || cluster.try_get("Namespace", "default"));
    Ok(())
}

fn running(pod: &Value) -> Value {
    const TIME: &str = "2025-01-01T00:00:00Z";
    let condition = |kind| json!({"type": kind, "status": "True", "lastTransitionTime": TIME});
    let container = |container: &Value| {
        json!({
            "name": container["name"], "image": container["image"], "ready": true, "started": true, "restartCount": 0,
            "imageID": format!("registry.example.com/shop/checkout@sha256:{:064x}", 1),
            "containerID": format!("containerd://{:064x}", 2), "state": {"running": {"startedAt": TIME}},
            "resources": container["resources"], "allocatedResources": container["resources"]["requests"],
        })
    };
    let conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"];
    let containers: Value = pod["spec"]["containers"].as_array().into_iter().flatten().map(container).collect();
    json!({
        "phase": "Running", "startTime": TIME, "hostIP": "10.0.0.1", "podIP": "10.1.0.1",
        "conditions": conditions.map(condition), "containerStatuses": containers,
    })
}

/// A stored object, and where its name, its node's name and its uid stand.
struct Template {
    stored: Vec<u8>,
    places: [Vec<usize>; 3],
}

impl Template {
    fn take(etcd: &Etcd, key: &str, object: &Value) -> anyhow::Result<Self> {
        let stored = etcd.take(key)?;
        let uid = object["metadata"]["uid"].as_str().expect("a uid").to_owned();
        let places = [pod_name(MARK), node_name(MARK), uid].map(|mark| {
            stored
                .windows(mark.len())
                .enumerate()
                .filter(|(_, text)| *text == mark.as_bytes())
                .map(|(at, _)| at)
                .collect()
        });
        Ok(Self { stored, places })
    }

    fn copy(&self, i: usize, node: usize) -> Vec<u8> {
        let mut copy = self.stored.clone();
        // The uid keeps its tail, and so differs from those of other templates.
        for (places, text) in self.places.iter().zip([pod_name(i), node_name(node), format!("{i:08x}")]) {
            for &at in places {
                copy[at..at + text.len()].copy_from_slice(text.as_bytes());
            }
        }
        copy
    }
}
