//! The three states, and opening nodes for pods that wait.

use serde_json::{Value, json};

use crate::story::*;

fn packed(tuning: Value) -> Object {
    group(json!({"defaultAssignment": {"name": "p", "schedulingMode": "PackLeft", "packLeft": tuning}}))
}

fn states(mut cluster: Cluster, seconds: i64) -> String {
    cluster.step(seconds);
    assert_eq!(cluster.plan(seconds).writes, [], "only a change of state writes a node");
    cluster.labels(PACK_KEY)
}

#[test]
fn the_fullest_is_used_the_next_avoided_and_the_rest_denied_with_ties_by_falling_name() {
    let mut cluster = cluster(packed(json!({})), nodes("abcd")).running([pod("1").on("b")]);
    assert_eq!(cluster.step(0).writes.len(), 4);
    assert_eq!(cluster.labels(PACK_KEY), "Deny Use Deny Avoid");
    assert_eq!(cluster.taints(0), [format!("{PACK_KEY}=Deny:NoSchedule"), format!("{PACK_KEY}=Deny:PreferNoSchedule")]);
    assert_eq!(cluster.taints(1), NOTHING);
    assert_eq!(cluster.taints(3), [format!("{PACK_KEY}=Avoid:PreferNoSchedule")]);
}

#[test]
fn all_but_the_next_ten_empty_nodes_are_in_reserve_and_cleanup_takes_that_off_too() {
    let mut cluster =
        cluster(packed(json!({})), nodes("abcdefghijklmnop")).running(["n", "o", "p"].map(|it| pod("1").on(it)));
    cluster.step(0);
    let in_reserve = |cluster: &Cluster| {
        let taint = "node.packleft.kube-valet.io/g:PreferNoSchedule".to_owned();
        (0..16).filter(|&node| cluster.taints(node).contains(&taint)).count()
    };
    assert_eq!((in_reserve(&cluster), cluster.plan(0).writes.len()), (3, 0));
    cluster.start(pod("1").on("a"));
    cluster.step(1);
    assert_eq!(in_reserve(&cluster), 2);
    valet_planner::pools::cleanup(&cluster.nodes[1]).unwrap().apply(&mut cluster.nodes[1]);
    assert!(cluster.taints(1).is_empty() && cluster.nodes[1].labels.is_empty());
}

#[test]
fn a_node_is_full_only_above_the_percentage() {
    for (cpu, expected) in [("8", "Use Avoid Deny"), ("8000000001n", "Use Use Avoid")] {
        let pods = [pod("9").on("a"), pod(cpu).on("b")];
        assert_eq!(states(cluster(packed(json!({})), nodes("abc")).running(pods), 0), expected);
    }
}

#[test]
fn as_many_are_avoided_as_the_number_the_percentage_or_one() {
    for (num, percent, avoided) in [(0, 0, 1), (3, 20, 3), (1, 49, 4), (50, 0, 9)] {
        let group = packed(json!({"numAvoid": num, "percentAvoid": percent}));
        assert_eq!(states(cluster(group, nodes("abcdefghij")), 0).matches("Avoid").count(), avoided);
    }
}

#[test]
fn an_unavailable_member_is_not_ranked_and_keeps_its_last_state() {
    let nodes = [node("a"), node("b"), node("c").cordoned(), node("d").label(PACK_KEY, "Use").not_ready_since(0)];
    assert_eq!(states(cluster(packed(json!({})), nodes), 0), "Avoid Use - Use");
}

#[test]
fn the_taint_follows_autoscaler_safe_and_goes_with_the_mode() {
    let mut cluster = cluster(packed(json!({})), nodes("abc"));
    cluster.step(0);
    cluster.groups[0] = packed(json!({"autoscalerSafe": true})).view();
    cluster.step(0);
    let safe = |effect| format!("status-taint.cluster-autoscaler.kubernetes.io/g=Deny:{effect}");
    assert_eq!(cluster.taints(0), ["NoSchedule", "PreferNoSchedule"].map(safe));
    cluster.groups[0] = group(json!({"defaultAssignment": {"name": "p"}})).view();
    cluster.step(0);
    assert_eq!((cluster.taints(0).len(), cluster.labels(PACK_KEY)), (0, "- - -".to_owned()));
    assert_eq!(cluster.nodes[0].labels.len(), 1);
}

