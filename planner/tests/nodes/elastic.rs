//! Pools that grow for the pods that wait.

use std::iter::repeat_n;

use serde_json::{Value, json};

use crate::story::*;

fn elastic(name: &str, num: u32, max: u32) -> Value {
    json!({"name": name, "numDesired": num, "maxDesired": max, "elastic": {"idleSeconds": 100}})
}

fn with(mut pool: Value, field: &str, value: &str) -> Value {
    pool[field] = value.into();
    pool
}

fn waiting(pool: &str, cpu: &str, count: usize) -> impl Iterator<Item = Object> {
    repeat_n(pod(cpu).requiring(pool).unschedulable_since(0), count)
}

/// The pool `p` has the node a, which is full.
fn full_pool(pool: Value) -> Cluster {
    cluster(pools(json!([pool])), [node("a").in_pool("p")].into_iter().chain(nodes("bcdefghij")))
}

fn filler() -> Object {
    pod("10").requiring("p").on("a")
}

fn size(cluster: &Cluster) -> usize {
    cluster.labels(KEY).matches('p').count()
}

#[test]
fn a_pool_takes_as_many_nodes_as_its_pods_fill_and_no_more_while_they_are_being_bound() {
    let mut cluster = full_pool(elastic("p", 1, 8)).running(waiting("p", "5", 9).chain([filler()]));
    let plan = cluster.step(0);
    assert_eq!(made(&plan), ["b", "c", "d", "e", "f"].map(|node| format!("{node}>p Growth")));
    assert_eq!(plan.groups[0].status.summary, "p=1/6");
    assert_eq!(made(&cluster.step(1)), NOTHING);
    let bound = "bbccd".chars().map(|node| pod("5").requiring("p").on(&node.to_string()));
    cluster.run(waiting("p", "5", 4).chain(bound).chain([filler()]));
    assert_eq!(made(&cluster.step(2)), NOTHING);
}

#[test]
fn growth_stops_at_the_maximum_and_the_higher_pool_goes_first() {
    let pods = || waiting("p", "10", 5).chain(waiting("q", "10", 5));
    let mut cluster = cluster(pools(json!([elastic("q", 0, 3), elastic("p", 0, 9)])), nodes("abcd")).running(pods());
    cluster.step(0);
    assert_eq!(cluster.labels(KEY), "q q q p");
}

#[test]
fn nothing_is_taken_for_a_pod_that_a_new_member_would_not_suit() {
    let gpu = |mut pod: Object| {
        pod.0["spec"]["containers"][0]["resources"]["requests"]["example.com/gpu"] = "1".into();
        pod
    };
    let one = || waiting("p", "1", 1).next().unwrap();
    for pod in [
        pod("1").unschedulable_since(0),
        pod("1").requiring("q").unschedulable_since(0),
        pod("11").requiring("p").unschedulable_since(0),
        pod("1").requiring("p"),
        one().set("spec.nodeSelector.disk", "ssd"),
        one().claiming("data"),
        one().of_daemon_set(),
        gpu(one()),
    ] {
        let mut cluster = full_pool(elastic("p", 1, 8)).with_volume("data", "a").running([pod.clone(), filler()]);
        cluster.nodes.push(node("z").offering("example.com/gpu", "1").taint("other", "", "NoSchedule").view());
        assert!((0..100).all(|second| cluster.step(second).writes.is_empty()), "{}", pod.0);
    }
}

#[test]
fn growth_takes_the_node_that_reaches_the_volume_and_tries_a_resource_that_a_device_class_may_provide() {
    let mut pod = waiting("p", "1", 1).next().unwrap().claiming("data");
    pod.0["spec"]["containers"][0]["resources"]["requests"]["example.com/dra"] = "1".into();
    assert_eq!(
        full_pool(elastic("p", 1, 8))
            .with_devices("example.com/dra")
            .with_volume("data", "g")
            .running([pod, filler()])
            .moves(),
        ["g>p Growth"]
    );
}

