//! A large cluster's nodes and running pods.
//!
//! A few go through the API server, which fills in their defaults and managed fields. The rest are copies of their
//! stored form under other names.

use serde_json::{Value, json};
use valet_tests::{Cluster, Etcd, bound_claim, cluster_rule, merge, namespace};

use crate::cases::objects;

/// The pods of one workload share their requests; no two workloads do.
const REPLICAS: usize = 150;
const NAMESPACES: usize = 100;
/// Stand for a name and a uid in a template. Their replacements are as long, so the protobuf stays sound.
const MARK: usize = 9_999_999;
const INDEX_MARK: &str = "ordinal";
const ZONE_MARK: &str = "zone-x";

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

/// Of ten workloads, two are StatefulSets with a volume for each pod, and one is an indexed Job.
fn kind_of(workload: usize) -> (&'static str, &'static str) {
    match workload % 10 {
        7 | 8 => ("apps/v1", "StatefulSet"),
        9 => ("batch/v1", "Job"),
        _ => ("apps/v1", "ReplicaSet"),
    }
}

/// A rule for each workload, of which one in fifty has a split. None leaves a pod misplaced.
pub fn add_rules(cluster: &Cluster, pods: usize) {
    cluster.create_all((0..pods.div_ceil(REPLICAS)).map(|workload| {
        let mut spec = objects::rule(workload);
        if workload % 50 == 3 {
            spec["scheduling"] = objects::split();
        }
        cluster_rule(&objects::team(workload).0, spec)
    }));
}

/// Unschedulable pods, no two alike, that fit no node.
pub fn add_pending(cluster: &Cluster, count: usize) {
    for i in 0..count {
        let (mut pod, name) = (objects::pod(&objects::team(i).0, 1), format!("waiting-{i}"));
        let metadata = json!({"name": name, "namespace": "default", "ownerReferences": []});
        merge(&mut pod, json!({"metadata": metadata, "spec": {"nodeSelector": {"disk": format!("kind-{i}")}}}));
        cluster.create(pod);
        let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
        cluster.patch_status("Pod", &format!("default/{name}"), json!({"conditions": [condition]}));
    }
}

/// With their owners, claims and volumes. A pod's label `tier` is one of twenty.
pub fn add_pods(cluster: &Cluster, etcd: &Etcd, count: usize, nodes: usize) -> anyhow::Result<()> {
    cluster.create_all((0..NAMESPACES).map(|i| namespace(&namespace_of(i), &[])));
    let workloads = 0..count.div_ceil(REPLICAS);
    let pods = workloads.clone().map(|workload| pod_template(cluster, etcd, workload));
    let pods = pods.collect::<anyhow::Result<Vec<_>>>()?;
    let volume = |workload: usize| {
        let objects = bound_claim(&namespace_of(workload), &pod_name(MARK), (objects::ZONE, ZONE_MARK));
        let take =
            |at: usize| Template::take(etcd, &storage_keys(workload, MARK)[at], &cluster.create(objects[at].clone()));
        Ok((workload, [take(0)?, take(1)?]))
    };
    let volumes = workloads.filter(|&workload| kind_of(workload).1 == "StatefulSet").map(volume);
    let volumes = volumes.collect::<anyhow::Result<Vec<_>>>()?;
    without_api_server(cluster, || {
        etcd.fill(count, |i| (format!("pods/{}", pod_path(i)), pods[i / REPLICAS].copy(i, i % nodes)))?;
        (0..2).try_for_each(|which| {
            etcd.fill(volumes.len() * REPLICAS, |at| {
                let (workload, templates) = &volumes[at / REPLICAS];
                let i = workload * REPLICAS + at % REPLICAS;
                (storage_keys(*workload, i)[which].clone(), templates[which].copy(i, i % nodes))
            })
        })
    })
}

/// Of a pod's volume, and of its claim.
fn storage_keys(workload: usize, i: usize) -> [String; 2] {
    let (namespace, name) = (namespace_of(workload), pod_name(i));
    [format!("persistentvolumes/{namespace}-{name}"), format!("persistentvolumeclaims/{namespace}/{name}")]
}

fn pod_template(cluster: &Cluster, etcd: &Etcd, workload: usize) -> anyhow::Result<Template> {
    let ((api_version, kind), namespace) = (kind_of(workload), namespace_of(workload));
    let (name, path) = (format!("app-{workload}"), format!("{namespace}/{}", pod_name(MARK)));
    let owner = cluster.create(valet_tests::pod(&name).namespace(&namespace).workload(kind, REPLICAS as u32));
    if kind != "Job" {
        let all = ["replicas", "readyReplicas", "availableReplicas", "updatedReplicas"].map(|field| (field, REPLICAS));
        let status = Value::from_iter(all.into_iter().chain([("observedGeneration", 1)]));
        cluster.patch_status(kind, &format!("{namespace}/{name}"), status);
    }

    let mut pod = objects::pod(&objects::team(workload).0, 2);
    let labels = json!({"tier": (workload % 20).to_string()});
    merge(&mut pod["metadata"], json!({"name": pod_name(MARK), "namespace": namespace, "labels": labels}));
    let owner = json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": owner["metadata"]["uid"]});
    merge(&mut pod["metadata"]["ownerReferences"][0], owner);
    let requests = json!({"cpu": format!("{}m", 50 + workload * 37 % 500), "memory": format!("{}Mi", 64 + workload)});
    pod["spec"]["containers"][0]["resources"]["requests"] = requests;
    let own = match kind {
        "StatefulSet" => {
            pod["spec"]["volumes"][0] =
                json!({"name": "config", "persistentVolumeClaim": {"claimName": pod_name(MARK)}});
            json!({"statefulset.kubernetes.io/pod-name": pod_name(MARK), "apps.kubernetes.io/pod-index": INDEX_MARK})
        }
        "Job" => json!({"batch.kubernetes.io/job-completion-index": INDEX_MARK}),
        _ => json!({}),
    };
    merge(&mut pod["metadata"]["labels"], own);
    let status = running(&cluster.create(pod));
    // As the scheduler does. A pod that is created with its node is left alone by most rules.
    let binding = json!({"metadata": {"name": pod_name(MARK)}, "target": {"name": node_name(MARK)}});
    let bound = cluster.request("POST", &format!("/api/v1/namespaces/{namespace}/bindings"), &binding);
    bound.map_err(|failure| anyhow::anyhow!("cannot bind a pod: {failure:?}"))?;
    Template::take(etcd, &format!("pods/{path}"), &cluster.patch_status("Pod", &path, status))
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
    cluster.eventually("the API server serves valet's kinds", || cluster.try_list("NodeAssignmentGroup"));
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

/// A stored object, and where its name, its node's name, its index, its zone and its uid stand.
struct Template {
    stored: Vec<u8>,
    places: [Vec<usize>; 5],
}

impl Template {
    fn take(etcd: &Etcd, key: &str, object: &Value) -> anyhow::Result<Self> {
        let stored = etcd.take(key)?;
        let uid = object["metadata"]["uid"].as_str().expect("a uid").to_owned();
        let places = [pod_name(MARK), node_name(MARK), INDEX_MARK.into(), ZONE_MARK.into(), uid].map(|mark| {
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
        let (index, zone) = (format!("{:07}", i % REPLICAS), format!("zone-{}", node % 3));
        for (places, text) in self.places.iter().zip([pod_name(i), node_name(node), index, zone, format!("{i:08x}")]) {
            for &at in places {
                copy[at..at + text.len()].copy_from_slice(text.as_bytes());
            }
        }
        copy
    }
}
