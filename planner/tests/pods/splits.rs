//! What the webhook does for a split.

use super::*;

fn subset(name: &str) -> Value {
    json!({"name": name, "nodeSelector": {"kind": name}, "weight": 1})
}

fn splitting(names: &[&str]) -> Value {
    json!({"scheduling": {"split": {"subsets": Vec::from_iter(names.iter().map(|name| subset(name)))}}})
}

fn gates(pod: &Value) -> Vec<&str> {
    pod["spec"]["schedulingGates"].as_array().into_iter().flatten().map(|gate| gate["name"].as_str().unwrap()).collect()
}

const GATE: &str = "kube-valet.io/split";

#[test]
fn a_pod_gets_the_union_every_subsets_tolerations_and_one_gate() {
    let spot = json!({"name": "spot", "nodeSelector": {"spot": "yes"}, "tolerations": [{"key": "spot", "operator": "Exists"}]});
    let world = injecting(json!({"split": {"subsets": [subset("a"), spot]}}));
    let admitted = world.admit(&pod(json!({"schedulingGates": [{"name": "example.com/quota"}]})));
    assert_eq!(admitted["spec"]["affinity"], requiring(&["kind In a", "spot In yes"])["affinity"]);
    assert_eq!(admitted["spec"]["tolerations"], json!([{"key": "spot", "operator": "Exists"}]));
    assert_eq!(gates(&admitted), ["example.com/quota", GATE]);
    assert_eq!(world.review(&admitted).unwrap().patch, None);
    assert!(annotation(&admitted, "placement").starts_with("split by cpar/rule: a (weight 1), spot (weight 0)\n"));
}

#[test]
fn pods_whose_node_others_choose_get_the_union_and_no_gate() {
    let world = world().cpar("rule", splitting(&["a", "b"]));
    let kueues = merged(bare_pod(), json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q"}}}));
    let waiting_for_kueue = pod(json!({"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}));
    for pod in [kueues, waiting_for_kueue, pod(json!({"nodeSelector": {"kind": "c"}}))] {
        let admitted = world.admit(&pod);
        assert_eq!(admitted["spec"]["affinity"], requiring(&["kind In a,b"])["affinity"], "{pod}");
        assert!(!gates(&admitted).contains(&GATE), "{pod}");
    }
    // The API server refuses a gate beside a nodeName.
    assert_eq!(gates(&world.admit(&pod(json!({"nodeName": "n"})))), [""; 0]);
    let daemon = owned_by("DaemonSet", pod(requiring(&["metadata.name In n"])));
    assert_eq!(gates(&world.created_by("system:kube-controller-manager").admit(&daemon)), [""; 0]);
}

#[test]
fn a_gate_that_nobody_would_lift_is_not_added_and_one_from_a_backup_is_taken_off() {
    let mut leaderless = world().cpar("rule", splitting(&["a", "b"]));
    let restored = leaderless.admit(&bare_pod());
    leaderless.catalog.is_leaderless = true;
    assert_eq!(leaderless.admit(&bare_pod())["spec"], requiring(&["kind In a,b"]));
    for world in [leaderless, world()] {
        assert_eq!(gates(&world.admit(&restored)), [""; 0]);
    }
}

#[test]
fn of_several_splits_an_enforced_one_decides_and_otherwise_the_last() {
    let both = world().cpar("z", splitting(&["a", "b"])).par("own", splitting(&["b", "c"]));
    assert_eq!(both.admit(&bare_pod())["spec"]["affinity"], requiring(&["kind In b,c"])["affinity"]);
    let enforced = both.cpar("a", merged(splitting(&["d", "e"]), json!({"enforced": true, "priority": -5})));
    assert_eq!(enforced.admit(&bare_pod())["spec"]["affinity"], requiring(&["kind In d,e"])["affinity"]);
}

#[test]
fn a_default_yields_to_a_split_on_its_key() {
    let default = json!({"scheduling": {"mergeStrategy": "IfUnset", "nodeSelector": {"kind": "a"}}});
    let admitted = world().cpar("default", default).cpar("rule", splitting(&["a", "b"])).admit(&bare_pod());
    assert_eq!(admitted["spec"]["nodeSelector"], Value::Null);
}

#[test]
fn only_a_cluster_rules_subset_opens_an_exclusive_pool() {
    let pools = json!({"assignments": [{"name": "gold", "mode": "LabelAndTaint", "access": "Exclusive"}]});
    let gold = json!({"name": "gold", "pool": {"group": "g", "assignments": ["gold"]}, "weight": 1});
    let spec = json!({"scheduling": {"split": {"subsets": [gold, subset("a")]}}});
    let barred = "nag.assignments.kube-valet.io/g notin (gold)";
    assert!(!world().nag("g", pools.clone()).cpar("rule", spec.clone()).placement(&bare_pod()).contains(barred));
    assert!(world().nag("g", pools).par("rule", spec).placement(&bare_pod()).contains(barred));
}

#[test]
fn a_split_that_makes_no_sense_is_refused_by_its_field() {
    let faults = [
        (json!([]), "subsets"),
        (json!([subset("a"), subset("a")]), "subsets[1].name"),
        (json!([{"name": "a"}]), "subsets[0]"),
        (json!([merged(subset("a"), json!({"pool": {"group": "g"}}))]), "subsets[0]"),
        (json!([merged(subset("a"), json!({"min": 3, "max": 2}))]), "subsets[0].min"),
        (json!([merged(subset("a"), json!({"weight": -1}))]), "subsets[0].weight"),
        (json!([merged(subset("a"), json!({"name": "not a label"}))]), "subsets[0].name"),
        ((0..17).map(|number| subset(&format!("s{number}"))).collect(), "subsets"),
    ];
    for (subsets, field) in faults {
        let problems =
            world().set_rule(RuleId::new(None, "r"), &json!({"scheduling": {"split": {"subsets": subsets}}}));
        let fields = Vec::from_iter(problems.iter().map(|problem| problem.field.clone()));
        assert_eq!(fields, [format!("spec.scheduling.split.{field}")], "{problems:?}");
    }
}
