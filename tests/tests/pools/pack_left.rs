//! PackLeft with the real scheduler.

use std::time::Instant;

use serde_json::json;
use valet_api::keys::PACK_LEFT_PREFIX;

use crate::site::*;

/// Packs the site's nodes, and returns the key of their states.
fn pack(site: &Site) -> String {
    site.set_group(json!({"defaultAssignment": {"name": "p", "schedulingMode": "PackLeft"}}));
    format!("{PACK_LEFT_PREFIX}{}", site.name)
}

#[test]
fn pods_fill_one_node_before_the_next_and_the_metric_follows_the_nodes() {
    let site = Site::new("packed");
    site.add_nodes("abcd");
    let key = pack(&site);
    site.wait_labels(&key, "Deny Deny Avoid Use");
    for (at, node) in "ddddcccc".chars().enumerate() {
        site.create(site.pod(&at.to_string()).request("cpu", "2"));
        assert_eq!(site.wait_bound(&site.id(&at.to_string())), site.id(&node.to_string()));
    }
    site.wait_labels(&key, "Deny Avoid Use Use");

    let fullness = |node, state| {
        let labels = [
            ("node_assignment_group", "packed"),
            ("node_assignment", "p"),
            ("node_name", node),
            ("pack_left_state", state),
        ];
        site.controller().metric("kubevalet_packleft_full_percent", &labels)
    };
    let series = || [fullness("packed-c", "Use"), fullness("packed-c", "Avoid"), fullness("packed-a", "Deny")];
    site.eventually("the metric has the new states", || equal(series(), [Some(1.0), None, Some(0.0)]));
    site.delete("Node", "packed-a");
    site.eventually("the node's series has gone", || equal(series(), [Some(1.0), None, None]));
    site.delete(GROUP, site.name);
    site.eventually("the group's series have gone", || !site.controller().metrics().contains("\"packed\""));
}

#[test]
fn a_pod_too_large_for_every_open_node_is_bound() {
    let site = Site::new("large");
    site.add_nodes("abcd");
    for node in ["c", "d"] {
        site.create(site.pod(node).request("cpu", "4").on_node(&site.id(node)));
    }
    let key = pack(&site);
    site.wait_labels(&key, "Deny Deny Avoid Use");

    let began = Instant::now();
    site.create(site.pod("pod").request("cpu", "6"));
    site.wait_bound(&site.id("pod"));
    println!("the large pod was bound after {:?}", began.elapsed());
    site.eventually("no node stays open for it", || {
        let states = site.labels(&key);
        equal(["Use", "Avoid", "Deny"].map(|state| states.matches(state).count()), [1, 1, 2])
    });
}

#[test]
fn a_deployment_with_one_replica_to_a_node_is_bound_in_full() {
    let site = Site::new("apart");
    site.add_nodes("abcdef");
    site.wait_labels(&pack(&site), "Deny Deny Deny Deny Avoid Use");
    let term = json!({"labelSelector": {"matchLabels": {"site": "apart"}}, "topologyKey": "kubernetes.io/hostname"});
    let apart = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});

    let began = Instant::now();
    site.create(site.pod("web").request("cpu", "100m").spec(json!({"affinity": apart})).workload("Deployment", 6));
    site.eventually("every replica is bound", || {
        let pods = site.list_labelled("Pod", "site=apart");
        equal(pods.iter().filter(|pod| pod["spec"]["nodeName"].is_string()).count(), 6)
    });
    println!("six replicas were bound after {:?}", began.elapsed());
}

#[test]
fn a_pod_of_unknown_needs_opens_a_node_and_explain_promises_none_while_paused() {
    let site = Site::new("devices");
    site.add_nodes("abc");
    let key = pack(&site);
    site.wait_labels(&key, "Deny Avoid Use");
    site.create(site.pod("dra").request("deviceclass.resource.kubernetes.io/gpu", "1"));
    site.wait_labels(&key, "Avoid Avoid Use");
    site.delete("Pod", &site.id("dra"));
    site.wait_labels(&key, "Deny Avoid Use");

    site.patch(GROUP, site.name, json!({"spec": {"paused": true}}));
    site.wait_reason("Paused");
    site.create(site.pod("pinned").spec(json!({"nodeSelector": {"kubernetes.io/hostname": site.id("a")}})));
    let explained = site.valetctl(&["explain", &site.id("pinned")]);
    assert!(
        explained.code == 1 && explained.stdout.contains("opens none while nag/devices is paused"),
        "{}",
        explained.stdout
    );
}
