//! Choosing nodes by a pool's selector, by their taints, and by what runs on them.

use serde_json::{Value, json};

use crate::story::*;

fn on_arm(num: u32) -> Object {
    pools(json!([{"name": "p", "numDesired": num, "targetSelector": {"matchLabels": {"arch": "arm"}}}]))
}

#[test]
fn a_pool_takes_only_nodes_that_its_selector_matches_and_a_member_that_stops_matching_leaves_paced() {
    let nodes = [node("a"), node("b").label("arch", "arm"), node("c").in_pool("p")];
    let plan = cluster(on_arm(2), nodes.clone()).plan(0);
    assert_eq!(made(&plan), ["b>p Short", "c> NotSelected"]);

    let spent = on_arm(2).set("status.recentMoves", json!([{"time": at(0), "count": 20}]));
    assert_eq!(cluster(spent, nodes).moves(), ["b>p Short"]);
}

#[test]
fn the_default_gets_only_the_nodes_that_its_selector_matches() {
    let group = group(json!({"defaultAssignment": {"name": "p", "targetSelector": {"matchLabels": {"arch": "arm"}}}}));
    let nodes = [node("a"), node("b").label("arch", "arm"), node("c").in_pool("p")];
    assert_eq!(cluster(group, nodes).moves(), ["b>p LeftOver", "c> NotSelected"]);
}

#[test]
fn a_node_with_someone_elses_taint_is_taken_last_however_empty_it_is() {
    let group = |num| pools(json!([{"name": "p", "numDesired": num, "mode": "LabelAndTaint"}]));
    let nodes = [node("a").taint("gpu", "", "NoSchedule"), node("b").taint("soft", "", "PreferNoSchedule"), node("c")];
    let moves = |num| cluster(group(num), nodes.clone()).running([pod("5").on("b"), pod("1").on("c")]).moves();
    assert_eq!(moves(2), ["b>p Short", "c>p Short"]);
    assert_eq!(moves(3).len(), 3);
}

fn tenants() -> Object {
    let pools = ["x", "y"].map(|name| json!({"name": name, "numDesired": 1, "access": "Exclusive"}));
    crate::story::pools(json!(pools))
}

fn sending(tenant: &str) -> Value {
    json!({"targetLabels": {"tenant": tenant}, "scheduling": {"pools": [{"group": "g", "assignments": [tenant]}]}})
}

fn busy(group: Object) -> Cluster {
    let of = |tenant, node| pod("1").label("tenant", tenant).on(node);
    let pods = [of("y", "b"), of("y", "b"), of("x", "b"), of("x", "c"), of("x", "c"), of("x", "d"), of("other", "d")];
    cluster(group, nodes("abcd")).running(pods)
}

#[test]
fn a_new_pool_forms_where_the_pods_are_that_todays_rules_send_to_it() {
    assert_eq!(busy(tenants()).with_rules(["x", "y"].map(sending)).moves(), ["b>y Short", "c>x Short"]);
}

#[test]
fn a_new_group_waits_a_moment_for_the_rules_that_are_applied_with_it() {
    let new = || busy(tenants().set("metadata.creationTimestamp", json!(at(0))));
    let early = new().with_rules([]).plan(1);
    assert_eq!((made(&early).len(), early.again_at), (0, Some(at(2))));
    assert_eq!(made(&new().with_rules([]).plan(2)).len(), 2);
    assert_eq!(new().with_rules(["x", "y"].map(sending)).moves(), ["b>y Short", "c>x Short"]);
}

#[test]
fn members_stay_although_other_nodes_would_suit_the_pods_better() {
    let mut cluster = busy(tenants()).with_rules(["x", "y"].map(sending));
    (cluster.nodes[0], cluster.nodes[3]) = (node("a").in_pool("x").view(), node("d").in_pool("y").view());
    assert_eq!(cluster.moves(), NOTHING);
}
