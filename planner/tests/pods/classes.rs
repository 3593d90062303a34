//! PriorityClasses, RuntimeClasses and annotations.

use super::*;

const LOW: &str = "generated-low";
const HIGH: &str = "generated-high";
const SANDBOX: &str = "generated-sandbox";

fn knowing_classes(mut world: World) -> World {
    valet_planner::arbitrary::add_classes(&mut world.catalog);
    world
}

fn priority(pod: &Value) -> Value {
    json!([pod["spec"]["priorityClassName"], pod["spec"]["priority"], pod["spec"]["preemptionPolicy"]])
}

#[test]
fn a_priority_class_comes_with_its_value_and_policy_and_only_a_default_yields_to_the_pods() {
    let own = pod(json!({"priorityClassName": HIGH, "priority": 5, "preemptionPolicy": "PreemptLowerPriority"}));
    for strategy in ["Merge", "OverwriteAll", "IfUnset"] {
        let world = knowing_classes(injecting(json!({"mergeStrategy": strategy, "priorityClassName": LOW})));
        assert_eq!(priority(&world.admit(&pod(json!({"priority": 0})))), json!([LOW, -5, "Never"]));
        let expected = if strategy == "IfUnset" { priority(&own) } else { json!([LOW, -5, "Never"]) };
        assert_eq!(priority(&world.admit(&own)), expected, "{strategy}");
    }
}

#[test]
fn where_classes_are_not_known_the_api_server_is_left_to_fill_in_the_rest_once() {
    let world = injecting(json!({"priorityClassName": LOW}));
    let first = world.admit(&pod(json!({"priority": 0, "preemptionPolicy": "PreemptLowerPriority"})));
    assert_eq!(priority(&first), json!([LOW, null, null]));
    let filled_in = merged(first, json!({"spec": {"priority": -5, "preemptionPolicy": "Never"}}));
    assert_eq!(world.review(&filled_in).unwrap().patch, None);
}

#[test]
fn a_missing_class_refuses_only_the_pods_that_would_get_it() {
    for (field, kind) in [("priorityClassName", "PriorityClass"), ("runtimeClassName", "RuntimeClass")] {
        let world = knowing_classes(injecting(json!({"mergeStrategy": "IfUnset", field: "gone"})));
        assert!(world.refusal(&bare_pod()).contains(&format!("the {kind} gone, which does not exist")));
        assert_eq!(world.admit(&pod(json!({field: "own"})))["spec"][field], "own");
    }
}

#[test]
fn a_runtime_class_brings_its_placement_and_a_pods_own_is_kept_unless_a_rule_enforces_another() {
    let world = knowing_classes(injecting(json!({"runtimeClassName": SANDBOX})));
    let given = json!({
        "runtimeClassName": SANDBOX, "overhead": {"cpu": "10m"},
        "nodeSelector": {"owner": "a"}, "tolerations": [{"key": "sandbox", "operator": "Exists"}],
    });
    assert_eq!(world.admit(&bare_pod())["spec"], given);
    assert!(world.refusal(&pod(json!({"nodeSelector": {"owner": "b"}}))).contains("another value for owner"));

    let own = pod(json!({"runtimeClassName": "kata"}));
    assert_eq!(world.admit(&own)["spec"], own["spec"]);
    assert!(world.review(&own).unwrap().warnings[0].contains("but the pod has \"kata\""));
    let enforcing = world.cpar("fence", json!({"enforced": true, "scheduling": {"runtimeClassName": SANDBOX}}));
    assert!(enforcing.refusal(&own).contains("cpar/fence enforces the RuntimeClass generated-sandbox"));
}

#[test]
fn a_default_runtime_class_is_withheld_only_while_the_node_selector_contradicts_it() {
    let default = || knowing_classes(injecting(json!({"mergeStrategy": "IfUnset", "runtimeClassName": SANDBOX})));
    let own = pod(json!({"nodeSelector": {"owner": "b"}}));
    assert_eq!(default().admit(&own)["spec"], own["spec"]);
    for (strategy, selector, class) in [
        ("Merge", json!({"owner": "a"}), json!(SANDBOX)),
        ("OverwriteAll", json!({"disk": "ssd"}), json!(SANDBOX)),
        ("Merge", json!({"disk": "ssd"}), Value::Null),
    ] {
        let world =
            default().cpar("other", json!({"scheduling": {"mergeStrategy": strategy, "nodeSelector": selector}}));
        let admitted = world.admit(&own);
        assert_eq!(admitted["spec"]["runtimeClassName"], class, "{strategy} {selector}");
        assert_eq!(world.review(&admitted).unwrap().patch, None);
    }
}

#[test]
fn a_deprecated_label_can_contradict_a_runtime_class() {
    let mut world = injecting(json!({"runtimeClassName": "linux"}));
    let class = serde_json::from_value(json!({"scheduling": {"nodeSelector": {"kubernetes.io/os": "linux"}}})).unwrap();
    world.catalog.runtime_classes = valet_planner::k8s::Classes::complete([("linux".to_owned(), class)]);
    let on = |os: &str| pod(json!({"nodeSelector": {"beta.kubernetes.io/os": os}}));
    assert!(world.refusal(&on("windows")).contains("another value for kubernetes.io/os"));
    assert_eq!(world.admit(&on("linux"))["spec"]["runtimeClassName"], "linux");
}

#[test]
fn a_priority_that_a_rule_gives_or_takes_counts_for_pack_left() {
    let packed = json!({"defaultAssignment": {"name": "all", "schedulingMode": "PackLeft"}});
    for (class, own, tolerates) in [(HIGH, 0, true), (LOW, 100, false)] {
        let world = knowing_classes(injecting(json!({"priorityClassName": class}))).nag("packed", packed.clone());
        assert_eq!(world.admit(&pod(json!({"priority": own})))["spec"]["tolerations"].is_array(), tolerates, "{class}");
    }
}

#[test]
fn annotations_are_added_and_no_strategy_removes_the_pods_others() {
    let own = merged(bare_pod(), json!({"metadata": {"annotations": {"a/b": "own", "other": "kept"}}}));
    for (strategy, value) in [("Merge", "given"), ("OverwriteAll", "given"), ("IfUnset", "own")] {
        let world = injecting(json!({"mergeStrategy": strategy, "annotations": {"a/b": "given", "new": "\"x\"\n"}}));
        let found = world.admit(&own)["metadata"]["annotations"].take();
        assert_eq!(
            json!([found["a/b"], found["other"], found["new"]]),
            json!([value, "kept", "\"x\"\n"]),
            "{strategy}"
        );
        assert_eq!(world.admit(&bare_pod())["metadata"]["annotations"]["a/b"], "given");
    }
}

#[test]
fn a_rule_may_not_give_what_valet_or_a_kubelet_writes() {
    for key in [
        "kube-valet.io/rules",
        "kube-valet.io/undo",
        "controller.kubernetes.io/pod-deletion-cost",
        "kubernetes.io/config.mirror",
        "a b",
    ] {
        let errors = world().set_rule(RuleId::new(None, "r"), &json!({"scheduling": {"annotations": {key: "1"}}}));
        assert_eq!(Vec::from_iter(errors.iter().map(|it| &it.field)), [&format!("spec.scheduling.annotations.{key}")]);
    }
    injecting(json!({"annotations": {"kube-valet.io/do-not-evict": "true"}}));
}
