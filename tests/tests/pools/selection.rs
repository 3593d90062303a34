//! Which nodes a pool takes in an untidy cluster.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use valet_api::keys::assignment_key;
use valet_tests::cluster_rule;

use crate::site::*;

const GRACE: i64 = 10;

#[test]
fn a_pool_takes_usable_nodes_before_idle_ones_that_others_have_tainted() {
    let site = Site::new("untidy");
    site.create_all([("a", "gpu"), ("b", "windows")].map(|(name, key)| site.node(name).taint(key, "", "NoSchedule")));
    site.create_all([site.node("c").label("arch", "arm"), site.node("d"), site.node("e")]);
    site.create_all(["c", "d", "e"].map(|node| site.pod(node).request("cpu", "1").on_node(&site.id(node))));
    let not_arm = json!({"matchExpressions": [{"key": "arch", "operator": "NotIn", "values": ["arm"]}]});
    site.set_group(
        json!({"assignments": [{"name": "p", "numDesired": 2, "mode": "LabelAndTaint", "targetSelector": not_arm}]}),
    );
    site.wait_pools("- - - p p");
    site.create(site.pod_in("job", "p"));
    site.wait_bound(&site.id("job"));
}

#[test]
fn a_tenants_new_pool_forms_where_its_pods_are_although_the_rule_comes_after_the_group() {
    let site = Site::new("forming");
    site.add_nodes("abcd");
    let pods = [("one", "c"), ("two", "d"), ("three", "d")];
    site.create_all(pods.map(|(name, node)| site.pod(name).label("tenant", site.name).on_node(&site.id(node))));
    site.set_group(json!({"assignments": [{"name": "p", "numDesired": 2, "access": "Exclusive"}]}));
    let pools = json!([{"group": site.name, "assignments": ["p"]}]);
    site.create(cluster_rule(
        site.name,
        json!({"enforced": true, "targetLabels": {"tenant": site.name}, "scheduling": {"pools": pools}}),
    ));
    site.wait_pools("- - p p");
    site.delete("ClusterPodAssignmentRule", site.name);
}

#[test]
fn new_nodes_that_bring_a_random_value_lose_their_startup_taint_unpaced() {
    let site = Site::new("karpenter");
    site.set_group(
        json!({"maxMovesPerMinute": 1, "startupTaint": "example.com/new", "defaultAssignment": {"name": "p"}}),
    );
    let new = |number: usize| site.node(&number.to_string()).label(&site.key(), &format!("{number}0815"));
    site.create_all((0..50).map(|number| new(number).taint("example.com/new", "", "NoSchedule")));
    site.eventually("all are open", || site.nodes().iter().all(|node| taints(node).is_empty()));
    assert_eq!(site.wait_reason("Satisfied")["recentMoves"], json!(null));
    site.delete(GROUP, site.name);
}

#[test]
fn groups_in_a_circle_write_a_new_node_once_or_stop() {
    let site = Site::new("circle");
    let (first, second) = (site.id("first"), site.id("second"));
    let selecting = |other: &str, operator: &str| {
        let selector = json!({"matchExpressions": [{"key": assignment_key(other), "operator": operator}]});
        json!({"targetSelector": selector, "defaultAssignment": {"name": "p"}})
    };
    site.set_named_group(&first, selecting(&second, "DoesNotExist"));
    site.set_named_group(&second, selecting(&first, "DoesNotExist"));
    for name in [&first, &second] {
        wait_reason(&site, GROUP, name, "Satisfied");
    }
    let recording = site.record();
    site.add_nodes("a");
    site.wait_labels(&assignment_key(&first), "p");

    site.set_named_group(&second, selecting(&first, "Exists"));
    for name in [&first, &second] {
        wait_reason(&site, GROUP, name, "Unstable");
    }
    site.wait_caught_up();
    assert_eq!(recording.states().len(), 2, "its creation, and one write");
}

#[test]
fn after_a_wide_outage_the_pool_has_the_members_that_it_had() {
    let site = Site::new("outage");
    site.add_nodes("abcdef");
    site.set_group(json!({"notReadyGraceSeconds": 3600, "assignments": [{"name": "p", "numDesired": 2}]}));
    site.wait_pools("p p - - - -");
    // Times are in whole seconds, and a node that is Ready as of its creation has not come back.
    let later = Timestamp::now() + SignedDuration::from_secs(1);
    site.eventually("a second has passed", || Timestamp::now() > later);
    let recording = site.record();
    "abcdef".chars().for_each(|name| site.set_ready(&name.to_string(), false));
    site.patch(GROUP, site.name, json!({"spec": {"notReadyGraceSeconds": GRACE}}));
    let expired = Timestamp::now() + SignedDuration::from_secs(GRACE + 1);
    site.eventually("the grace has passed", || Timestamp::now() > expired);

    "fedc".chars().for_each(|name| site.set_ready(&name.to_string(), true));
    site.wait_caught_up();
    "ba".chars().for_each(|name| site.set_ready(&name.to_string(), true));
    site.wait_caught_up();
    assert_eq!((site.labels(&site.key()), recording.states().len()), ("p p - - - -".to_owned(), 12));
}
