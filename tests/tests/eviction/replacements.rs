//! A pod stays if the scheduler would find its replacement no node, whichever filter is the cause.

use serde_json::{Value, json};
use valet_tests::{PodBuilder, bound_claim, is_ready};

use crate::site::Site;
use crate::{ZONE, text, wait_ready, with, with_claims};

const HOST: &str = "kubernetes.io/hostname";

fn object(api_version: &str, kind: &str, name: &str, fields: Value) -> Value {
    with(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}), fields)
}

fn set_cpus(site: &Site, node: &str, cpus: &str) {
    site.patch_status("Node", &site.id(node), json!({"allocatable": {"cpu": cpus}}));
}

/// A pod that no rule and no policy of the site selects.
fn bystander(site: &Site, name: &str) -> PodBuilder {
    site.pod(&site.id(name)).namespace("kube-system")
}

fn run_on(site: &Site, node: &str, pod: PodBuilder) {
    let name = format!("kube-system/{}", text(&site.create(pod.on_node(&site.id(node)))["metadata"]["name"]));
    site.eventually("the bystander runs", || is_ready(&site.get("Pod", &name)));
}

/// Runs two pods, sends them to the node `new`, and checks that they stay for this reason.
#[track_caller]
fn assert_stays(site: &Site, workload: Value, reason: &str) -> Value {
    let observer = site.run([workload], 2);
    site.send_to("ssd");
    site.evict(json!({}));
    site.assert_blocked(&observer, &[(reason, 2)])
}

/// A StatefulSet's claims, with volumes that these fields describe.
fn create_volumes(site: &Site, fields: impl Fn(&str) -> Value) {
    for name in ["data-db-0", "data-db-1"] {
        let [mut volume, claim] = bound_claim(site.name, name, ("site", site.name));
        volume["spec"]["local"].take();
        site.create_all([with(volume, fields(name)), claim]);
    }
}

#[test]
fn from_1_34_the_new_node_has_no_device() {
    let site = Site::new("devices");
    let of_devices = |kind, spec| object("resource.k8s.io/v1", kind, site.name, json!({"spec": spec}));
    let selector = json!({"cel": {"expression": "device.driver == 'gpu.test'"}});
    let pool = json!({"name": "old", "generation": 1, "resourceSliceCount": 1});
    let devices = json!([{"name": "one"}, {"name": "two"}]);
    let request = json!({"name": "gpu", "exactly": {"deviceClassName": site.name}});
    let template = of_devices("ResourceClaimTemplate", json!({"spec": {"devices": {"requests": [request]}}}));
    site.create_all([
        of_devices("DeviceClass", json!({"selectors": [selector]})),
        of_devices(
            "ResourceSlice",
            json!({"driver": "gpu.test", "nodeName": site.id("old"), "pool": pool, "devices": devices}),
        ),
        with(template, json!({"metadata": {"namespace": site.name}})),
    ]);
    let claims = json!({"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": site.name}]});
    assert_stays(&site, site.pod("train").spec(claims).workload("StatefulSet", 2), "NoRoom");
}

#[test]
fn the_new_node_can_attach_no_more_volumes() {
    let site = Site::new("attach");
    let driver = json!({"name": "disk.test", "nodeID": "new", "allocatable": {"count": 0}});
    site.create(object("storage.k8s.io/v1", "CSINode", &site.id("new"), json!({"spec": {"drivers": [driver]}})));
    create_volumes(&site, |name| json!({"spec": {"csi": {"driver": "disk.test", "volumeHandle": name}}}));
    assert_stays(&site, with_claims(site.pod("db").workload("StatefulSet", 2)), "NoRoom");
}

#[test]
fn a_volumes_zone_label_rules_out_the_new_node() {
    let site = Site::new("labelled");
    for (node, zone) in [("old", "a"), ("new", "b")] {
        site.patch("Node", &site.id(node), json!({"metadata": {"labels": {ZONE: zone}}}));
    }
    create_volumes(&site, |_| json!({"metadata": {"labels": {ZONE: "a"}}, "spec": {"hostPath": {"path": "/data"}}}));
    assert_stays(&site, with_claims(site.pod("db").workload("StatefulSet", 2)), "Volume");
}

#[test]
fn two_replicas_share_a_volume_that_attaches_to_one_node() {
    let site = Site::new("shared-disk");
    site.create_all(bound_claim(site.name, "data", ("site", site.name)));
    let claim = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    let status = assert_stays(&site, site.pod("web").spec(claim).workload("Deployment", 2), "Volume");
    assert!(text(&status["blocked"][0]["message"]).contains("the claim data is ReadWriteOnce"), "{status}");
}

