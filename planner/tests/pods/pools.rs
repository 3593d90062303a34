//! `pools`, exclusive access, and values from the namespace.

use super::*;

/// On a label of its own, to keep the expected text short.
fn closed() -> World {
    let assignments =
        json!([{"name": "a", "access": "Exclusive"}, {"name": "b", "access": "Exclusive"}, {"name": "open"}]);
    world().nag("g", json!({"existingLabel": "pool", "assignments": assignments}))
}

fn naming(assignments: &[&str], placement: &str) -> Value {
    json!({"scheduling": {"pools": [{"group": "g", "assignments": assignments, "placement": placement}]}})
}

#[test]
fn each_placement_gives_its_affinity_and_toleration() {
    let (equal, any) =
        (json!([{"key": "pool", "operator": "Equal", "value": "a"}]), json!([{"key": "pool", "operator": "Exists"}]));
    let cases: [(&[&str], _, _, _); 9] = [
        (&["a"], "Require", "requires: pool in (a)", &equal),
        (&["a"], "Prefer", "prefers (100): pool in (a)", &equal),
        (&["a"], "Allow", "", &equal),
        (&["a"], "Avoid", "prefers (100): pool notin (a)", &Value::Null),
        (&["a"], "Forbid", "requires: pool notin (a)", &Value::Null),
        (&[], "Require", "requires: pool exists", &any),
        (&[], "Prefer", "prefers (100): pool exists", &any),
        (&[], "Avoid", "prefers (100): pool is absent", &Value::Null),
        (&[], "Forbid", "requires: pool is absent", &Value::Null),
    ];
    for (assignments, placement, words, tolerations) in cases {
        let world = world().nag("g", json!({"existingLabel": "pool"})).cpar("r", naming(assignments, placement));
        let result = world.admit(&bare_pod());
        assert_eq!((annotation(&result, "placement"), &result["spec"]["tolerations"]), (words, tolerations));
    }
}

#[test]
fn a_group_that_does_not_exist_yet_has_the_usual_key() {
    let world = world().cpar("r", naming(&["a"], "Require"));
    assert_eq!(world.placement(&bare_pod()), "requires: nag.assignments.kube-valet.io/g in (a)");
}

#[test]
fn only_a_cluster_rule_that_names_an_exclusive_assignment_opens_it() {
    let placement = |world: World| world.placement(&bare_pod());
    assert_eq!(placement(closed()), "requires: pool notin (a,b)");
    assert_eq!(placement(closed().cpar("r", naming(&["a"], "Allow"))), "requires: pool notin (b)");
    assert_eq!(placement(closed().cpar("r", naming(&["a"], "Require"))), "requires: pool in (a)");
    assert_eq!(placement(closed().cpar("r", naming(&[], "Allow"))), "requires: pool notin (a,b)");
    assert_eq!(placement(closed().par("r", naming(&["a"], "Allow"))), "requires: pool notin (a,b)");
    let audited = merged(naming(&["a"], "Allow"), json!({"action": "Audit"}));
    assert_eq!(placement(closed().cpar("r", audited)), "requires: pool notin (a,b)");
    assert_eq!(closed().cpar("r", naming(&["a", "b"], "Allow")).applied(&bare_pod()), "cpar/r");
}

#[test]
fn a_term_that_already_excludes_a_pool_needs_no_not_in() {
    let result = closed().admit(&pod(requiring(&["pool In open", "pool DoesNotExist", "pool In a,open", "zone In z"])));
    let expected = ["pool In open", "pool DoesNotExist", "pool In a,open; pool NotIn a", "zone In z; pool NotIn a,b"];
    assert_eq!(result["spec"], requiring(&expected));
}

#[test]
fn an_audited_pool_records_the_pods_that_it_would_keep_out() {
    let world = world().nag("g", json!({"assignments": [{"name": "a", "access": "Audit"}]}));
    let result = world.admit(&bare_pod());
    assert_eq!(
        (annotation(&result, "audit"), annotation(&result, "rules"), &result["spec"]),
        ("nag/g", "", &json!({}))
    );
    assert_eq!(annotation(&world.cpar("r", naming(&["a"], "Allow")).admit(&bare_pod()), "audit"), "");
}

#[test]
fn an_invalid_group_still_keeps_pods_out() {
    let assignments =
        json!([{"name": "a", "access": "Exclusive", "numDesired": "x"}, {"name": "b c", "access": "Exclusive"}]);
    let mut world = world();
    assert_ne!(world.set_group("g", &json!({"existingLabel": "pool", "assignments": assignments})), []);
    assert_eq!(world.placement(&bare_pod()), "requires: pool notin (a)");
}

