//! Which nodes a pool gets and gives up.

use serde_json::{Value, json};
use valet_planner::cluster::Node;

use crate::story::*;

fn one(more: Value) -> Object {
    let mut pool = json!({"name": "p", "numDesired": 1});
    pool.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    pools(json!([pool]))
}

fn three(take: &str, web: u32) -> Object {
    let db = json!({"name": "db", "numDesired": 1, "takeNodes": take});
    pools(json!([db, {"name": "web", "numDesired": web}, {"name": "batch", "numDesired": 1}]))
}

#[test]
fn a_higher_assignment_takes_what_is_given_up_then_a_free_node_then_from_the_lowest() {
    let members = [node("b").in_pool("web"), node("c").in_pool("batch")];
    let with_free = || nodes("a").into_iter().chain(members.clone());
    assert_eq!(cluster(three("Any", 0), with_free()).moves(), ["b>db Short"]);
    assert_eq!(cluster(three("Any", 1), with_free()).moves(), ["a>db Short"]);
    assert_eq!(cluster(three("Any", 1), members.clone()).moves(), ["c>db TakenByHigher"]);
    assert_eq!(cluster(three("Free", 1), members).moves(), NOTHING);
}

#[test]
fn take_nodes_empty_overlooks_only_daemon_set_mirror_and_finished_pods() {
    let mirror = pod("1").set("metadata.annotations", json!({"kubernetes.io/config.mirror": "x"}));
    let pods = [
        pod("0").on("a"),
        pod("1").on("b").set("metadata.deletionTimestamp", json!(at(0))),
        pod("1").on("c").of_daemon_set(),
        mirror.on("c"),
        pod("1").on("c").set("status.phase", "Succeeded"),
    ];
    let group = one(json!({"numDesired": 3, "takeNodes": "Empty"}));
    assert_eq!(cluster(group, nodes("abc")).running(pods).moves(), ["c>p Short"]);
}

#[test]
fn only_an_assignment_that_taints_or_is_exclusive_looks_for_the_emptiest_node() {
    for (pool, taken) in
        [(json!({}), "a"), (json!({"mode": "LabelAndTaint"}), "b"), (json!({"access": "Exclusive"}), "b")]
    {
        let pods = [pod("5").on("a"), pod("1").on("b"), pod("2").on("c")];
        assert_eq!(cluster(one(pool), nodes("abc")).running(pods).moves(), [format!("{taken}>p Short")]);
    }
}

#[test]
fn a_surplus_gives_up_the_unavailable_and_then_the_emptiest() {
    let nodes = [node("a"), node("b"), node("c").not_ready_since(0)].map(|node| node.in_pool("p"));
    let pods = [pod("2").on("a"), pod("1").on("b"), pod("9").on("c")];
    assert_eq!(cluster(one(json!({})), nodes).running(pods).moves(), ["b> Surplus", "c> Surplus"]);
}

#[test]
fn no_node_is_chosen_by_emptiness_without_pod_data() {
    let members = || nodes("ab").into_iter().map(|node| node.in_pool("p")).collect();
    for (pool, nodes, waits) in [
        (json!({}), nodes("ab"), false),
        (json!({"numDesired": 0, "releaseNodes": "Now"}), members(), false),
        (json!({"numDesired": 0}), members(), true),
        (json!({}), members(), true),
        (json!({"mode": "LabelAndTaint"}), nodes("ab"), true),
        (json!({"takeNodes": "Empty"}), nodes("ab"), true),
        (json!({"schedulingMode": "PackLeft"}), nodes("ab"), true),
    ] {
        let plan = cluster(one(pool.clone()), nodes).with_pods_in(Gap::NotListed).plan(0);
        assert_eq!((plan.needs_pods, plan.writes.is_empty()), (true, waits), "{pool}");
    }
}

#[test]
fn a_member_is_replaced_when_its_grace_ends_and_the_plan_says_when_that_is() {
    let cluster = cluster(one(json!({})), [node("a").in_pool("p").not_ready_since(0), node("b")]);
    let within = cluster.plan(119);
    assert_eq!((made(&within).len(), within.again_at), (0, Some(at(120))));
    assert_eq!(made(&cluster.plan(120)), ["a> NotReady", "b>p Short"]);
}

#[test]
fn a_node_on_its_way_out_has_no_grace() {
    for member in [
        node("a").taint("ToBeDeletedByClusterAutoscaler", "1", "NoSchedule"),
        node("a").taint("karpenter.sh/disrupted", "", "NoSchedule"),
        node("a").set("metadata.deletionTimestamp", json!(at(0))),
    ] {
        let group = one(json!({})).set("spec.cordonGraceSeconds", 600);
        assert_eq!(cluster(group, [member.in_pool("p").cordoned(), node("b")]).moves(), ["a> Removal", "b>p Short"]);
    }
}

#[test]
fn a_cordon_is_dated_by_its_taint_or_else_by_when_it_was_first_seen() {
    let group = one(json!({})).set("spec.cordonGraceSeconds", 30);
    let member = node("a").in_pool("p").cordoned();
    let taint = json!([{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": at(-10)}]);
    let dated = cluster(group.clone(), [member.clone().set("spec.taints", taint), node("b")]);
    assert_eq!(dated.plan(0).again_at, Some(at(20)));

    let mut undated = cluster(group, [member.clone(), node("b")]);
    let mut first: Node = member.view();
    first.follow(None, at(0));
    undated.nodes[0].follow(Some(&first), at(25));
    assert_eq!(made(&undated.plan(30)), ["a> Cordoned", "b>p Short"]);
}

#[test]
fn an_unavailable_member_keeps_its_place_until_it_is_replaced() {
    let nodes = [node("a").in_pool("p").cordoned(), node("b").in_pool("p").cordoned(), node("c"), node("d").cordoned()];
    assert_eq!(cluster(one(json!({"numDesired": 2})), nodes).moves(), ["a> Cordoned", "c>p Short"]);
}

fn zoned(name: &str) -> Object {
    node(name).label("zone", &name[..1])
}

#[test]
fn members_are_spread_and_nodes_without_the_label_come_last() {
    let nodes = || [node("0"), zoned("a1"), zoned("a2"), zoned("a3"), zoned("b1")];
    let spread = |num| cluster(one(json!({"numDesired": num, "spreadBy": "zone"})), nodes()).moves();
    assert_eq!(spread(2), ["a1>p Short", "b1>p Short"]);
    assert_eq!(spread(4), ["a1>p Short", "a2>p Short", "a3>p Short", "b1>p Short"]);
}

#[test]
fn spreading_swaps_members_but_never_uncovers_capacity() {
    let group = one(json!({"numDesired": 2, "spreadBy": "zone", "capacityDesired": {"cpu": "20"}}));
    let with = |free| cluster(group.clone(), [zoned("a1").in_pool("p"), zoned("a2").in_pool("p"), free]).moves();
    assert_eq!(with(zoned("b1")), ["a1> Spread", "b1>p Spread"]);
    assert_eq!(with(zoned("b1").offering("cpu", "9")), NOTHING);
}
