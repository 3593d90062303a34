//! Who is named for a requirement that keeps a pod off a node.

use valet_planner::report;

use super::*;

fn authors(world: &World, pod: &Value) -> Vec<String> {
    let excluded = report::explain(&world.state, &record(pod)).excluded;
    excluded.iter().map(|exclusion| format!("{}: {}", exclusion.by, exclusion.from)).collect()
}

fn one_node() -> World {
    world().node("n", json!({}), json!([]))
}

#[test]
fn a_daemon_sets_node_pin_is_its_controllers() {
    let rule = json!({"targetOwnerKinds": ["DaemonSet"], "scheduling": {"schedulerName": "a"}});
    let world = one_node().template(json!({})).rule("r", rule);
    let admitted = world.admit(daemon("other"));
    for pod in [daemon("other"), without_undo(admitted.clone()), admitted] {
        assert_eq!(authors(&world, &pod), ["node affinity metadata.name in (other): the DaemonSet controller"]);
    }
}

#[test]
fn the_pod_a_runtime_class_and_a_rule_are_each_named_for_their_own_key() {
    let world = one_node().template(json!({"nodeSelector": {"own": "x"}})).injecting(disk("ssd"));
    let pod = world.admit(owned("ReplicaSet", pod(json!({"nodeSelector": {"own": "x", "sandbox": "x"}}))));
    let others =
        ["nodeSelector own=x: the pod's own spec", "nodeSelector sandbox=x: a RuntimeClass or another webhook"];
    assert_eq!(authors(&world, &pod), [&["nodeSelector disk=ssd: cpar/r"][..], &others].concat());
    let edited = world.now_injecting(disk("nvme"));
    assert_eq!(authors(&edited, &pod), [&["nodeSelector disk=ssd: an outdated rule"][..], &others].concat());
}

#[test]
fn a_template_that_has_changed_since_is_no_evidence() {
    let mut world = one_node().injecting(json!({"schedulerName": "a"}));
    let stateful_set = json!({"metadata": {"namespace": "shop", "name": "w", "uid": "1"}, "spec": {"template": {"spec": {}}}, "status": {"updateRevision": "new"}});
    world.state.add(Kind::StatefulSet, &stateful_set.to_string()).unwrap();
    let mut pod = world.admit(owned("StatefulSet", pod(disk("typo"))));
    pod["metadata"]["labels"] = json!({"controller-revision-hash": "old"});
    assert_eq!(authors(&world, &pod), ["nodeSelector disk=typo: the pod's own spec"]);
}
