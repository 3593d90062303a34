//! A pool that rules name and that is not there, or is about to go.

use valet_tests::{cluster_rule, group, namespace, pod, rule};

use super::*;

fn with_pools(names: &[&str]) -> Value {
    json!({"existingLabel": "pool", "assignments": Vec::from_iter(names.iter().map(|name| json!({"name": name})))})
}

fn by_namespace() -> Value {
    let selector = json!({"matchExpressions": [{"key": "pool-of", "operator": "Exists"}]});
    let pools = json!([{"group": "teams", "assignmentFromNamespaceLabel": "pool-of"}]);
    cluster_rule("by-namespace", json!({"namespaceSelector": selector, "scheduling": {"pools": pools}}))
}

#[test]
fn dropping_a_pool_or_deleting_a_group_warns_of_the_rules_that_name_it() {
    let cluster = cluster();
    cluster.create_all([group("teams", with_pools(&["a", "b", "unused"])), group("unnamed", with_pools(&["a"]))]);
    cluster.create_all([namespace("in-b", &[("pool-of", "b")]), by_namespace()]);
    cluster.create(rule(
        "default",
        "direct",
        json!({"scheduling": {"pools": [{"group": "teams", "assignments": ["a"]}]}}),
    ));
    cluster.sync_webhook();

    let keep = |names| cluster.try_patch("NodeAssignmentGroup", "teams", json!({"spec": with_pools(names)})).unwrap();
    assert_eq!(keep(&["a", "b"]).warnings, [""; 0]);
    let pending = "new pods that require it will stay Pending";
    assert_eq!(
        keep(&["c"]).warnings,
        [
            format!(r#"spec.assignments: "a" is gone, but still named by par/direct in default; {pending}"#),
            format!(r#"spec.assignments: "b" is gone, but still named by cpar/by-namespace; {pending}"#),
        ]
    );
    assert_eq!(cluster.try_delete("NodeAssignmentGroup", "unnamed").unwrap().warnings, [""; 0]);
    let said = cluster.kubectl(&["delete", "nag", "teams"]).stderr;
    assert!(
        said.contains("Warning: metadata.name: the group is still named by cpar/by-namespace, par/direct in default"),
        "{said}"
    );
    cluster.patch("Namespace", "in-b", json!({"metadata": {"labels": {"pool-of": null}}}));
}

#[test]
fn a_group_can_be_deleted_while_valet_is_down() {
    let _turn = cluster();
    let cluster = Options::new().without_controller().start();
    cluster.create(group("teams", with_pools(&["a"])));
    cluster.webhook().kill();
    let refusal = cluster.try_create(group("other", with_pools(&["a"]))).unwrap_err().message;
    assert!(refusal.contains("/validate?timeout=10s"), "{refusal}");
    cluster.delete("NodeAssignmentGroup", "teams");
    assert_eq!(cluster.try_get("NodeAssignmentGroup", "teams").unwrap_err().code, 404);
}

#[test]
fn a_namespace_whose_label_names_no_pool_shows_on_its_pods_and_in_the_rules_status() {
    let cluster = cluster();
    cluster.create_all([group("teams", with_pools(&["a"])), namespace("typo", &[("pool-of", "a")]), by_namespace()]);
    let wait_for = |reason: &str| {
        let rule =
            || Some(cluster.get("ClusterPodAssignmentRule", "by-namespace")).filter(|it| ready_reason(it) == reason);
        let rule = cluster.eventually(&format!("the rule is {reason}"), rule);
        cluster.sync_webhook();
        (
            text(&condition(&rule, "Ready")["message"]).to_owned(),
            cluster.dry_run(pod("p").namespace("typo")).unwrap().warnings,
        )
    };
    assert_eq!(wait_for("Valid").1, [""; 0]);

    cluster.patch("Namespace", "typo", json!({"metadata": {"labels": {"pool-of": "aa"}}}));
    let (status, warnings) = wait_for("UnknownPool");
    let problem = "the namespace typo has pool-of=aa, but the group teams has no such pool";
    assert_eq!(status, format!("spec.scheduling.pools[0].assignmentFromNamespaceLabel: {problem}"));
    assert_eq!(warnings, [format!("valet: cpar/by-namespace: {problem}")]);
    assert!(cluster.valetctl(&["assignment", "report"]).stdout.contains("UnknownPool"));

    cluster.patch("NodeAssignmentGroup", "teams", json!({"spec": with_pools(&["a", "aa"])}));
    assert_eq!(wait_for("Valid").1, [""; 0]);
    cluster.patch("Namespace", "typo", json!({"metadata": {"labels": {"pool-of": null}}}));
}