/// Nodes a to g, with 7, 6 and so on down to 1 of their 10 CPUs taken.
fn ladder(waiting: impl IntoIterator<Item = Object>) -> Cluster {
    let running = "abcdefg".chars().zip((1..8).rev()).map(|(name, cpu)| pod(&cpu.to_string()).on(&name.to_string()));
    cluster(packed(json!({})), nodes("abcdefg")).running(running.chain(waiting))
}

#[test]
fn a_waiting_pod_opens_the_fullest_node_that_might_take_it() {
    let waiting = pod("6").unschedulable_since(0);
    assert_eq!(states(ladder([pod("6")]), 0), "Use Avoid Deny Deny Deny Deny Deny");
    assert_eq!(states(ladder([pod("11").unschedulable_since(0)]), 99), "Use Avoid Deny Deny Deny Deny Deny");
    assert_eq!(states(ladder([waiting.clone()]), 0), "Use Avoid Deny Avoid Deny Deny Deny");

    let mut picky = ladder([waiting.set("spec.nodeSelector.disk", "ssd")]);
    picky.nodes[4] = node("e").label("disk", "ssd").taint("other", "", "NoSchedule").view();
    picky.nodes[5] = node("f").label("disk", "ssd").view();
    assert_eq!(states(picky, 0), "Use Avoid Deny Deny Deny Avoid Deny");
}

#[test]
fn a_resource_that_a_node_does_not_advertise_keeps_it_closed_unless_a_device_class_may_provide_it() {
    let wanting = |resource: &str| {
        let mut pod = pod("1").unschedulable_since(0);
        pod.0["spec"]["containers"][0]["resources"]["requests"][resource] = "1".into();
        ladder([pod])
    };
    assert_eq!(
        states(wanting("example.com/dra").with_devices("example.com/dra"), 0),
        "Use Avoid Avoid Deny Deny Deny Deny"
    );
    assert_eq!(states(wanting("hugepages-2Mi"), 0), "Use Avoid Deny Deny Deny Deny Deny");
    let mut mixed = wanting("example.com/gpu");
    mixed.nodes[5] = node("f").offering("example.com/gpu", "1").view();
    assert_eq!(states(mixed, 0), "Use Avoid Deny Deny Deny Avoid Deny");
}

#[test]
fn a_burst_opens_as_many_nodes_as_it_fills() {
    let burst = std::iter::repeat_n(pod("3").unschedulable_since(0), 4);
    assert_eq!(states(ladder(burst), 0), "Use Avoid Avoid Avoid Avoid Deny Deny");
}

#[test]
fn a_pod_that_still_waits_after_fifteen_seconds_gets_every_node_that_it_may_fit() {
    let stuck = || ladder([pod("1").unschedulable_since(0)]);
    for (seconds, opened, again) in [(0, 1, Some(15)), (14, 1, Some(15)), (15, 5, None), (9999, 5, None)] {
        assert_eq!(stuck().plan(seconds).again_at, again.map(at));
        assert_eq!(states(stuck(), seconds).matches("Avoid").count() - 1, opened);
    }
}

#[test]
fn a_node_that_two_groups_deny_is_opened_in_both() {
    let mut cluster = ladder([]).and("h", packed(json!({"autoscalerSafe": true})));
    cluster.step(0);
    cluster.start(pod("9").unschedulable_since(0));
    assert_eq!(cluster.step(0).writes.len(), 1);
    assert_eq!(cluster.taints(6).iter().filter(|taint| taint.ends_with("=Avoid:PreferNoSchedule")).count(), 2);
}
