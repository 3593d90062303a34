//! While the pods are listed again, only those from before are known.

use serde_json::{Value, json};
use valet_planner::pools::Plan;

use crate::story::*;

fn tainting(effect: &str, size: u32) -> Value {
    json!({"name": "p", "numDesired": size, "mode": "LabelAndTaint", "taintEffect": effect})
}

/// The pool `p` has `a`, and of the others only `b` has a pod.
fn with_member(assignments: Value, state: fn(Object) -> Object) -> Cluster {
    let effect = assignments[0]["taintEffect"].as_str().unwrap().to_owned();
    let member = state(node("a").in_pool("p").taint(KEY, "p", &effect));
    cluster(pools(assignments), [member, node("b"), node("c")]).running([pod("1").on("b")])
}

fn during_a_relist(cluster: Cluster) -> Plan {
    cluster.with_pods_in(Gap::Relisting).plan(0)
}

#[test]
fn a_failed_member_is_replaced_by_the_node_that_was_emptiest_and_keeps_its_label() {
    let failed = || with_member(json!([tainting("NoSchedule", 1)]), Object::cordoned);
    assert_eq!(failed().moves(), ["a> Cordoned", "c>p Short"]);
    assert_eq!(made(&during_a_relist(failed())), ["c>p Short"]);
    assert_eq!(failed().with_pods_in(Gap::NotListed).moves(), NOTHING);
}

#[test]
fn growth_waits_and_so_does_a_failover_that_would_evict() {
    let as_it_is: fn(Object) -> Object = |node| node;
    for (pool, state) in [(tainting("NoSchedule", 2), as_it_is), (tainting("NoExecute", 1), Object::cordoned)] {
        assert!(with_member(json!([pool]), state).moves().contains(&"c>p Short".into()));
        let plan = during_a_relist(with_member(json!([pool]), state));
        assert_eq!(made(&plan), NOTHING);
        assert!(message(&plan).starts_with("waiting for the list of pods"));
    }
}

#[test]
fn no_node_is_taken_from_a_lower_pool() {
    let failed = || {
        let member = node("a").in_pool("p").taint(KEY, "p", "NoSchedule").cordoned();
        let assignments = json!([tainting("NoSchedule", 1), {"name": "low", "numDesired": 1}]);
        cluster(pools(assignments), [member, node("b").in_pool("low")])
    };
    assert!(failed().moves().contains(&"b>p TakenByHigher".into()));
    assert_eq!(made(&during_a_relist(failed())), NOTHING);
}
