//! What is written, and when: marks, pausing, deleting, startup taints and pacing.

use std::collections::BTreeSet;

use serde_json::json;
use valet_planner::catalog::Group;
use valet_planner::pools::{self, UnwritableNodes};

use crate::story::*;

fn tainting(num: u32, effect: &str) -> Object {
    pools(json!([{"name": "p", "numDesired": num, "mode": "LabelAndTaint", "taintEffect": effect}]))
}

fn members(names: &str) -> impl Iterator<Item = Object> {
    nodes(names).into_iter().map(|node| node.in_pool("p"))
}

#[test]
fn two_groups_share_one_write_that_names_its_version_and_keeps_foreign_taints_whole() {
    let foreign = json!({"key": "x", "effect": "NoExecute", "timeAdded": at(0), "future": 1});
    let node = node("a").set("spec.taints", json!([foreign])).label("nag.assignments.kube-valet.io/gone", "p");
    let plan = cluster(tainting(1, "NoSchedule"), [node]).and("h", tainting(1, "PreferNoSchedule")).plan(0);
    let other = "nag.assignments.kube-valet.io/h";
    let ours =
        [(KEY, "NoSchedule"), (other, "PreferNoSchedule")].map(|(k, e)| json!({"key": k, "value": "p", "effect": e}));
    assert_eq!(
        Vec::from_iter(plan.writes.iter().map(pools::NodeWrite::patch)),
        [json!({
            "metadata": {"resourceVersion": "7", "labels": {KEY: "p", other: "p"}},
            "spec": {"taints": [foreign, ours[0], ours[1]]},
        })]
    );
}

#[test]
fn marks_that_are_wrong_or_left_over_are_set_right() {
    let marked = |name| node(name).in_pool("p").taint(KEY, "p", "NoSchedule");
    let nodes = [
        marked("a").taint(KEY, "other", "NoExecute"),
        marked("b").label("nags.kube-valet.io/protected", "true"),
        node("c").in_pool("dropped").taint(KEY, "dropped", "NoSchedule"),
        node("d").taint(KEY, "p", "NoSchedule"),
    ];
    let mut cluster = cluster(tainting(1, "NoSchedule"), nodes);
    assert_eq!(made(&cluster.step(0)), ["a>p Retainted", "b> LeftGroup", "c> AssignmentDropped", "d> Retainted"]);
    assert_eq!(cluster.labels(KEY), "p - - -");
    assert_eq!(Vec::from_iter((0..4).flat_map(|node| cluster.taints(node))), [format!("{KEY}=p:NoSchedule")]);
}

#[test]
fn a_paused_or_invalid_group_writes_nothing_and_stops_no_other() {
    let paused = tainting(0, "NoSchedule").set("spec.paused", true);
    for (group, expected) in [(paused, "Paused"), (tainting(0, "Never"), "Invalid"), (group(json!(7)), "Invalid")] {
        let mut cluster = cluster(group, members("a")).and("h", pools(json!([{"name": "q", "numDesired": 1}])));
        let plan = cluster.step(0);
        assert_eq!((reason(&plan), made(&plan)), (expected, vec!["a>q Short".to_owned()]));
        assert_eq!(cluster.labels(KEY), "p");
    }
}

#[test]
fn deleting_cleans_at_once_unless_the_policy_is_orphan() {
    let deleted =
        tainting(3, "NoSchedule").set("spec.maxMovesPerMinute", 1).set("metadata.deletionTimestamp", json!(at(0)));
    for (group, left) in [
        (deleted.clone(), "- - -"),
        (deleted.clone().set("spec.paused", true), "- - -"),
        (deleted.clone().set("spec.assignments", "broken"), "- - -"),
        (deleted.set("spec.deletionPolicy", "Orphan").set("spec.assignments", "broken"), "p p p"),
    ] {
        let mut cluster = cluster(group, members("abc").map(|node| node.label(PACK_KEY, "p")));
        assert_eq!(cluster.step(0).groups[0].finished, left == "p p p");
        assert_eq!([cluster.labels(KEY), cluster.labels(PACK_KEY)], [left; 2]);
        assert!(cluster.plan(0).groups[0].finished);
    }
}

