//! With the webhook down, a pod is refused exactly when the API server tries to call it.

use serde_json::{Value, json};
use valet_tests::{Admitted, Cluster, Failure, NAMESPACE, Options, group, namespace, pod, render_chart, rule};

use crate::find;

fn called(answer: Result<Admitted, Failure>) -> bool {
    answer.inspect_err(|failure| assert!(failure.message.contains("failed calling webhook"), "{failure}")).is_err()
}

fn configuration(kind: &str, webhook: &Value) -> Value {
    find(&render_chart(&json!({"webhook": webhook})), kind, "valet").clone()
}

#[test]
fn valet_being_down_stops_only_what_is_in_its_scope() {
    // The configurations are applied as they are rendered: their Service does not exist.
    let cluster = Options::new().without_webhook().without_controller().start();
    pods_are_refused_only_in_scope(&cluster);
    objects_can_be_released_and_deleted(&cluster);
}

fn pods_are_refused_only_in_scope(cluster: &Cluster) {
    let (ignore, enabled) = (("kube-valet.io/ignore", "false"), ("kube-valet.io/enabled", ""));
    cluster.create_all([
        namespace("team-a", &[]),
        namespace("team-b", &[enabled]),
        namespace("my-team-c", &[]),
        namespace("ignored", &[ignore, enabled]),
    ]);
    cluster.patch("Namespace", "kube-system", json!({"metadata": {"labels": {enabled.0: ""}}}));
    let all = ["kube-system", NAMESPACE, "default", "team-a", "team-b", "my-team-c", "ignored"];

    // No two cases in a row expect the same, so none can pass on the one before.
    for (values, in_scope) in [
        (json!({}), "default team-a team-b my-team-c"),
        (json!({"honorIgnoreLabel": false}), "default team-a team-b my-team-c ignored"),
        (json!({"optIn": true}), "team-b"),
        (json!({"processNamespaces": ["team", "system"]}), "team-a team-b my-team-c"),
        (json!({"processNamespaces": "^team-, ^default$,"}), "default team-a team-b"),
        (json!({"bypassNamespaces": "^kube-system$,^team-a$,"}), "default team-b my-team-c"),
        (json!({"processNamespaces": "team", "bypassNamespaces": [r"^\w{1,4}-b$", r#"'"<\\"#]}), "team-a my-team-c"),
        (json!({"failurePolicy": "Ignore"}), ""),
    ] {
        cluster.apply(configuration("MutatingWebhookConfiguration", &values));
        cluster.eventually(&format!("{values} takes in {in_scope}"), || {
            let seen = all.into_iter().filter(|name| called(cluster.dry_run(pod("p").namespace(name))));
            let seen = seen.collect::<Vec<_>>().join(" ");
            if seen == in_scope { Ok(()) } else { Err(seen) }
        });
    }
}

fn objects_can_be_released_and_deleted(cluster: &Cluster) {
    let spec = json!({"scheduling": {"nodeSelector": {"a": "b"}}});
    cluster.create(rule("default", "old", spec.clone()));
    cluster.create(group("old", json!({"assignments": [{"name": "a"}]})));
    cluster.apply(configuration("ValidatingWebhookConfiguration", &json!({"failurePolicy": "Ignore"})));
    cluster.eventually("a new rule is refused", || called(cluster.dry_run(rule("kube-system", "new", spec.clone()))));

    assert!(called(cluster.try_patch("PodAssignmentRule", "old", json!({"spec": {"priority": 1}}))));
    cluster.patch("PodAssignmentRule", "old", json!({"metadata": {"labels": {"a": "b"}}}));
    cluster.delete("PodAssignmentRule", "old");

    let finalizers = |list: Value| json!({"metadata": {"finalizers": list}});
    cluster.patch("NodeAssignmentGroup", "old", finalizers(json!(["nag.finalizer.kube-valet.io"])));
    cluster.patch_status("NodeAssignmentGroup", "old", json!({"numMatched": 0}));
    cluster.delete("NodeAssignmentGroup", "old");
    cluster.patch("NodeAssignmentGroup", "old", finalizers(json!([])));
    assert_eq!(cluster.try_get("NodeAssignmentGroup", "old").unwrap_err().code, 404);
}

#[test]
fn the_scope_is_recorded_for_valetctl() {
    let values =
        json!({"optIn": true, "bypassNamespaces": "^a$, b,", "configurationAnnotations": {"kube-valet.io/scope": "x"}});
    let configuration = configuration("MutatingWebhookConfiguration", &values);
    let recorded = configuration["metadata"]["annotations"]["kube-valet.io/scope"].as_str().unwrap();
    let expected = json!({
        "excluded": ["kube-system", NAMESPACE], "honorIgnoreLabel": true, "optIn": true,
        "processNamespaces": [], "bypassNamespaces": ["^a$", "b"],
    });
    assert_eq!(serde_json::from_str::<Value>(recorded).unwrap(), expected);
    assert_eq!(configuration["webhooks"][0]["reinvocationPolicy"], "IfNeeded");
}
