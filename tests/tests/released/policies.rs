//! Today's servers start on a split, a policy and a move under way, as the first release with policies stored them.

use serde_json::{Value, json};
use valet_api::keys::API_VERSION;
use valet_tests::{Cluster, Etcd, Options, Program, cluster_rule, is_ready, node, pod, policy, text, with};

use crate::facts::data_path;
use crate::markers::wait_for_controller;
use crate::release::{address, cluster_without_servers, kind};

/// Each kind with its version and its folder in etcd.
const KINDS: [(&str, &str, &str); 6] = [
    ("Node", "v1", "minions"),
    ("Deployment", "apps/v1", "deployments"),
    ("ReplicaSet", "apps/v1", "replicasets"),
    ("Pod", "v1", "pods"),
    ("ClusterPodAssignmentRule", API_VERSION, "assignments.kube-valet.io/clusterpodassignmentrules"),
    ("PodEvictionPolicy", API_VERSION, "assignments.kube-valet.io/podevictionpolicies"),
];

#[test]
fn a_move_under_way_is_finished_and_a_split_goes_on_from_its_slots() {
    let cluster = cluster_without_servers();
    let recorded = load(&cluster, "0.1.0");
    let settled = || [pods_of(&cluster, "moved"), pods_of(&cluster, "split")];
    let (pods, stored_policy) = (settled(), cluster.get("PodEvictionPolicy", "all"));
    [cluster.spawn_webhook(&[]), cluster.spawn_controller(&[])].iter().for_each(Program::wait_ready);
    cluster.wait_webhook_reachable();
    wait_for_controller(&cluster);

    let misplaced = cluster.valetctl(&["drift", "-o", "json"]).json()["misplaced"].take();
    let owners = Vec::from_iter(misplaced.as_array().unwrap().iter().map(|workload| text(&workload["owner"])));
    assert_eq!(owners, ["deployment/moving"]);

    // Only a controller that has read the move's record counts it.
    let replacement = pods_of(&cluster, "moving").into_iter().find(|pod| !is_ready(pod)).unwrap();
    cluster.patch_status("Pod", &address(&replacement), json!({"conditions": [{"type": "Ready", "status": "True"}]}));
    let replica_set = format!("default/{}", text(&replacement["metadata"]["ownerReferences"][0]["name"]));
    for (kind, name) in [("ReplicaSet", replica_set.as_str()), ("Deployment", "default/moving")] {
        cluster.patch_status(kind, name, json!({"readyReplicas": 2, "availableReplicas": 2}));
    }
    assert_eq!(stored_policy["status"]["moved"], 2);
    cluster.eventually("the move is counted", || cluster.get("PodEvictionPolicy", "all")["status"]["moved"] == 3);
    assert_eq!(cluster.get("PodEvictionPolicy", "all")["spec"], stored_policy["spec"]);
    assert_eq!(settled(), pods, "a pod that was in its place was written");
    for rule in recorded.iter().filter(|object| kind(object) == "ClusterPodAssignmentRule") {
        let now = cluster.get(kind(rule), &address(rule));
        assert_eq!([&now["spec"], &now["status"]], [&rule["spec"], &rule["status"]]);
    }

    let sibling = &pods_of(&cluster, "split")[0]["metadata"];
    let fourth = pod("fourth").label("workload-name", "split");
    cluster.create(fourth.with(json!({"metadata": {"ownerReferences": sibling["ownerReferences"]}})));
    let metadata = cluster.eventually("the fourth pod has a subset", || {
        let metadata = cluster.get("Pod", "default/fourth")["metadata"].take();
        metadata["labels"]["kube-valet.io/subset"].is_string().then_some(metadata)
    });
    assert_eq!(
        [&metadata["labels"]["kube-valet.io/subset"], &metadata["annotations"]["kube-valet.io/slot"]],
        ["ssd", "4"]
    );
}

/// Straight into etcd, because a move's record holds hashes of UIDs, which the API server would draw anew.
fn load(cluster: &Cluster, version: &str) -> Vec<Value> {
    let recording = std::fs::read(data_path(&format!("stored/{version}-policies.json"))).unwrap();
    let objects: Vec<Value> = serde_json::from_slice(&recording).unwrap();
    let stored = |i: usize| {
        let (.., folder) = KINDS.iter().find(|(name, ..)| *name == kind(&objects[i])).unwrap();
        (format!("{folder}/{}", address(&objects[i])), objects[i].to_string().into_bytes())
    };
    Etcd::of(cluster).unwrap().fill(objects.len(), stored).unwrap();
    objects
}

fn pods_of(cluster: &Cluster, workload: &str) -> Vec<Value> {
    cluster.list_labelled("Pod", &format!("workload-name={workload}"))
}

#[test]
#[ignore = "writes data/stored/VERSION-policies.json; run it once, at a release"]
fn record_policies() {
    let path = data_path(concat!("stored/", env!("CARGO_PKG_VERSION"), "-policies.json"));
    assert!(!path.exists(), "{} is recorded already", path.display());

    let cluster = Options::new().kubelets().start();
    cluster.create_all(["hdd", "ssd"].map(|disk| node(disk).label("disk", disk)));
    let subset = |disk| json!({"name": disk, "nodeSelector": {"disk": disk}, "weight": 1});
    let on = |disk| json!({"scheduling": {"nodeSelector": {"disk": disk}}});
    let rules = [
        ("moved", on("hdd")),
        ("moving", on("hdd")),
        (
            "split",
            json!({"scheduling": {"split": {"subsets": [subset("hdd"), subset("ssd")], "fallbackSeconds": 300}}}),
        ),
    ];
    for ((name, spec), replicas) in rules.into_iter().zip([2, 2, 3]) {
        cluster.create(cluster_rule(name, with(spec, json!({"targetLabels": {"workload-name": name}}))));
        cluster.sync_webhook();
        let containers = json!({"containers": [{"name": "app", "image": name}]});
        cluster.create(pod(name).spec(containers).workload("Deployment", replicas));
        cluster.kubectl(&["rollout", "status", &format!("deployment/{name}"), "--timeout=2m"]).success();
    }

    // The move must still be in time whenever the recording is read.
    let spec = json!({"action": "Evict", "afterSeconds": 0, "replacementTimeoutSeconds": i32::MAX});
    cluster.create(policy("all", spec));
    let status = || cluster.get("PodEvictionPolicy", "all")["status"].take();
    cluster.patch("ClusterPodAssignmentRule", "moved", json!({"spec": on("ssd")}));
    cluster.eventually("two pods are moved", || status()["moved"] == 2);
    cluster.kubelets().break_image("moving");
    cluster.patch("ClusterPodAssignmentRule", "moving", json!({"spec": on("ssd")}));
    cluster.eventually("a replacement runs, and is not Ready", || {
        let pods = pods_of(&cluster, "moving");
        pods.iter().all(|pod| pod["metadata"]["deletionTimestamp"].is_null())
            && pods.iter().any(|pod| pod["status"]["phase"] == "Running" && !is_ready(pod))
    });
    wait_for_controller(&cluster);

    let mut objects = Vec::new();
    for (kind, version, _) in KINDS {
        for mut object in cluster.list(kind) {
            object["metadata"]
                .as_object_mut()
                .unwrap()
                .retain(|key, _| key != "resourceVersion" && key != "managedFields");
            objects.push(with(object, json!({"apiVersion": version, "kind": kind})));
        }
    }
    std::fs::write(path, format!("{:#}\n", json!(objects))).unwrap();
}
