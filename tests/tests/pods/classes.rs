//! Rules that give a PriorityClass or a RuntimeClass, beside the API server's own admission of those.

use valet_tests::{cluster_rule, pod, with};

use super::*;

fn priority_class(name: &str, value: i32) -> Value {
    json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value})
}

fn giving(scheduling: Value) -> Value {
    cluster_rule("classes", json!({"targetLabels": {"app": "web"}, "scheduling": scheduling}))
}

#[test]
fn a_pod_keeps_its_priority_and_overhead_when_another_webhook_has_valet_called_again() {
    let cluster = cluster();
    cluster.apply_classes(valet_planner::arbitrary::classes());
    cluster.enact([giving(json!({"priorityClassName": "generated-low", "runtimeClassName": "generated-sandbox"}))]);
    let check = || {
        let web = pod("web").label("app", "web").spec(json!({"priorityClassName": "system-node-critical"}));
        let spec = cluster.dry_run(web).unwrap().object["spec"].take();
        let found = json!([spec["priority"], spec["preemptionPolicy"], spec["overhead"], spec["nodeSelector"]]);
        assert_eq!(found, json!([-5, "Never", {"cpu": "10m"}, {"owner": "a"}]));
    };
    check();
    let _second = cluster.other_webhook(&[]);
    check();
}

#[test]
fn a_missing_class_refuses_the_pod_and_shows_in_the_status_until_it_is_created() {
    let cluster = cluster();
    let stored = cluster.try_create(giving(json!({"priorityClassName": "later"}))).unwrap();
    assert!(stored.warnings[0].contains("there is no PriorityClass later"), "{:?}", stored.warnings);
    cluster.sync_webhook();
    let wait_reason = |reason: &str| {
        cluster.eventually(reason, || ready_reason(&cluster.get("ClusterPodAssignmentRule", "classes")) == reason);
    };
    wait_reason("UnknownClass");
    let refused = cluster.dry_run(pod("web").label("app", "web")).unwrap_err();
    assert!(
        refused.message.contains("cpar/classes gives the pod the PriorityClass later, which does not exist"),
        "{refused}"
    );

    cluster.apply_classes([priority_class("later", 7)]);
    wait_reason("Valid");
    assert_eq!(cluster.create(pod("web").label("app", "web"))["spec"]["priority"], 7);
    let explained = cluster.ctl("explain web").stdout;
    assert!(explained.contains("priority class: later"), "{explained}");
}

#[test]
fn the_clusters_default_class_is_not_the_pods_choice() {
    let cluster = Options::new().without_controller().start();
    let default = with(priority_class("standard", 1), json!({"globalDefault": true}));
    cluster.apply_classes([default, priority_class("given", 2), priority_class("own", 3)]);
    cluster.create(giving(json!({"mergeStrategy": "IfUnset", "priorityClassName": "given"})));
    cluster.sync_webhook();
    let priority =
        |pod: valet_tests::PodBuilder| cluster.dry_run(pod).map(|it| it.object["spec"]["priority"].clone()).ok();
    cluster.eventually("the API server gives its default", || priority(pod("other")) == Some(1.into()));
    assert_eq!(priority(pod("web").label("app", "web")), Some(2.into()));
    assert_eq!(priority(pod("web").label("app", "web").spec(json!({"priorityClassName": "own"}))), Some(3.into()));
}
