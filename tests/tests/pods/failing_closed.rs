//! No edit, deletion or spelling takes a restriction away unasked.

use valet_tests::{cluster_rule, group, pod, policy, rule, with};

use super::*;

const GROUP: &str = "NodeAssignmentGroup";

fn refusal(cluster: &Cluster, object: impl Into<Value>) -> String {
    cluster.dry_run(object).expect_err("it is refused").message
}

#[test]
fn the_nodes_of_a_renamed_exclusive_pool_stay_closed_until_they_are_relabelled() {
    let cluster = cluster();
    cluster.create_all(["a", "b"].map(worker));
    let named = |name: &str, paused: bool| {
        let pool = json!({"name": name, "numDesired": 2, "access": "Exclusive"});
        cluster.apply(group("teams", json!({"targetLabels": {WORKER: ""}, "paused": paused, "assignments": [pool]})));
    };
    named("old", false);
    cluster.settle();

    // The controller has not even seen the edit.
    cluster.controller().stop();
    named("new", true);
    cluster.sync_webhook();
    let early = cluster.place(pod("early"));
    cluster.controller().start_again();
    assert_eq!(early, None);

    let former = || cluster.get(GROUP, "teams")["status"]["formerAssignments"].take();
    cluster.eventually("the status keeps the old pool", || former()[0]["current"] == 2);
    cluster.webhook().restart();
    cluster.wait_webhook_reachable();
    assert_eq!(cluster.place(pod("late")), None);

    named("new", false);
    cluster.settle();
    assert_eq!((cluster.pool_of("a", "teams"), former()), ("new".into(), Value::Null));
    let placement = "requires: nag.assignments.kube-valet.io/teams notin (new)";
    assert_eq!(annotation(&cluster.create(pod("after")), "placement"), placement);
}

#[test]
fn a_rule_that_forbids_the_pools_of_a_deleted_group_refuses_its_pods() {
    let cluster = cluster();
    let gpus = || group("gpus", json!({"existingLabel": "pool", "assignments": [{"name": "gpu"}]}));
    let pools = json!([{"group": "gpus", "assignments": ["gpu"], "placement": "Forbid"}]);
    cluster
        .enact([gpus(), cluster_rule("off", json!({"targetLabels": {"app": "web"}, "scheduling": {"pools": pools}}))]);
    let web = || pod("web").label("app", "web");

    let warnings = cluster.try_delete(GROUP, "gpus").unwrap().warnings;
    cluster.sync_webhook();
    assert!(refusal(&cluster, web()).contains("cpar/off forbids pools of nag/gpus, which does not exist"));
    assert!(warnings[0].contains("new pods of cpar/off will be refused"), "{warnings:?}");
    assert!(cluster.dry_run(pod("other")).is_ok());
    cluster.eventually("the rule's status says so", || {
        text(&condition(&cluster.get("ClusterPodAssignmentRule", "off"), "Ready")["message"])
            .contains("pods are refused")
    });

    cluster.enact([gpus()]);
    assert_eq!(annotation(&cluster.create(web()), "placement"), "requires: pool notin (gpu)");
}

#[test]
fn enforced_rules_that_disagree_refuse_the_pod_until_one_has_the_higher_priority() {
    let cluster = cluster();
    let enforcing = |name: &str, priority: i32| {
        let scheduling = json!({"nodeSelector": {"tier": name}});
        let spec =
            json!({"targetLabels": {"app": "web"}, "enforced": true, "priority": priority, "scheduling": scheduling});
        cluster_rule(name, spec)
    };
    let web = || pod("web").label("app", "web");
    cluster.enact([enforcing("gold", 0), enforcing("silver", 0)]);
    let message = refusal(&cluster, web());
    assert!(message.contains("cpar/gold and cpar/silver") && message.contains("the nodeSelector tier"), "{message}");

    cluster.apply(enforcing("gold", 1));
    cluster.sync_webhook();
    assert_eq!(cluster.create(web())["spec"]["nodeSelector"]["tier"], "gold");
}

#[test]
fn a_sandbox_rule_takes_an_image_however_it_is_spelt() {
    let cluster = cluster();
    let scheduling = json!({"nodeSelector": {"sandbox": "yes"}});
    cluster.enact([cluster_rule(
        "sandbox",
        json!({"targetImages": ["docker.io/library/app:*"], "scheduling": scheduling}),
    )]);
    for (image, rules) in [("app:1", "cpar/sandbox"), ("index.docker.io/app", "cpar/sandbox"), ("quay.io/app:1", "")] {
        let admitted = cluster.dry_run(pod("p").spec(json!({"containers": [{"name": "main", "image": image}]})));
        assert_eq!(annotation(&admitted.unwrap().object, "rules"), rules, "{image}");
    }
}

/// Each with the field that is wrong.
fn misspelt() -> Vec<(Value, &'static str)> {
    let (web, scheduling) = (json!({"app": "web"}), json!({"nodeSelector": {"disk": "ssd"}}));
    let unindented = |object| with(object, json!({"targetLabels": web}));
    let pool = json!({"name": "a", "acess": "Exclusive"});
    vec![
        (cluster_rule("top", json!({"targetLables": web, "scheduling": scheduling})), "spec.targetLables"),
        (
            rule("default", "nested", json!({"targetSelector": {"matchLabel": web}, "scheduling": scheduling})),
            "spec.targetSelector.matchLabel",
        ),
        (group("in-a-list", json!({"assignments": [pool]})), "spec.assignments[0].acess"),
        (policy("policy", json!({"action": "Evict", "namespaceSelecter": {}})), "spec.namespaceSelecter"),
        (unindented(cluster_rule("beside", json!({"scheduling": scheduling}))), "targetLabels"),
        (unindented(group("beside", json!({"defaultAssignment": {"name": "all"}}))), "targetLabels"),
        (unindented(policy("beside", json!({"action": "Evict"}))), "targetLabels"),
    ]
}

/// As Helm and GitOps tools do, without asking the API server to be strict.
fn send(cluster: &Cluster, object: &Value) -> valet_tests::Output {
    cluster.kubectl_with_input(&["apply", "--validate=ignore", "-f", "-"], &object.to_string())
}

#[test]
fn a_misspelt_field_is_refused_whatever_the_client() {
    let cluster = cluster();
    for (object, field) in misspelt() {
        let error = send(&cluster, &object).failure();
        assert!(error.contains(&format!("{field}: unknown field")), "{error}");
    }
    let sound = cluster_rule("sound", json!({"scheduling": {"schedulerName": "other"}}));
    send(&cluster, &sound).success();
    let error = send(&cluster, &with(sound, json!({"targetLabels": {"app": "web"}}))).failure();
    assert!(error.contains("targetLabels: unknown field; indent it under spec"), "{error}");
}

#[test]
fn without_validate_a_misspelt_field_is_stored_as_invalid_and_selects_nothing() {
    let _turn = cluster();
    let cluster = Options::new().without_validate().start();
    cluster.create(worker("a"));
    for (object, field) in misspelt() {
        send(&cluster, &object).success();
        let stored = cluster.eventually("it is reported", || {
            Some(cluster.get(text(&object["kind"]), &id(&object))).filter(|stored| ready_reason(stored) == "Invalid")
        });
        assert!(text(&condition(&stored, "Ready")["message"]).starts_with(field), "{stored}");
    }
    cluster.sync_webhook();
    assert_eq!((annotation(&cluster.create(pod("db")), "rules"), &*cluster.pool_of("a", "beside")), ("", ""));
}