#[test]
fn only_valets_finalizers_are_added_and_released() {
    let old = json!(["other", "packleft.nag.finalizer.kube-valet.io"]);
    let group: Group = pools(json!([])).set("metadata.finalizers", old).view();
    assert_eq!(group.finalizers_to_hold().unwrap(), ["other", "nag.finalizer.kube-valet.io"]);
    assert_eq!(group.finalizers_once_released().unwrap(), ["other"]);
}

#[test]
fn cleanup_removes_valets_keys_and_no_namesake() {
    let safe = |group| format!("status-taint.cluster-autoscaler.kubernetes.io/{group}");
    let marked = node("a").in_pool("p").label(PACK_KEY, "Deny").label("mine", "x").taint(KEY, "p", "NoSchedule");
    let mut node = marked.taint(&safe("g"), "Deny", "NoSchedule").taint(&safe("mine"), "Deny", "NoSchedule").view();
    pools::cleanup(&node).unwrap().apply(&mut node);
    assert_eq!(json!(node.labels), json!({"mine": "x"}));
    assert_eq!(Vec::from_iter(node.taints().into_iter().map(|taint| taint.key)), [safe("mine")]);
    assert_eq!(pools::cleanup(&node), None);
}

#[test]
fn the_startup_taint_goes_once_the_node_is_ready_and_every_group_has_placed_it() {
    let group = tainting(1, "NoExecute").set("spec.startupTaint", "new").set("spec.maxMovesPerMinute", 1);
    let fresh = node("a").taint("new", "", "NoSchedule");
    let taints = |mut cluster: Cluster| {
        assert!(cluster.step(0).writes.len() <= 1);
        cluster.taints(0)
    };
    assert_eq!(taints(cluster(group.clone(), [fresh.clone()])), [format!("{KEY}=p:NoExecute")]);

    let spent = group.clone().set("status.recentMoves", json!([{"time": at(0), "count": 1}]));
    assert_eq!(taints(cluster(spent, [fresh.clone()])), [format!("{KEY}=p:NoExecute")], "a new node is never paced");

    for waiting in [
        cluster(group.clone(), [fresh.clone().not_ready_since(0)]),
        cluster(group.clone().set("spec.targetLabels.other", ""), [fresh.clone()]),
        cluster(group.clone(), [fresh]).and("h", group.set("spec.paused", true)),
    ] {
        assert_eq!(taints(waiting)[0], "new:NoSchedule");
    }
}

#[test]
fn new_nodes_are_not_paced_whatever_value_they_bring() {
    let group =
        pools(json!([{"name": "p", "numDesired": 1}])).set("spec.startupTaint", "new").set("spec.maxMovesPerMinute", 1);
    let starting = |name, value| node(name).in_pool(value).taint("new", "", "NoSchedule");
    let nodes = [starting("a", "p"), starting("b", "123"), node("c").in_pool("456"), node("d").in_pool("p")];
    let used = ["e", "f"].map(|name| node(name).in_pool("789"));
    let pods = [pod("1").on("c").of_daemon_set(), pod("1").on("e"), pod("1").on("f")];
    let mut cluster = cluster(group, nodes.into_iter().chain(used)).running(pods);
    cluster.step(0);
    assert_eq!(cluster.labels(KEY), "- - - p - 789");
    assert!(cluster.taints(0).is_empty() && cluster.taints(1).is_empty());
}

#[test]
fn moves_out_of_a_pool_keep_the_pace_that_the_status_records() {
    let mut cluster = cluster(pools(json!([{"name": "p"}])).set("spec.maxMovesPerMinute", 2), members("abcde"));
    assert_eq!(pools::plan_unpaced(&cluster.snapshot(), at(0)).writes.len(), 5);
    let first = cluster.step(0);
    assert_eq!((first.writes.len(), first.again_at, reason(&first)), (2, Some(at(61)), "Moving"));
    assert_eq!([60, 61, 62, 122].map(|time| cluster.step(time).writes.len()), [0, 2, 0, 1]);
}

