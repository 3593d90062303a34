//! Pools keep off the nodes of an autoscaler that they would mislead. Each autoscaler is here by the marks that it leaves.

use valet_tests::{cluster_rule, group, pod, with};

use super::*;

const GROUP: &str = "NodeAssignmentGroup";
const NODE_POOL: &str = "karpenter.sh/nodepool";

fn workers(pool: Value) -> Value {
    group(
        "work",
        json!({"targetLabels": {WORKER: ""}, "assignments": [with(json!({"name": "p", "numDesired": 2}), pool)]}),
    )
}

/// The message of the group, once it has this reason.
fn wait_reason(cluster: &Cluster, reason: &str) -> String {
    cluster.eventually(&format!("the group is {reason}"), || {
        let group = cluster.get(GROUP, "work");
        let ready = condition(&group, "Ready");
        if ready_reason(&group) == reason { Ok(text(&ready["message"]).to_owned()) } else { Err(ready.clone()) }
    })
}

#[track_caller]
fn assert_names_the_remedies(text: &str, cause: &str) {
    let parts = [cause, "existingLabel", "a selector for nodes that do not scale", "ignoreAutoscalers: true"];
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}

#[test]
fn an_exclusive_pool_takes_no_node_of_karpenters_until_it_is_told_to() {
    let cluster = cluster();
    cluster.create_all([worker("a").label(NODE_POOL, "general"), worker("b")]);
    let exclusive = workers(json!({"access": "Exclusive"}));
    let warnings = cluster.try_apply(exclusive.clone()).unwrap().warnings;
    let message = wait_reason(&cluster, "Autoscaled");
    assert_eq!(["a", "b"].map(|node| cluster.pool_of(node, "work")), ["", "p"]);
    for text in [warnings.concat(), message, cluster.ctl("group report nags").success()] {
        assert_names_the_remedies(&text, "p is exclusive, which misleads Karpenter");
    }

    let warnings = cluster.try_apply(with(exclusive, json!({"spec": {"ignoreAutoscalers": true}}))).unwrap().warnings;
    assert_eq!((wait_reason(&cluster, "Satisfied"), warnings), ("every pool has its nodes".into(), vec![]));
}

#[test]
fn a_rule_that_is_applied_with_the_group_keeps_its_pool_off_karpenters_nodes() {
    let cluster = cluster();
    cluster.create_all(["a", "b"].map(|name| worker(name).label(NODE_POOL, "general")));
    let requiring =
        cluster_rule("jobs", json!({"targetOwnerKinds": ["Job"], "scheduling": {"pools": [{"group": "work"}]}}));
    cluster.create_all([workers(json!({})), requiring.clone()]);
    assert_names_the_remedies(&wait_reason(&cluster, "Autoscaled"), "p is required by cpar/jobs");
    assert_eq!(["a", "b"].map(|node| cluster.pool_of(node, "work")), ["", ""]);

    cluster.sync_webhook();
    let warnings = cluster.try_apply(with(requiring, json!({"spec": {"priority": 1}}))).unwrap().warnings;
    assert_names_the_remedies(&warnings.concat(), "p is required by cpar/jobs, which misleads Karpenter");
}

#[test]
fn beside_the_cluster_autoscaler_a_tainted_pool_needs_a_selector_that_leaves_out_some_worker() {
    let _turn = cluster();
    let cluster = Options::new().start();
    let updated = jiff::Timestamp::now().strftime("%F %T%.f +0000 UTC").to_string();
    let metadata = json!({
        "namespace": "kube-system", "name": "cluster-autoscaler-status",
        "annotations": {"cluster-autoscaler.kubernetes.io/last-updated": updated},
    });
    cluster.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
    cluster.create_all([worker("a").label("fixed", ""), worker("b").label("fixed", ""), worker("c")]);
    cluster.create(node("control").label("node-role.kubernetes.io/control-plane", ""));
    let (tainted, cause) =
        (workers(json!({"mode": "LabelAndTaint"})), "p is tainted, which misleads the cluster autoscaler");
    let preview = cluster.valetctl_with_input(&["plan", "-f", "-"], &tainted.to_string()).stdout;
    let warnings = cluster.try_apply(tainted.clone()).unwrap().warnings;
    for text in [preview, warnings.concat(), wait_reason(&cluster, "Autoscaled")] {
        assert_names_the_remedies(&text, cause);
    }
    assert_eq!(["a", "b", "c"].map(|node| cluster.pool_of(node, "work")), [""; 3]);

    cluster.apply(with(tainted, json!({"spec": {"targetLabels": {"fixed": ""}}})));
    assert_names_the_remedies(&wait_reason(&cluster, "Satisfied"), cause);
    assert_eq!(["a", "b", "c"].map(|node| cluster.pool_of(node, "work")), ["p", "p", ""]);
}

#[test]
fn a_group_from_before_the_upgrade_works_as_before_and_is_warned() {
    let cluster = cluster();
    cluster.controller().stop();
    cluster.create(workers(json!({"access": "Exclusive"})));
    let ready = json!({
        "type": "Ready", "status": "False", "reason": "NotEnoughNodes", "message": "p can have 0 of 2 nodes",
        "lastTransitionTime": "2026-01-05T12:00:00Z",
    });
    cluster.patch_status(GROUP, "work", json!({"conditions": [ready]}));
    cluster.controller().start_again();

    cluster.create_all(["a", "b"].map(|name| worker(name).label(NODE_POOL, "general")));
    assert_names_the_remedies(&wait_reason(&cluster, "Satisfied"), "p is exclusive, which misleads Karpenter");
}

#[test]
fn avoiding_all_of_karpenters_nodes_does_not_ask_for_its_label_to_be_absent() {
    let cluster = cluster();
    let karpenters = worker("a").label(NODE_POOL, "general").label("karpenter.sh/capacity-type", "spot");
    cluster.create_all([karpenters.allocatable("cpu", "64"), worker("b")]);
    let pools = json!([{"group": "karpenter", "placement": "Avoid"}]);
    cluster.create(cluster_rule("avoid", json!({"scheduling": {"pools": pools}})));
    for (name, assignments, words) in [
        ("listed", json!([{"name": "general"}]), "karpenter.sh/nodepool notin (general)"),
        ("unlisted", json!([]), "karpenter.sh/capacity-type is absent"),
    ] {
        cluster.apply(group("karpenter", json!({"existingLabel": NODE_POOL, "assignments": assignments})));
        cluster.sync_webhook();
        assert_eq!(cluster.place(pod(name).request("cpu", "1")).as_deref(), Some("b"));
        assert_eq!(annotation(&cluster.get("Pod", name), "placement"), format!("prefers (100): {words}"));
    }
}