#[test]
fn values_come_from_the_namespace_and_a_missing_label_refuses_the_pod() {
    let pools = json!([{"group": "g", "assignmentFromNamespaceLabel": "tenant"}]);
    let world =
        closed().cpar("r", json!({"scheduling": {"pools": pools, "nodeSelectorFromNamespace": {"zone": "home"}}}));
    let world = world.namespace_label("home", "z1");
    assert_eq!(world.refusal(&bare_pod()), "cpar/r needs the label tenant on the namespace shop; label the namespace");
    let result = world.namespace_label("tenant", "b").admit(&bare_pod());
    assert_eq!(
        (annotation(&result, "placement"), &result["spec"]["nodeSelector"]),
        ("requires: pool in (b)", &json!({"zone": "z1"}))
    );
}

#[test]
fn an_if_unset_pool_yields_to_the_pods_choice_and_to_an_exclusive_pool() {
    let filling = |name| merged(naming(&[name], "Require"), json!({"scheduling": {"mergeStrategy": "IfUnset"}}));
    let own = pod(requiring(&["pool In other"]));
    assert_eq!(closed().par("r", filling("open")).admit(&own)["spec"], own["spec"]);
    assert_eq!(closed().par("r", filling("a")).placement(&bare_pod()), "requires: pool notin (a,b)");
}

#[test]
fn an_if_unset_pool_keeps_its_toleration_where_another_rule_overwrites_tolerations() {
    let world = closed()
        .cpar("fill", merged(naming(&["open"], "Require"), json!({"scheduling": {"mergeStrategy": "IfUnset"}})))
        .cpar("wipe", json!({"scheduling": {"mergeStrategy": "OverwriteAll", "tolerations": [{"key": "x"}]}}));
    let expected = json!([{"key": "x"}, {"key": "pool", "operator": "Equal", "value": "open"}]);
    assert_eq!(world.admit(&bare_pod())["spec"]["tolerations"], expected);
}

#[test]
fn a_pod_with_a_priority_may_enter_the_nodes_that_pack_left_closes_and_prefers_those_in_use() {
    const KEY: &str = "nag.packleft.scheduling.kube-valet.io/g";
    let packed = json!({"defaultAssignment": {"name": "p", "schedulingMode": "PackLeft"}});
    let plain = world().nag("g", packed.clone());
    let overwriting = json!({"mergeStrategy": "OverwriteAll", "tolerations": [{"key": "a"}]});
    let overwriting = injecting(merged(overwriting, requiring(&["a Exists"]))).nag("g", packed.clone());
    for world in [&plain, &overwriting] {
        let admitted = world.admit(&pod(json!({"priority": 1})));
        let tolerations = admitted["spec"]["tolerations"].as_array().unwrap();
        let toleration = |value, effect| json!({"key": KEY, "operator": "Equal", "value": value, "effect": effect});
        assert!(tolerations.ends_with(&[toleration("Deny", "NoSchedule"), toleration("Avoid", "PreferNoSchedule")]));
        let term = json!({"labelSelector": {}, "topologyKey": "node.packleft.kube-valet.io/g"});
        assert_eq!(
            admitted["spec"]["affinity"]["podAffinity"][PREFERRED],
            json!([{"weight": 1, "podAffinityTerm": term}])
        );
        assert_eq!(world.review(&admitted).unwrap().patch, None);
    }
    for spec in [json!({}), json!({"priority": 0}), json!({"priority": -1}), json!({"priority": 1, "nodeName": "a"})] {
        assert_eq!(plain.review(&pod(spec)).unwrap().patch, None);
    }
    let mut misnamed = world();
    misnamed.set_group(&"g".repeat(64), &packed);
    assert_eq!(misnamed.review(&pod(json!({"priority": 1}))).unwrap().patch, None);
}

#[test]
fn forbid_refuses_the_pod_while_the_label_of_its_group_is_not_known() {
    let forbidding = || world().cpar("r", naming(&["a"], "Forbid"));
    assert!(forbidding().refusal(&bare_pod()).starts_with("cpar/r forbids pools of nag/g, which does not exist"));
    for (spec, is_known) in [
        (json!({"existingLabel": "not a key"}), false),
        (json!({"existingLable": "pool"}), false),
        (json!({"existingLabel": "pool", "paused": "maybe"}), true),
        (json!({"paused": "maybe"}), true),
    ] {
        let mut world = forbidding();
        assert_ne!(world.set_group("g", &spec), []);
        assert_eq!(world.review(&bare_pod()).is_ok(), is_known, "{spec}");
    }
}