#[test]
fn growth_harms_no_running_pod_and_takes_no_other_pools_member() {
    let taken = |pool: Value| {
        let group = pools(json!([pool, {"name": "low", "numDesired": 1}])).set("spec.defaultAssignment.name", "rest");
        let nodes =
            [node("a").in_pool("low")].into_iter().chain(nodes("bcde").into_iter().map(|node| node.in_pool("rest")));
        let tolerant = pod("1").set("spec.tolerations", json!([{"operator": "Exists"}]));
        let running =
            [pod("1").requiring("rest").on("b"), pod("1").on("c"), tolerant.on("d"), pod("1").on("e").of_daemon_set()];
        let mut cluster = cluster(group, nodes).running(waiting("p", "9", 9).chain(running)).with_rules([]);
        // Pods use the default pool, so its nodes take two seconds to leave it.
        cluster.step(0);
        let moves = made(&cluster.step(2));
        moves.iter().map(|it| &it[..1]).collect::<String>()
    };
    assert_eq!(taken(elastic("p", 0, 9)), "cde");
    assert_eq!(taken(with(elastic("p", 0, 9), "mode", "LabelAndTaint")), "de");
    assert_eq!(taken(with(elastic("p", 0, 9), "access", "Exclusive")), "e");
    assert_eq!(taken(with(elastic("p", 0, 9), "takeNodes", "Empty")), "e");
}

#[test]
fn nodes_above_the_size_go_back_once_each_has_been_idle() {
    let busy = |names: &str| Vec::from_iter(names.chars().map(|node| pod("1").requiring("p").on(&node.to_string())));
    let mut cluster =
        cluster(pools(json!([elastic("p", 1, 8)])), nodes("abc").into_iter().map(|node| node.in_pool("p")));
    cluster.run(busy("abc"));
    let settled = cluster.step(0);
    assert_eq!((settled.again_at, reason(&settled)), (None, "Satisfied"));
    cluster.run(busy("ab"));
    assert_eq!(cluster.step(1000).again_at, Some(at(1100)));
    cluster.run([]);
    cluster.step(1050);
    assert_eq!(
        [1099, 1100, 1102, 1149, 1150, 1152, 9999].map(|time| made(&cluster.step(time)).concat()),
        ["", "", "c> Idle", "", "", "a> Idle", ""]
    );
}

#[test]
fn any_short_pool_reclaims_what_is_above_the_size_and_no_more() {
    let group = |release| {
        pools(
            json!([with(elastic("p", 2, 8), "releaseNodes", release), {"name": "low", "numDesired": 2, "takeNodes": "Free"}]),
        )
    };
    let start = |release| {
        let pods = "aabcc".chars().map(|node| pod("1").requiring("p").on(&node.to_string()));
        cluster(group(release), nodes("abc").into_iter().map(|node| node.in_pool("p"))).running(pods)
    };
    assert_eq!(start("Now").moves(), ["b>low Reclaimed"]);
    let mut patient = start("Idle");
    assert_eq!(made(&patient.step(0)), NOTHING);
    assert_eq!([0, 1, 2].map(|node| patient.taints(node).len()), [0, 1, 0]);
}

#[test]
fn a_pod_that_a_new_node_does_not_help_gets_one_and_the_pool_never_flaps() {
    let of_another_scheduler = waiting("p", "1", 1).map(|pod| pod.set("spec.schedulerName", "other"));
    for stuck in waiting("p", "1", 1).chain(of_another_scheduler) {
        let mut cluster = full_pool(elastic("p", 1, 8)).running([stuck.clone(), filler()]);
        let moves: Vec<_> = (0..1000).flat_map(|second| made(&cluster.step(second))).collect();
        assert_eq!(moves, ["b>p Growth"], "{}", stuck.0);
        assert!(message(&cluster.plan(1000)).ends_with("p has stopped growing for 1 pod that a new node did not help"));

        cluster.start(pod("10").requiring("p").unschedulable_since(1000));
        assert_eq!(made(&cluster.step(1000)), ["c>p Growth"], "other pods still get their nodes");
    }
}

#[test]
fn pods_that_each_need_a_node_of_their_own_get_them_at_once() {
    let with_port = waiting("p", "1", 4).map(|mut pod| {
        pod.0["spec"]["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
        pod
    });
    let mut cluster = full_pool(elastic("p", 1, 8)).running(with_port.chain([filler()]));
    cluster.step(0);
    assert_eq!(size(&cluster), 5);
}

#[test]
fn when_other_pods_take_the_new_node_the_pool_grows_again() {
    let mut cluster = full_pool(elastic("p", 1, 8)).running(waiting("p", "5", 1).chain([filler()]));
    cluster.step(0);
    cluster.run(waiting("p", "5", 1).chain([filler(), pod("8").on("b")]));
    assert_eq!(made(&cluster.step(60)), ["c>p Growth"]);
}
