//! A replacement goes where it was planned.

use serde_json::{Value, json};

use crate::site::Site;
use crate::{ZONE, text, wait_ready};

fn nodes_of(site: &Site, workload: &str) -> Vec<String> {
    let pods =
        site.list_in("Pod", site.name).into_iter().filter(|pod| pod["metadata"]["labels"]["workload-name"] == workload);
    let mut nodes = Vec::from_iter(pods.map(|pod| text(&pod["spec"]["nodeName"]).replace(&site.id(""), "")));
    nodes.sort();
    nodes
}

#[test]
fn a_small_pod_leaves_the_large_one_its_only_node() {
    for (name, kind) in [("sizes", "Deployment"), ("stateful-sizes", "StatefulSet")] {
        let site = Site::new(name);
        site.create(site.node("tight", "ssd").allocatable("cpu", "1"));
        let sized = |name, cpu| site.pod(name).request("cpu", cpu).workload(kind, 1);
        site.patch_status("Node", &site.id("old"), json!({"allocatable": {"cpu": "9"}}));
        let observer = site.run([sized("a-small", "1"), sized("large", "7500m")], 2);
        site.send_to("ssd");
        site.evict(json!({"singleReplica": "Evict"}));
        site.assert_moves(&observer, 2);
        wait_ready(&site, site.name, 2);
        assert_eq!([nodes_of(&site, "a-small"), nodes_of(&site, "large")], [["tight"], ["new"]]);
        for pod in site.list_in("Pod", site.name) {
            assert!(
                pod["spec"]["schedulingGates"].is_null() && !pod["spec"].to_string().contains("metadata.name"),
                "{pod}"
            );
        }
    }
}

/// Three pods on the old disks, one in each zone, and a new node in each.
fn spread_softly(site: &Site) -> Value {
    site.delete("Node", &site.id("old"));
    site.delete("Node", &site.id("new"));
    for zone in ["a", "b", "c"] {
        site.create_all([site.node(&format!("old-{zone}"), "hdd").zone(zone), site.node(zone, "ssd").zone(zone)]);
    }
    let selector = json!({"matchLabels": {"workload-name": "web"}});
    let spread =
        json!({"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": selector});
    site.pod("web").request("cpu", "1").spec(json!({"topologySpreadConstraints": [spread]})).workload("Deployment", 3)
}

#[test]
fn a_move_keeps_a_soft_spread_and_waits_for_room_in_its_zone() {
    let site = Site::new("zones");
    let observer = site.run([spread_softly(&site)], 3);
    assert_eq!(nodes_of(&site, "web"), ["old-a", "old-b", "old-c"]);
    site.patch_status("Node", &site.id("c"), json!({"allocatable": {"cpu": "500m"}}));
    site.send_to("ssd");
    site.evict(json!({}));
    let status = site.eventually("two have moved", || {
        Some(site.wait_status("Blocked", &[("NoRoom", 1)])).filter(|it| it["moved"] == 2)
    });
    assert!(text(&status["blocked"][0]["message"]).contains("spread"), "{status}");

    site.patch_status("Node", &site.id("c"), json!({"allocatable": {"cpu": "8"}}));
    site.assert_moves(&observer, 3);
    wait_ready(&site, site.name, 3);
    assert_eq!(nodes_of(&site, "web"), ["a", "b", "c"]);
}

#[test]
fn a_replacement_goes_to_the_node_that_its_pod_prefers() {
    let site = Site::new("prefers");
    site.create_all([
        site.node("shunned", "ssd").label("fast", "yes").taint("a", "", "PreferNoSchedule"),
        site.node("z", "ssd").label("fast", "yes"),
    ]);
    let term = json!({"weight": 50, "preference": {"matchExpressions": [{"key": "fast", "operator": "Exists"}]}});
    let affinity = json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}});
    let observer = site.run([site.pod("web").spec(json!({"affinity": affinity})).workload("Deployment", 2)], 2);
    site.send_to("ssd");
    site.evict(json!({}));
    site.assert_moves(&observer, 2);
    assert_eq!(site.nodes_in_use(), ["z".to_owned()].into());
}