#[test]
fn joining_is_paced_only_into_no_execute_whatever_edit_led_there() {
    let limited = |effect| tainting(3, effect).set("spec.maxMovesPerMinute", 1);
    for (effect, writes) in [("NoSchedule", 3), ("NoExecute", 1)] {
        assert_eq!(cluster(limited(effect), nodes("abc")).plan(0).writes.len(), writes);
        assert_eq!(cluster(limited(effect), members("abc")).plan(0).writes.len(), writes);
    }
}

#[test]
fn a_replacement_does_not_wait_for_the_pace_but_a_swap_waits_whole() {
    let spent = |spec| pools(spec).set("status.recentMoves", json!([{"time": at(0), "count": 20}]));
    let failing = [node("a").in_pool("p").cordoned(), node("b")];
    assert_eq!(cluster(spent(json!([{"name": "p", "numDesired": 1}])), failing).moves(), ["b>p Short"]);

    let lopsided = members("ab").map(|node| node.label("zone", "x")).chain([node("c").label("zone", "y")]);
    let cluster = cluster(spent(json!([{"name": "p", "numDesired": 2, "spreadBy": "zone"}])), lopsided);
    assert_eq!(cluster.moves(), NOTHING);
    assert_eq!(made(&cluster.plan(60)), ["a> Spread", "c>p Spread"]);
}

#[test]
fn a_refund_takes_only_this_plans_moves_off_the_record() {
    let earlier = json!([{"time": at(-5), "count": 3}]);
    for limit in [20, 0] {
        let group = pools(json!([])).set("status.recentMoves", earlier.clone()).set("spec.maxMovesPerMinute", limit);
        let mut plan = cluster(group, members("ab")).running([pod("1").on("a"), pod("1").on("b")]).plan(0);
        let unmade = std::mem::take(&mut plan.writes);
        plan.refund(&unmade);
        assert_eq!(json!(plan.groups[0].status.recent_moves), earlier);
    }
}

#[test]
fn a_group_whose_paced_moves_are_not_on_record_makes_none_of_its_moves() {
    let filling = pools(json!([{"name": "q", "numDesired": 1}])).set("spec.targetLabels", json!({"new": ""}));
    let nodes = members("ab").chain([node("c").label("new", "")]);
    let cluster = cluster(pools(json!([{"name": "p"}])), nodes).and("h", filling);
    for (unrecorded, withheld) in [("g", 2), ("h", 0)] {
        let mut plan = cluster.plan(0);
        assert_eq!(plan.withhold(&BTreeSet::from([unrecorded.to_owned()])).len(), withheld);
        assert_eq!(plan.writes.len(), 3 - withheld);
    }
}

#[test]
fn a_node_whose_write_failed_waits_ever_longer_and_leaves_its_turn_to_another() {
    let cluster = cluster(pools(json!([{"name": "p"}])).set("spec.maxMovesPerMinute", 1), members("ab"));
    let written = |unwritable: &UnwritableNodes, time| {
        let plan = pools::plan(&cluster.snapshot().with_unwritable(unwritable), at(time));
        (Vec::from_iter(plan.writes.into_iter().map(|write| write.node)).concat(), plan.again_at)
    };
    let (mut unwritable, mut time) = (UnwritableNodes::default(), 0);
    for pause in [1, 2, 4, 8, 16, 32, 60, 60] {
        assert_eq!(unwritable.failed("a", at(time)), pause == 1);
        assert_eq!(written(&unwritable, time + pause - 1), ("b".to_owned(), Some(at(time + pause))));
        time += pause;
    }
    assert_eq!(written(&unwritable, time).0, "b", "even when it is due, the other goes first");
    let alone = crate::story::cluster(pools(json!([{"name": "p", "numDesired": 1}])), nodes("a"));
    let is_tried = |time| !pools::plan(&alone.snapshot().with_unwritable(&unwritable), at(time)).writes.is_empty();
    assert!(!is_tried(time - 1) && is_tried(time));
    assert!(is_tried(0), "a clock that goes back must not prolong the wait");
    unwritable.forget_old(at(time + 60));
    assert!(unwritable.failed("a", at(time + 60)));
}
