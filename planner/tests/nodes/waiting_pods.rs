//! A pool swaps a member for a node that its waiting pods can use.

use serde_json::json;

use crate::story::*;

fn sized(num: u32) -> Object {
    pools(json!([{"name": "p", "numDesired": num}]))
}

fn in_zone(name: &str, zone: &str) -> Object {
    node(name).label("zone", zone)
}

fn waiting() -> Object {
    pod("1").requiring("p").unschedulable_since(0)
}

#[test]
fn a_short_pool_takes_the_node_that_reaches_a_waiting_pods_volume() {
    let cluster = cluster(sized(1), [in_zone("a", "west"), in_zone("b", "east")]).with_zonal_volume("data", "east");
    assert_eq!(cluster.running([waiting().claiming("data")]).moves(), ["b>p WaitingPods"]);
}

#[test]
fn for_a_volume_even_a_busy_member_is_swapped_and_keeps_its_label_for_its_own_pods() {
    let nodes = [in_zone("a", "west").in_pool("p"), in_zone("b", "east")];
    let web = || pod("1").requiring("p").on("a");
    let mut cluster =
        cluster(sized(1), nodes).with_zonal_volume("data", "east").running([web(), waiting().claiming("data")]);
    assert_eq!(made(&cluster.step(0)), ["b>p WaitingPods"]);
    assert_eq!(cluster.step(1).writes, []);
    cluster.run([web(), pod("1").requiring("p").claiming("data").on("b")]);
    assert_eq!((cluster.step(100).writes, cluster.labels(KEY), cluster.taints(0).len()), (vec![], "p p".into(), 1));
}

#[test]
fn a_member_that_a_volume_needs_is_never_swapped_and_the_status_tells_of_the_pod_that_waits() {
    let nodes = [in_zone("a", "west").in_pool("p"), in_zone("b", "east")];
    let volumes = |cluster: Cluster| cluster.with_zonal_volume("east", "east").with_zonal_volume("west", "west");
    for western in [pod("1").requiring("p").on("a"), waiting()] {
        let pods = [waiting().claiming("east"), western.claiming("west")];
        let plan = volumes(cluster(sized(1), nodes.clone())).running(pods).plan(0);
        assert_eq!(made(&plan), NOTHING);
        assert!(message(&plan).contains("reaches the volumes of 1 pod in Pending"), "{}", message(&plan));
    }
}

#[test]
fn for_a_volume_a_lower_pool_trades_its_member() {
    let group = pools(json!([{"name": "p", "numDesired": 1}, {"name": "low", "numDesired": 1}]));
    let mut cluster = cluster(group, [in_zone("a", "west").in_pool("p"), in_zone("b", "east").in_pool("low")])
        .with_zonal_volume("data", "east")
        .running([waiting().claiming("data")]);
    (0..4).for_each(|seconds| drop(cluster.step(seconds * 100)));
    assert_eq!((cluster.labels(KEY), cluster.step(1000).writes), ("low p".into(), vec![]));
}

#[test]
fn without_a_volume_only_an_idle_member_is_swapped() {
    let nodes = || [node("a").in_pool("p"), node("b").offering("cpu", "64")];
    let large = || pod("32").requiring("p").unschedulable_since(0);
    assert_eq!(cluster(sized(1), nodes()).running([large()]).moves(), ["a> WaitingPods", "b>p WaitingPods"]);
    assert_eq!(cluster(sized(1), nodes()).running([large(), pod("1").requiring("p").on("a")]).moves(), NOTHING);
}

#[test]
fn nothing_is_swapped_for_a_pod_that_a_member_or_any_free_node_could_take() {
    let nodes = || [node("a").in_pool("p"), node("b").offering("cpu", "64")];
    let outside_q = json!([{"matchExpressions": [{"key": KEY, "operator": "NotIn", "values": ["q"]}]}]);
    let path = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";
    for pod in [waiting(), pod("32").set(path, outside_q).unschedulable_since(0)] {
        assert_eq!(cluster(sized(1), nodes()).running([pod]).moves(), NOTHING);
    }
}