#[test]
fn the_rule_brings_a_runtime_class_with_an_overhead() {
    let site = Site::new("overhead");
    let fields = json!({"handler": "vm", "overhead": {"podFixed": {"cpu": "1"}}});
    site.create(object("node.k8s.io/v1", "RuntimeClass", site.name, fields));
    set_cpus(&site, "new", "1500m");
    let observer = site.run([site.pod("web").request("cpu", "1").workload("StatefulSet", 2)], 2);
    let own = json!({"matchLabels": {"kubernetes.io/metadata.name": site.name}});
    let scheduling = json!({"runtimeClassName": site.name});
    site.create(valet_tests::cluster_rule(site.name, json!({"namespaceSelector": own, "scheduling": scheduling})));
    site.send_to("ssd");
    site.evict(json!({}));
    site.assert_blocked(&observer, &[("NoRoom", 2)]);
}

#[test]
fn from_1_34_a_pod_that_was_shrunk_in_place_comes_back_at_its_templates_size() {
    let site = Site::new("shrunk");
    set_cpus(&site, "new", "1");
    let observer = site.run([site.pod("web").request("cpu", "2").workload("StatefulSet", 2)], 2);
    let container = json!({"name": "main", "image": "example.com/app", "resources": {"requests": {"cpu": "250m"}}});
    for name in ["web-0", "web-1"] {
        let path = format!("/api/v1/namespaces/{}/pods/{name}/resize", site.name);
        let mut pod = site.get("Pod", &site.path(name));
        pod["spec"]["containers"][0] = with(pod["spec"]["containers"][0].take(), container.clone());
        // A kubelet that can resize reports each container's resources.
        let reported =
            with(container.clone(), json!({"imageID": "", "ready": true, "restartCount": 0, "state": {"running": {}}}));
        site.patch_status("Pod", &site.path(name), json!({"containerStatuses": [reported]}));
        site.request("PATCH", &path, &json!({"spec": {"containers": pod["spec"]["containers"]}})).unwrap();
    }
    site.send_to("ssd");
    site.evict(json!({}));
    site.assert_blocked(&observer, &[("NoRoom", 2)]);
}

#[test]
fn the_new_nodes_room_is_held_for_a_nominated_pod() {
    let site = Site::new("nominated");
    let gate = json!({"schedulingGates": [{"name": "example.com/wait"}]});
    site.create(bystander(&site, "first").request("cpu", "8").spec(gate));
    site.patch_status("Pod", "kube-system/nominated-first", json!({"nominatedNodeName": site.id("new")}));
    assert_stays(&site, site.pod("web").request("cpu", "1").workload("StatefulSet", 2), "NoRoom");
}

#[test]
fn two_affinity_terms_need_one_pod_that_matches_both() {
    let site = Site::new("terms");
    run_on(&site, "old", bystander(&site, "both").label("cache", "terms").label("queue", "terms"));
    run_on(&site, "new", bystander(&site, "cache").label("cache", "terms"));
    run_on(&site, "new", bystander(&site, "queue").label("queue", "terms"));
    let term = |key: &str| json!({"topologyKey": HOST, "namespaces": ["kube-system"], "labelSelector": {"matchLabels": {key: "terms"}}});
    let near =
        json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term("cache"), term("queue")]}});
    assert_stays(&site, site.pod("web").spec(json!({"affinity": near})).workload("StatefulSet", 2), "NoRoom");
}

#[test]
fn room_that_a_placeholder_takes_counts_as_free() {
    let site = Site::new("placeholder");
    site.create(object("scheduling.k8s.io/v1", "PriorityClass", site.name, json!({"value": -10})));
    run_on(&site, "new", bystander(&site, "filler").request("cpu", "8").spec(json!({"priorityClassName": site.name})));
    let observer = site.run([site.pod("web").request("cpu", "1").workload("StatefulSet", 2)], 2);
    site.send_to("ssd");
    site.evict(json!({}));
    site.assert_moves(&observer, 2);
    assert_eq!(site.nodes_in_use(), ["new".to_owned()].into());
}

#[test]
fn a_label_that_an_operator_gives_its_primary_is_no_reason_to_move_it() {
    let site = Site::new("primary");
    site.delete("PodAssignmentRule", &site.path("disk"));
    site.sync_webhook();
    site.patch("Node", &site.id("new"), json!({"spec": {"unschedulable": true}}));
    let observer = site.run(["db", "web"].map(|name| site.pod(name).workload("StatefulSet", 2)), 4);
    site.patch("Node", &site.id("new"), json!({"spec": {"unschedulable": false}}));
    site.patch("Pod", &site.path("db-0"), json!({"metadata": {"labels": {"role": "primary"}}}));
    let on_ssd = |name, labels| {
        valet_tests::rule(
            site.name,
            name,
            json!({"targetLabels": labels, "scheduling": {"nodeSelector": {"disk": "ssd"}}}),
        )
    };
    site.create_all([on_ssd("primary", json!({"role": "primary"})), on_ssd("web", json!({"workload-name": "web"}))]);
    site.evict(json!({}));
    site.assert_moves(&observer, 2);
    wait_ready(&site, site.name, 4);
    assert!(observer.removed().iter().all(|pod| pod["metadata"]["labels"]["workload-name"] == "web"));
}
