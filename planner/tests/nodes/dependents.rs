//! A node keeps its label for the pods that depend on it.

use serde_json::json;
use valet_planner::pools::Plan;

use crate::story::*;

fn sized(num: u32) -> Object {
    pools(json!([{"name": "p", "numDesired": num}]))
}

fn releasing(num: u32, timeout: Option<u32>) -> Object {
    pools(json!([{"name": "p", "numDesired": num, "releaseNodes": "Idle", "releaseTimeoutSeconds": timeout}]))
}

fn members(names: &str) -> Vec<Object> {
    nodes(names).into_iter().map(|node| node.in_pool("p")).collect()
}

fn dependent(node: &str) -> Object {
    pod("1").requiring("p").on(node)
}

fn waiting_for_pods(plan: &Plan) -> Vec<&str> {
    plan.moves.iter().filter(|it| it.waits_for_pods > 0).map(|it| &*it.node).collect()
}

#[test]
fn a_cordoned_member_is_replaced_at_once_and_keeps_its_label_until_a_minute_after_its_last_pod() {
    let mut cluster = cluster(sized(1), [node("a").in_pool("p").cordoned(), node("b")]).running([dependent("a")]);
    assert_eq!(made(&cluster.step(0)), ["b>p Short"]);
    let kept = cluster.step(1000);
    assert_eq!((made(&kept).len(), reason(&kept)), (0, "Satisfied"));
    assert!(message(&kept).contains("keeping their label for now: a (1 pod"), "{}", message(&kept));

    cluster.run([]);
    assert_eq!(cluster.step(2000).again_at, Some(at(2060)));
    assert_eq!(made(&cluster.step(2059)), NOTHING);
    assert_eq!(made(&cluster.step(2060)), ["a> Cordoned"]);
}

#[test]
fn only_a_running_workload_pod_that_would_stop_matching_depends_on_the_label() {
    let either = json!([
        {"matchExpressions": [{"key": KEY, "operator": "Exists"}]},
        {"matchExpressions": [{"key": "disk", "operator": "Exists"}]},
    ]);
    let path = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";
    for (pod, has_disk, depends) in [
        (dependent("a"), false, true),
        (pod("1").on("a").set(path, either.clone()), false, true),
        (pod("1").on("a").set(path, either), true, false),
        (pod("1").on("a"), false, false),
        (pod("1").requiring("q").on("a"), false, false),
        (dependent("a").of_daemon_set(), false, false),
        (dependent("a").set("metadata.annotations", json!({"kubernetes.io/config.mirror": "x"})), false, false),
        (dependent("a").set("status.phase", "Succeeded"), false, false),
        (dependent("a").set("metadata.deletionTimestamp", json!(at(0))), false, false),
    ] {
        let member = node("a").in_pool("p").cordoned().label(if has_disk { "disk" } else { "other" }, "");
        let moves = cluster(sized(1), [member, node("b")]).running([pod.clone()]).moves();
        assert_eq!(moves.len(), if depends { 1 } else { 2 }, "{}", pod.0);
    }
}

#[test]
fn a_pod_that_shuns_the_default_pool_depends_on_its_own() {
    let shunning = json!([{"matchExpressions": [{"key": KEY, "operator": "NotIn", "values": ["rest"]}]}]);
    let path = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";
    let cluster = cluster(sized(0).set("spec.defaultAssignment.name", "rest"), [node("a").in_pool("p").cordoned()]);
    assert_eq!(cluster.running([pod("1").on("a").set(path, shunning)]).moves(), NOTHING);
}

#[test]
fn without_the_pods_a_failover_goes_ahead_and_the_old_member_waits() {
    let plan = cluster(sized(1), [node("a").in_pool("p").cordoned(), node("b")]).with_pods_in(Gap::NotListed).plan(0);
    assert_eq!((made(&plan), plan.needs_pods), (vec!["b>p Short".to_owned()], true));
}

#[test]
fn a_drained_member_waits_for_the_pod_whose_volume_it_has_and_then_outranks_a_busier_one() {
    let database = || pod("1").requiring("p").claiming("data");
    let mut cluster = cluster(sized(1), [node("a").in_pool("p").cordoned(), node("b")]).with_volume("data", "a");
    cluster.run([database().on("a").set("metadata.deletionTimestamp", json!(at(600)))]);
    assert_eq!(made(&cluster.step(0)), ["b>p Short"]);
    assert_eq!(made(&cluster.step(500)), NOTHING, "the pod is slow to stop");
    cluster.run([database().unschedulable_since(600), dependent("b"), dependent("b")]);
    assert_eq!(made(&cluster.step(9000)), NOTHING);

    cluster.nodes[0] = node("a").in_pool("p").view();
    assert_eq!(waiting_for_pods(&cluster.step(9001)), ["b"]);
}

