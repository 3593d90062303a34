//! Pools while nodes are drained, fail and come back.

use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::site::*;

#[test]
fn draining_each_node_in_turn_leaves_a_pool_of_one_an_available_member() {
    let site = Site::new("drained");
    site.add_nodes("abcd");
    // The pace holds back the drained members' labels, and must not hold back their replacements.
    let pool = json!({"name": "p", "numDesired": 1, "mode": "LabelAndTaint"});
    site.set_group(json!({"maxMovesPerMinute": 2, "assignments": [pool]}));
    site.wait_pools("p - - -");
    for (member, after) in [("a", "- p - -"), ("b", "- - p -"), ("c", "- - p p")] {
        let began = Instant::now();
        site.kubectl(&["drain", &site.id(member)]).success();
        site.wait_pools(after);
        println!("replaced {member} {:?} after kubectl drain began", began.elapsed());
    }
    site.cordon("d", true);
    site.cordon("a", false);
    site.wait_pools("p - p p");
    site.delete(GROUP, site.name);
}

#[test]
fn a_member_is_replaced_only_once_it_has_been_not_ready_for_the_grace() {
    let site = Site::new("grace");
    site.add_nodes("ab");
    site.set_group(json!({"notReadyGraceSeconds": 3600, "assignments": [{"name": "p", "numDesired": 1}]}));
    site.wait_pools("p -");
    let recording = site.record();
    for (ready, available) in [(false, 0), (true, 1)] {
        site.set_ready("a", ready);
        site.eventually("the status shows it", || {
            site.wait_reason("Satisfied")["assignments"][0]["available"] == available
        });
    }
    site.wait_caught_up();
    assert_eq!(recording.states().len(), 2, "the only writes are the test's own");

    site.patch(GROUP, site.name, json!({"spec": {"notReadyGraceSeconds": 3}}));
    site.set_ready("a", false);
    site.wait_pools("- p");
    let since = site.nodes()[0]["status"]["conditions"][0]["lastTransitionTime"].take();
    assert!(Timestamp::now().duration_since(since.as_str().unwrap().parse().unwrap()).as_secs() >= 3);
}

#[test]
fn a_lost_zone_is_made_up_for_and_its_return_rebalances_at_a_pace_that_outlasts_a_restart() {
    let site = Site::alone("zones");
    let names = ["x1", "x2", "x3", "y1", "y2", "y3", "z1", "z2"];
    site.create_all(names.map(|name| site.node(name).zone(&name[..1])));
    let pool = json!({"name": "p", "numDesired": 6, "spreadBy": "topology.kubernetes.io/zone"});
    site.set_group(json!({"notReadyGraceSeconds": 0, "maxMovesPerMinute": 3, "assignments": [pool]}));
    site.wait_pools("p p - p p - p p");

    ["z1", "z2"].into_iter().for_each(|name| site.set_ready(name, false));
    site.wait_pools("p p p p p p - -");

    // Two of the minute's three moves are spent, so only one of the two swaps is due.
    ["z1", "z2"].into_iter().for_each(|name| site.set_ready(name, true));
    site.wait_pools("- p p p p p p -");
    site.controller().restart();
    site.wait_caught_up();
    let mut status = site.wait_reason("Moving");
    assert_eq!(site.labels(&site.key()), "- p p p p p p -");

    // Rather than wait out the minute, age the record until it has two seconds left.
    let due = Timestamp::from_second(Timestamp::now().as_second() + 2).unwrap();
    let mut recent = status["recentMoves"].take();
    recent.as_array_mut().unwrap().iter_mut().for_each(|it| it["time"] = json!(due - SignedDuration::from_mins(1)));
    site.patch_status(GROUP, site.name, json!({"recentMoves": recent}));
    site.wait_pools("- p p - p p p p");
    assert!(Timestamp::now() >= due);
    site.wait_reason("Satisfied");
}

#[test]
fn with_take_nodes_empty_a_node_changes_tenants_only_when_the_first_ones_pods_are_gone() {
    let site = Site::new("tenants");
    site.add_nodes("a");
    let tenants = |first: u32, second: u32| {
        let tenant = |name, num| json!({"name": name, "numDesired": num, "takeNodes": "Empty"});
        site.set_group(json!({"assignments": [tenant("second", second), tenant("first", first)]}));
    };
    site.create(site.pod("agent").workload("DaemonSet", 0));
    site.create(site.pod("work"));
    site.wait_bound(&site.id("work"));
    site.patch("Node", &site.id("a"), json!({"metadata": {"labels": {site.key(): "first"}}}));
    tenants(1, 0);
    site.wait_reason("Satisfied");
    site.eventually("both pods are bound", || {
        let pods = site.list_labelled("Pod", "site=tenants");
        equal(pods.iter().filter(|pod| pod["spec"]["nodeName"].is_string()).count(), 2)
    });

    tenants(0, 1);
    site.wait_reason("NotEnoughNodes");
    assert_eq!(site.labels(&site.key()), "-");
    site.delete("Pod", &site.id("work"));
    site.wait_pools("second");
}

#[test]
fn no_pod_reaches_a_node_with_a_startup_taint_before_its_labels_do() {
    let site = Site::new("startup");
    let pool = json!({"name": "p", "numDesired": 1, "mode": "LabelAndTaint"});
    site.set_group(
        json!({"startupTaint": "example.com/new", "assignments": [pool], "defaultAssignment": {"name": "rest"}}),
    );
    site.create(site.pod("eager"));
    let recording = site.record();
    for name in ["a", "b"] {
        site.create(site.node(name).ready(false).taint("example.com/new", "", "NoSchedule"));
    }
    site.wait_pools("rest rest");
    site.set_ready("a", true);
    site.wait_pools("p rest");
    site.set_ready("b", true);
    assert_eq!(site.wait_bound(&site.id("eager")), site.id("b"));

    let key = site.key();
    for node in
        recording.states().iter().flatten().filter(|node| !taints(node).contains(&"example.com/new=:NoSchedule".into()))
    {
        assert_eq!(node["status"]["conditions"][0]["status"], "True");
        assert_eq!(label(node, &key), Some(if node["metadata"]["name"] == "startup-a" { "p" } else { "rest" }));
    }
}
