//! Which pools keep off autoscaled nodes.

use serde_json::{Value, json};

use crate::story::*;

fn karpenters(name: &str) -> Object {
    node(name).label("karpenter.sh/nodepool", "general")
}

fn pool(fields: Value) -> Object {
    let mut pool = json!({"name": "p", "numDesired": 1});
    json_patch::merge(&mut pool, &fields);
    pools(json!([pool]))
}

fn placing(placement: &str, pool: &str) -> Value {
    json!({"scheduling": {"pools": [{"group": "g", "assignments": [pool], "placement": placement}]}})
}

/// With a cluster autoscaler that last reported at this time.
fn beside_cluster_autoscaler(cluster: Cluster, reported: &str) -> Cluster {
    let mut cluster = cluster.with_rules([]);
    let status = json!({"metadata": {"annotations": {"cluster-autoscaler.kubernetes.io/last-updated": reported}}});
    cluster.state.catalog.cluster_autoscaler = Object(status).view();
    cluster
}

#[test]
fn only_a_pool_that_decides_which_pods_a_node_takes_keeps_off_karpenters_nodes() {
    let subsets = json!([{"name": "a", "weight": 1, "pool": {"group": "g", "assignments": ["p"]}}, {"name": "b", "nodeSelector": {"a": "b"}}]);
    let mut audited = placing("Require", "p");
    audited["action"] = "Audit".into();
    for (fields, rule, keeps_off) in [
        (json!({}), None, false),
        (json!({"access": "Audit"}), None, false),
        (json!({"access": "Exclusive"}), None, true),
        (json!({"mode": "LabelAndTaint"}), None, true),
        (json!({"schedulingMode": "PackLeft"}), None, true),
        (json!({"schedulingMode": "PackLeft", "packLeft": {"autoscalerSafe": true}}), None, false),
        (json!({}), Some(placing("Require", "p")), true),
        (json!({}), Some(placing("Forbid", "p")), true),
        (json!({}), Some(placing("Prefer", "p")), false),
        (json!({}), Some(placing("Require", "other")), false),
        (json!({}), Some(audited), false),
        (json!({}), Some(json!({"scheduling": {"split": {"subsets": subsets}}})), true),
    ] {
        let plan = cluster(pool(fields.clone()), [karpenters("a")]).with_rules(rule.clone()).plan(0);
        assert_eq!(
            (made(&plan).is_empty(), reason(&plan) == "Autoscaled"),
            (keeps_off, keeps_off),
            "{fields} {rule:?}"
        );
    }
}

#[test]
fn a_member_stays_when_its_pool_comes_to_mislead_and_the_status_warns() {
    let plan = cluster(pool(json!({"access": "Exclusive"})), [karpenters("a").in_pool("p"), node("b")]).plan(0);
    assert_eq!((made(&plan).len(), reason(&plan)), (0, "Satisfied"));
    assert!(message(&plan).contains("p is exclusive, which misleads Karpenter"), "{}", message(&plan));
}

#[test]
fn a_default_pool_and_an_elastic_one_keep_off_too() {
    let mut by_default = cluster(
        group(json!({"defaultAssignment": {"name": "p", "access": "Exclusive"}})),
        [karpenters("a"), node("b")],
    );
    assert_eq!(made(&by_default.step(0)), ["b>p LeftOver"]);
    assert_eq!(reason(&by_default.step(1)), "Autoscaled");

    let elastic = pool(json!({"numDesired": 0, "maxDesired": 2, "elastic": {}, "mode": "LabelAndTaint"}));
    let waiting = pod("1").requiring("p").unschedulable_since(0);
    assert_eq!(cluster(elastic, [karpenters("a"), node("b")]).running([waiting]).moves(), ["b>p Growth"]);
}

#[test]
fn the_cluster_autoscaler_counts_for_five_minutes_from_its_last_report() {
    let tainted = cluster(pool(json!({"mode": "LabelAndTaint"})), nodes("ab"));
    // A quarter of a second after the story's start.
    let cluster = beside_cluster_autoscaler(tainted, "2027-01-15 09:00:00.25 +0100 CET");
    let plan = cluster.plan(299);
    assert_eq!((reason(&plan), plan.again_at.map(|time| time.as_second())), ("Autoscaled", Some(at(300).as_second())));
    assert_eq!(made(&cluster.plan(301)), ["a>p Short"]);
}

#[test]
fn a_group_is_held_to_this_from_its_first_status_on_and_an_older_one_only_if_it_asks() {
    let exclusive = || pool(json!({"access": "Exclusive"}));
    let mut new = cluster(exclusive(), [karpenters("a")]);
    assert_eq!([0, 1].map(|seconds| new.step(seconds).writes.len()), [0, 0]);

    let mut status = new.groups[0].status.clone();
    status.heeds_autoscalers = false;
    let older = exclusive().set("status", json!(status));
    let mut unchanged = cluster(older.clone(), []);
    unchanged.step(0);
    unchanged.nodes.push(karpenters("a").view());
    assert_eq!(made(&unchanged.step(1)), ["a>p Short"]);
    assert_eq!(cluster(older.set("spec.ignoreAutoscalers", false), [karpenters("a")]).moves(), NOTHING);
}
