//! Records what this version's servers store, for later versions to open.

use serde_json::{Value, json};
use valet_tests::{Cluster, Options, node, pod};

use crate::facts::data_path;
use crate::markers::wait_for_controller;
use crate::release::{Admission, Release, VALET_KINDS, admit};
use crate::secret;

#[test]
#[ignore = "writes data/stored/VERSION.json; run it once, at a release"]
fn record_this_version() {
    let path = data_path(concat!("stored/", env!("CARGO_PKG_VERSION"), ".json"));
    assert!(!path.exists(), "{} is recorded already", path.display());

    let cluster = Options::new().scheduler().start();
    cluster.create_all(nodes());
    cluster.apply_yaml(include_str!("data/stored/manifests.yaml"));
    cluster.sync_webhook();
    wait_until_settled(&cluster);
    // The larger pod fills its node, so that PackLeft has nodes in all three states.
    cluster.create(pod("web").label("app", "web").request("cpu", "6"));
    cluster.create(pod("cart").namespace("shop").request("cpu", "1"));
    cluster.wait_bound("default/web");
    cluster.wait_bound("shop/cart");
    cluster.eventually("PackLeft has seen the pods", || {
        cluster.controller().metric("kubevalet_packleft_full_percent", &[("pack_left_state", "Use")]) > Some(0.5)
    });
    wait_until_settled(&cluster);

    let namespaces = ["shop", "lab"].map(|name| cluster.get("Namespace", name));
    let kinds = ["Node"].into_iter().chain(VALET_KINDS).chain(["Pod"]);
    let others = kinds.flat_map(|kind| cluster.list(kind).into_iter().map(move |object| with_kind(object, kind)));
    let release = Release {
        objects: namespaces.into_iter().chain(others).map(without_server_metadata).collect(),
        secret: secret::layout(&cluster.get("Secret", &secret::address())),
        admissions: pods().map(|pod| Admission { outcome: admit(&cluster, &pod), pod }).into(),
    };
    std::fs::write(path, format!("{:#}\n", json!(release))).unwrap();
}

fn wait_until_settled(cluster: &Cluster) {
    wait_for_controller(cluster);
    cluster.eventually("no group is moving", || {
        cluster.list("NodeAssignmentGroup").iter().all(|group| group["status"]["conditions"][0]["reason"] != "Moving")
    });
}

fn nodes() -> Vec<Value> {
    let worker = |name: &str| node(name).label("node-role.kubernetes.io/worker", "").label("kubernetes.io/os", "linux");
    let zones = (1..=8).zip(["a", "b", "c"].iter().cycle());
    let starting = zones.map(|(number, zone)| {
        worker(&format!("node-{number}")).zone(zone).taint("example.com/starting", "", "NoSchedule")
    });
    let spot = (1..=3).map(|number| node(&format!("spot-{number}")).label("example.com/pool", "spot"));
    let others = [
        worker("protected").label("nags.kube-valet.io/protected", "true"),
        worker("cordoned").cordoned(),
        worker("gpu-1").label("example.com/pool", "gpu").taint("nvidia.com/gpu", "present", "NoSchedule"),
    ];
    starting.chain(spot).chain(others).map(Into::into).collect()
}

fn pods() -> [Value; 12] {
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "report", "uid": "1", "controller": true});
    let zones =
        json!({"matchExpressions": [{"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["b"]}]});
    let own = json!({
        "nodeSelector": {"disk": "ssd"},
        "tolerations": [{"key": "own", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [zones]}}},
    });
    let elsewhere = json!({"nodeSelector": {"nag.assignments.kube-valet.io/work": "jobs"}});
    [
        pod("plain"),
        pod("merged").label("app", "web").spec(own.clone()),
        pod("opted-out").label("app", "web").label("pod.initializer.kube-valet.io/protected", "true"),
        pod("job").with(json!({"metadata": {"ownerReferences": [job]}})),
        pod("gpu").request("nvidia.com/gpu", "1"),
        pod("tenant").namespace("shop").label("app", "local"),
        pod("leaves-its-pool").namespace("shop").spec(elsewhere),
        pod("has-no-home-zone").namespace("lab").label("app", "local"),
        pod("overwritten").namespace("lab").label("app", "overwritten").spec(own.clone()),
        pod("defaulted").namespace("lab").label("app", "defaulted"),
        pod("not-defaulted").namespace("lab").label("app", "defaulted").spec(own),
        pod("early").namespace("lab").label("app", "early"),
    ]
    .map(Into::into)
}

/// The items of a list of built-in objects do not say their kind.
fn with_kind(mut object: Value, kind: &str) -> Value {
    if object["kind"].is_null() {
        (object["apiVersion"], object["kind"]) = (json!("v1"), json!(kind));
    }
    object
}

fn without_server_metadata(mut object: Value) -> Value {
    let assigned = ["uid", "resourceVersion", "creationTimestamp", "generation", "managedFields"];
    object["metadata"].as_object_mut().unwrap().retain(|key, _| !assigned.contains(&key.as_str()));
    object
}
