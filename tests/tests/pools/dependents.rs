//! Nodes keep their labels for the pods that depend on them.

use serde_json::json;
use valet_tests::{bound_claim, group, with_claims};

use crate::site::*;

/// Binds the claim `data-db-ORDINAL` to a local volume on the node, as the volume controllers would.
fn local_volume(site: &Site, ordinal: usize, node: &str) {
    let claim = format!("data-{}-{ordinal}", site.id("db"));
    site.create_all(bound_claim("default", &claim, ("kubernetes.io/hostname", &site.id(node))));
}

#[test]
fn after_a_rolling_drain_of_every_node_each_stateful_pod_is_back_on_its_volume() {
    let site = Site::new("volumes");
    site.add_nodes("abcd");
    let pool = json!({"name": "p", "numDesired": 2, "mode": "LabelAndTaint", "releaseNodes": "Now"});
    site.set_group(json!({"maxMovesPerMinute": 0, "assignments": [pool]}));
    site.wait_pools("p p - -");
    local_volume(&site, 0, "a");
    local_volume(&site, 1, "b");
    let quick = json!({"terminationGracePeriodSeconds": 0});
    let mut set = site.pod_in("db", "p").spec(quick.clone()).workload("StatefulSet", 2);
    set["spec"]["podManagementPolicy"] = "Parallel".into();
    set = with_claims(set);
    // These gather on the node that stands in, which then has more dependent pods than any other.
    site.create_all([set, site.pod_in("web", "p").spec(quick).workload("Deployment", 8)]);
    let wait_at_home = || {
        for (pod, node) in [("db-0", "a"), ("db-1", "b")] {
            let bound =
                || site.try_get("Pod", &site.id(pod)).map(|pod| pod["spec"]["nodeName"].clone()).unwrap_or_default();
            site.eventually(&format!("{pod} is on {node}"), || equal(bound(), site.id(node)));
        }
    };
    wait_at_home();

    for (node, while_drained) in [("a", 3), ("b", 3), ("c", 2), ("d", 2)] {
        site.kubectl(&["drain", &site.id(node)]).success();
        site.eventually("a node stands in", || members(&site.nodes(), &site.key(), "p") == while_drained);
        site.kubectl(&["uncordon", &site.id(node)]).success();
        wait_at_home();
        site.wait_pools("p p - -");
    }
}

#[test]
fn a_short_cordon_leaves_a_running_pod_its_label() {
    let site = Site::new("cordoned");
    site.add_nodes("ab");
    site.set_group(json!({"assignments": [{"name": "p", "numDesired": 1}]}));
    site.create(site.pod_in("app", "p"));
    assert_eq!(site.wait_bound(&site.id("app")), site.id("a"));
    let recording = site.record();
    site.cordon("a", true);
    site.wait_pools("p p");
    site.wait_message("keeping their label for now: cordoned-a (1 pod, such as default/cordoned-app)");
    site.cordon("a", false);
    site.wait_pools("p -");
    assert!(recording.states().iter().all(|nodes| label(&nodes[0], &site.key()) == Some("p")));
}

#[test]
fn under_idle_a_node_takes_no_new_pod_and_leaves_after_its_last_and_valetctl_says_so() {
    let site = Site::alone("releasing");
    site.add_nodes("ab");
    let spec = |size, release| json!({"targetLabels": {"site": site.name}, "assignments": [{"name": "p", "numDesired": size, "releaseNodes": release}]});
    site.set_group(spec(2, "Idle"));
    site.wait_pools("p p");
    site.create_all(
        [("job", "a"), ("one", "b"), ("two", "b")].map(|(pod, node)| site.pod_in(pod, "p").on_node(&site.id(node))),
    );

    let plan = |release| {
        site.valetctl_with_input(&["plan", "-f", "-"], &group(site.name, spec(1, release)).to_string()).stdout
    };
    let (at_once, patient) = (plan("Now"), plan("Idle"));
    assert!(at_once.contains("which releaseNodes: Idle would prevent: default/releasing-job"), "{at_once}");
    assert!(
        patient.contains("the node was surplus (after 1 dependent pod)") && !patient.contains("would prevent"),
        "{patient}"
    );

    site.set_group(spec(1, "Idle"));
    site.wait_message("leaving once no pod depends on them: releasing-a (1 pod, such as default/releasing-job)");
    site.eventually("it is tainted", || {
        equal(taints(&site.nodes()[0]), ["leaving.kube-valet.io/releasing=:NoSchedule"])
    });
    site.create(site.pod_in("new", "p"));
    assert_eq!(site.wait_bound(&site.id("new")), site.id("b"));
    let explained = site.valetctl(&["explain", &site.id("job")]);
    assert!(
        explained.code == 1 && explained.stdout.contains("depends on a node that is leaving its pool"),
        "{}",
        explained.stdout
    );

    site.controller().restart();
    site.wait_caught_up();
    assert_eq!(site.labels(&site.key()), "p p");
    site.delete("Pod", &site.id("job"));
    site.wait_pools("- p");
    assert_eq!(taints(&site.nodes()[0]), [""; 0]);

    let mut impatient = spec(0, "Idle");
    impatient["assignments"][0]["releaseTimeoutSeconds"] = 2.into();
    site.set_group(impatient);
    site.wait_pools("- -");
}

