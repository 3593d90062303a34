//! `onConflict`.

use super::*;

fn denying(scheduling: Value) -> World {
    world().cpar("rule", json!({"onConflict": "Deny", "scheduling": scheduling}))
}

#[test]
fn a_differing_node_selector_warns_or_refuses_naming_the_rule_and_the_key() {
    let (scheduling, own) = (json!({"nodeSelector": {"disk": "ssd"}}), pod(json!({"nodeSelector": {"disk": "hdd"}})));
    let cause = r#"nodeSelector disk is "ssd" in the rule, but the pod asked for "hdd""#;
    assert_eq!(injecting(scheduling.clone()).review(&own).unwrap().warnings, [format!("valet: cpar/rule: {cause}")]);
    assert_eq!(
        denying(scheduling).refusal(&own),
        format!("cpar/rule refuses a pod that contradicts it (onConflict: Deny): {cause}")
    );
}

#[test]
fn a_value_that_a_later_rule_changes_or_drops_is_a_conflict() {
    let first = denying(json!({"nodeSelector": {"disk": "ssd"}}));
    let changed = first.clone().par("later", json!({"scheduling": {"nodeSelector": {"disk": "hdd"}}}));
    assert!(changed.refusal(&bare_pod()).ends_with(r#"but another rule sets "hdd""#));
    let dropped =
        first.par("later", json!({"scheduling": {"mergeStrategy": "OverwriteAll", "nodeSelector": {"a": "b"}}}));
    assert!(dropped.refusal(&bare_pod()).ends_with("but another rule overwrites the nodeSelector"));
}

#[test]
fn a_result_that_no_node_could_satisfy_is_a_conflict() {
    for own in [
        requiring(&["zone In b"]),
        json!({"nodeSelector": {"zone": "b"}}),
        requiring(&["zone DoesNotExist", "zone Gt 1"]),
    ] {
        let own = pod(own);
        let warned = injecting(requiring(&["zone In a"]));
        assert_eq!(
            warned.review(&own).unwrap().warnings,
            ["valet: cpar/rule: no node can satisfy all that is required of zone"]
        );
        assert!(warned.placement(&own).starts_with("unsatisfiable: no node can match on zone\n"));
        assert!(denying(requiring(&["zone In a"])).refusal(&own).ends_with("required of zone"));
    }
}

#[test]
fn one_term_that_can_match_is_enough() {
    assert_eq!(
        denying(requiring(&["zone In a"])).review(&pod(requiring(&["zone In b", "disk Exists"]))).unwrap().warnings,
        [""; 0]
    );
}

#[test]
fn a_rule_is_not_blamed_for_a_contradiction_on_another_key() {
    assert!(denying(requiring(&["zone In a"])).review(&pod(requiring(&["disk In a; disk In b"]))).is_ok());
}

#[test]
fn asking_for_an_exclusive_pool_warns_naming_the_group() {
    let world =
        world().nag("gpu", json!({"existingLabel": "pool", "assignments": [{"name": "a", "access": "Exclusive"}]}));
    let warnings = world.review(&pod(json!({"nodeSelector": {"pool": "a"}}))).unwrap().warnings;
    assert_eq!(
        warnings,
        [
            "valet: nag/gpu: no node can satisfy all that is required of pool; only a cluster rule opens an exclusive pool"
        ]
    );
}

#[test]
fn enforced_rules_of_one_priority_that_disagree_on_any_single_value_refuse_the_pod() {
    let spread = |skew: u32| json!({"spreadOver": [{"topologyKey": "zone", "maxSkew": skew}]});
    let split = |weight: u32| {
        let subset = |name| json!({"name": name, "weight": weight, "nodeSelector": {"kind": name}});
        json!({"split": {"subsets": [subset("a"), subset("b")]}})
    };
    let arch = "the nodeSelector kubernetes.io/arch";
    for (first, second, field) in [
        (
            json!({"nodeSelector": {"a": "1"}}),
            json!({"nodeSelectorFromNamespace": {"a": "tier"}}),
            "the nodeSelector a",
        ),
        (
            json!({"nodeSelector": {"beta.kubernetes.io/arch": "x"}}),
            json!({"nodeSelector": {"kubernetes.io/arch": "y"}}),
            arch,
        ),
        (json!({"runtimeClassName": "gvisor"}), json!({"runtimeClassName": "runc"}), "runtimeClassName"),
        (json!({"priorityClassName": "low"}), json!({"priorityClassName": "high"}), "priorityClassName"),
        (json!({"schedulerName": "one"}), json!({"schedulerName": "two"}), "schedulerName"),
        (json!({"annotations": {"a": "1"}}), json!({"annotations": {"a": "2"}}), "the annotation a"),
        (spread(1), spread(2), "the spread over zone"),
        (split(1), split(2), "the split"),
    ] {
        let enforcing = |scheduling: &Value, priority: i32| json!({"enforced": true, "priority": priority, "scheduling": scheduling});
        let (one, pod) =
            (world().namespace_label("tier", "2").cpar("a", enforcing(&first, 0)), owned_by("ReplicaSet", bare_pod()));
        let both = one.clone().cpar("b", enforcing(&second, 0));
        let expected = format!("cpar/a and cpar/b are enforced at the same priority, and disagree on {field};");
        assert!(both.refusal(&pod).starts_with(&expected), "{}", both.refusal(&pod));
        assert!(one.cpar("b", enforcing(&first, 0)).review(&pod).is_ok(), "they agree on {field}");
        assert!(both.cpar("c", enforcing(&second, 1)).review(&pod).is_ok(), "a third decides on {field}");
    }
}