#[test]
fn a_pool_gives_up_the_member_on_which_the_fewest_pods_depend() {
    let pods = [dependent("a"), dependent("a"), dependent("b"), pod("8").on("b")];
    assert_eq!(waiting_for_pods(&cluster(sized(1), members("ab")).running(pods).plan(0)), ["b"]);
    let pods = [dependent("a").claiming("data"), dependent("b"), dependent("b")];
    assert_eq!(
        waiting_for_pods(&cluster(sized(1), members("ab")).with_volume("data", "a").running(pods).plan(0)),
        ["b"]
    );
}

#[test]
fn under_idle_a_surplus_member_is_tainted_and_leaves_when_its_pods_have_gone() {
    let named = dependent("a").set("metadata.name", "job").set("metadata.namespace", "ci");
    let mut cluster = cluster(releasing(1, None), members("ab")).running([named, dependent("b"), dependent("b")]);
    let first = cluster.step(0);
    assert_eq!((made(&first).len(), cluster.taints(0)), (0, vec![format!("{LEAVING_KEY}:NoSchedule")]));
    assert_eq!(first.writes[0].patch()["spec"]["taints"][0]["timeAdded"], json!(at(0)));
    let later = cluster.step(99_999);
    assert_eq!((later.writes.len(), reason(&later)), (0, "Moving"));
    assert_eq!(message(&later), "nodes to move: 1; leaving once no pod depends on them: a (1 pod, such as ci/job)");

    cluster.run([dependent("b")]);
    assert_eq!(cluster.step(100_000).again_at, Some(at(100_002)));
    assert_eq!(made(&cluster.step(100_002)), ["a> Surplus"]);
    assert_eq!(cluster.taints(0), NOTHING);
}

#[test]
fn under_idle_even_an_empty_member_is_tainted_first_in_case_a_pod_is_being_bound() {
    let mut cluster = cluster(releasing(0, None), members("a"));
    assert_eq!((made(&cluster.step(0)).len(), cluster.taints(0).len()), (0, 1));
    cluster.run([dependent("a").bound_at(1)]);
    assert_eq!(made(&cluster.step(100)), NOTHING);
}

#[test]
fn the_timeout_counts_from_the_taint_whoever_leads() {
    let mut cluster = cluster(releasing(0, Some(600)), members("a")).running([dependent("a")]);
    assert_eq!(cluster.step(0).again_at, Some(at(601)));
    cluster.memory = Default::default();
    assert_eq!(made(&cluster.step(600)), NOTHING);
    assert_eq!(made(&cluster.step(601)), ["a> Surplus"]);
}

#[test]
fn a_pod_that_comes_in_spite_of_the_taint_does_not_hold_the_node() {
    let tolerant = |seconds| dependent("a").set("spec.tolerations", json!([{"operator": "Exists"}])).bound_at(seconds);
    let mut cluster = cluster(releasing(0, None), members("a")).running([tolerant(0)]);
    cluster.step(0);
    assert_eq!(made(&cluster.step(50)), NOTHING, "this one was there a moment before the taint");
    cluster.run([tolerant(1)]);
    cluster.step(51);
    assert_eq!(made(&cluster.step(53)), ["a> Surplus"]);
}

#[test]
fn a_leaving_member_that_is_wanted_again_loses_its_taint() {
    let mut cluster = cluster(releasing(0, None), members("a")).running([dependent("a")]);
    cluster.step(0);
    cluster.edit(releasing(1, None));
    cluster.step(1);
    assert_eq!((cluster.labels(KEY), cluster.taints(0).len()), ("p".to_owned(), 0));
}

#[test]
fn a_higher_pool_prefers_a_free_node_to_one_that_must_drain_and_otherwise_waits() {
    let group = |low| {
        pools(json!([{"name": "top", "numDesired": 1}, {"name": "p", "numDesired": low, "releaseNodes": "Idle"}]))
    };
    let with_free = cluster(group(0), [node("a").in_pool("p"), node("b")]).running([dependent("a")]);
    assert_eq!(with_free.moves(), ["b>top Short"]);

    let mut cluster = cluster(group(2), members("ab")).running([dependent("a"), dependent("a"), dependent("b")]);
    assert_eq!(made(&cluster.step(0)), NOTHING);
    assert_eq!((cluster.taints(0).len(), cluster.taints(1).len()), (0, 1));
    cluster.run([dependent("a")]);
    cluster.step(10);
    assert_eq!(made(&cluster.step(12)), ["b>top TakenByHigher"]);
}