#[test]
fn by_default_a_surplus_member_keeps_its_label_for_its_pods_and_still_takes_those_with_no_other_room() {
    let site = Site::new("shrinks");
    site.add_nodes("ab");
    let sized = |size| json!({"targetLabels": {"site": site.name}, "assignments": [{"name": "p", "numDesired": size}]});
    site.set_group(sized(2));
    site.wait_pools("p p");
    let pods = [("job", "a"), ("one", "b"), ("two", "b")];
    site.create_all(pods.map(|(pod, node)| site.pod_in(pod, "p").request("cpu", "3").on_node(&site.id(node))));
    let remedy = "an eviction policy or valetctl evict moves those pods";
    let plan = site.valetctl_with_input(&["plan", "-f", "-"], &group(site.name, sized(1)).to_string()).stdout;
    assert!(plan.contains("(after 1 dependent pod)") && plan.contains(remedy), "{plan}");

    site.set_group(sized(1));
    site.wait_message(&format!("shrinks-a (1 pod, such as default/shrinks-job); {remedy}"));
    site.eventually("it is tainted", || {
        equal(taints(&site.nodes()[0]), ["leaving.kube-valet.io/shrinks=:PreferNoSchedule"])
    });
    for (pod, cpu, node) in [("small", "1", "b"), ("large", "4", "a")] {
        site.create(site.pod_in(pod, "p").request("cpu", cpu).spec(json!({"terminationGracePeriodSeconds": 0})));
        assert_eq!(site.wait_bound(&site.id(pod)), site.id(node));
    }

    site.delete("Pod", &site.id("job"));
    site.wait_message("shrinks-a (1 pod, such as default/shrinks-large)");
    site.delete("Pod", &site.id("large"));
    site.wait_pools("- p");
    assert_eq!(taints(&site.nodes()[0]), [""; 0]);
}

/// Has the pool `p` of one node run the StatefulSet `db` on `a`, with a volume that the zone `east` reaches.
fn run_zonal_database(site: &Site) -> impl Fn(&str) {
    site.set_group(json!({"assignments": [{"name": "p", "numDesired": 1}]}));
    site.wait_pools("p -");
    let claim = format!("data-{}-0", site.id("db"));
    site.create_all(bound_claim("default", &claim, ("topology.kubernetes.io/zone", "east")));
    let quick = json!({"terminationGracePeriodSeconds": 0});
    site.create(with_claims(site.pod_in("db", "p").spec(quick).workload("StatefulSet", 1)));
    |node| {
        let bound = || site.try_get("Pod", &site.id("db-0")).map(|pod| pod["spec"]["nodeName"].clone());
        site.eventually(&format!("the database is on {node}"), || equal(bound().unwrap_or_default(), site.id(node)));
    }
}

#[test]
fn a_drained_member_is_replaced_in_the_zone_of_its_pods_volume() {
    let site = Site::new("zonal");
    site.create_all([site.node("a").zone("east"), site.node("b").zone("west")]);
    let wait_on = run_zonal_database(&site);
    wait_on("a");
    site.create(site.node("c").zone("east"));
    site.wait_caught_up();
    let untouched = site.versions()[1].clone();
    // Between the old pod and the new one nothing shows the zone. A member that is picked then is swapped, as below.
    site.kubectl(&["cordon", &site.id("a")]).success();
    site.wait_pools("p - p");
    site.kubectl(&["drain", &site.id("a")]).success();
    wait_on("c");
    site.delete("Node", &site.id("a"));
    site.wait_pools("- p");
    assert_eq!(site.versions()[0], untouched, "the node in the other zone never joined");
}

#[test]
fn a_pool_swaps_a_member_for_a_node_that_comes_later_in_the_zone_of_a_waiting_pod() {
    let site = Site::new("swapped");
    site.create_all([site.node("a").zone("east"), site.node("b").zone("west")]);
    let wait_on = run_zonal_database(&site);
    wait_on("a");
    site.kubectl(&["drain", &site.id("a")]).success();
    site.delete("Node", &site.id("a"));
    site.wait_pools("p");
    site.wait_message("no member in service reaches the volumes of 1 pod");

    site.create(site.node("c").zone("east"));
    wait_on("c");
    site.wait_pools("- p");
    site.wait_reason("Satisfied");
}