#[test]
fn protecting_a_node_or_deleting_the_group_waits_for_no_pod() {
    let protected = node("a").in_pool("p").label("nags.kube-valet.io/protected", "true");
    assert_eq!(cluster(releasing(1, None), [protected]).running([dependent("a")]).moves(), ["a> LeftGroup"]);

    let mut cluster = cluster(releasing(0, None), members("a")).running([dependent("a")]);
    cluster.step(0);
    cluster.edit(releasing(0, None).set("metadata.deletionTimestamp", json!(at(0))));
    cluster.step(1);
    assert_eq!((cluster.labels(KEY), cluster.taints(0).len()), ("-".to_owned(), 0));
}

#[test]
fn a_pod_that_is_not_kept_counts_as_depending_on_its_node_and_other_namespaces_lose_nothing() {
    let in_namespace = |namespace: &str, node: &str, number: usize| {
        let labels = json!({"number": number.to_string(), "padding": "x".repeat(100_000)});
        pod("0").on(node).set("metadata.namespace", namespace).set("metadata.labels", labels)
    };
    let huge = pod("0").on("c").set("spec.nodeSelector", json!({"padding": "x".repeat(300_000)}));
    let pods = (0..200).map(|number| in_namespace("tenant", "a", number)).chain([in_namespace("other", "b", 0), huge]);
    let cluster = cluster(sized(0), members("abc").into_iter().map(Object::cordoned)).running(pods);
    assert_eq!(cluster.moves(), ["b> Cordoned"]);
}

#[test]
fn by_default_a_member_waits_for_its_pods_latecomers_included_and_under_now_for_none() {
    let mut waiting = cluster(sized(0), members("a")).running([dependent("a")]);
    assert_eq!((made(&waiting.step(0)).len(), waiting.taints(0)), (0, vec![format!("{LEAVING_KEY}:PreferNoSchedule")]));
    waiting.run([dependent("a").bound_at(100)]);
    assert_eq!(waiting.step(9999).writes, []);
    waiting.run([]);
    waiting.step(10_000);
    assert_eq!((made(&waiting.step(10_002)), waiting.taints(0).len()), (vec!["a> Surplus".to_owned()], 0));

    let at_once = pools(json!([{"name": "p", "numDesired": 0, "releaseNodes": "Now"}]));
    assert_eq!(cluster(at_once, members("a")).running([dependent("a")]).moves(), ["a> Surplus"]);
    assert_eq!(cluster(sized(0), members("a")).running([pod("1").on("a")]).moves(), ["a> Surplus"]);
}

#[test]
fn by_default_a_member_waits_only_for_the_pods_that_its_next_pool_does_not_suit() {
    let group = || pools(json!([{"name": "top", "numDesired": 1}])).set("spec.defaultAssignment.name", "p");
    let any_pool = json!([{"matchExpressions": [{"key": KEY, "operator": "Exists"}]}]);
    let path = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";
    for (pod, labels, taints) in [
        (pod("1").on("a").set(path, any_pool), "top", vec![]),
        (dependent("a"), "p", vec![format!("{LEAVING_KEY}=top:PreferNoSchedule")]),
    ] {
        let mut cluster = cluster(group(), members("a")).running([pod]);
        [0, 2].into_iter().for_each(|seconds| drop(cluster.step(seconds)));
        assert_eq!((cluster.labels(KEY), cluster.taints(0)), (labels.into(), taints));
    }
}

#[test]
fn by_default_no_member_leaves_before_the_pods_are_known() {
    let plan = cluster(sized(0), members("a")).with_pods_in(Gap::NotListed).plan(0);
    assert_eq!((plan.writes.len(), plan.needs_pods), (0, true));
    assert!(message(&plan).starts_with("waiting for the list of pods"), "{}", message(&plan));
}

#[test]
fn by_default_the_members_of_a_removed_pool_wait_and_those_of_a_renamed_one_do_not() {
    let renamed = pools(json!([{"name": "q", "numDesired": 1}]));
    for (before, after, labels) in
        [(sized(1), pools(json!([])), "p"), (releasing(1, None), pools(json!([])), "-"), (sized(1), renamed, "q")]
    {
        let mut cluster = cluster(before, members("a")).running([dependent("a")]);
        cluster.step(0);
        cluster.edit(after);
        [1, 100, 200].into_iter().for_each(|seconds| drop(cluster.step(seconds)));
        assert_eq!(cluster.labels(KEY), labels);
    }
}
