//! Like pods share one record, and one verdict for each node.

use std::sync::Arc;

use valet_planner::cluster::Pods;

use super::*;

fn nodes(count: usize) -> World {
    (0..count).fold(world(), |world, i| world.node(&format!("n{i}"), json!({}), json!([])))
}

fn replica(ordinal: usize) -> Value {
    let mut pod = owned("StatefulSet", pod(json!({})));
    pod["metadata"]["name"] = format!("w-{ordinal}").into();
    pod["metadata"]["labels"] = json!({"statefulset.kubernetes.io/pod-name": format!("w-{ordinal}"), "apps.kubernetes.io/pod-index": ordinal.to_string()});
    pod
}

#[test]
fn a_workloads_pods_are_judged_once_for_each_node() {
    let every_kind = |scheduling| json!({"targetOwnerKinds": ["DaemonSet", "StatefulSet"], "scheduling": scheduling});
    let before = nodes(10).rule("r", every_kind(json!({"nodeAntiAffinity": [{"key": "spot", "values": ["yes"]}]})));
    let replicas = (0..100).map(|i| on(&format!("n{}", i % 5), before.admit(replica(i))));
    let daemons = (0..10).map(|i| on(&format!("n{i}"), before.admit(daemon(&format!("n{i}")))));
    let mut all = Pods::default();
    for (mut pod, number) in replicas.chain(daemons).zip(100..) {
        pod["metadata"]["name"] = format!("w-{number}").into();
        all.insert(record(&pod));
    }
    let pods = Vec::from_iter(all.iter());
    assert!(Arc::ptr_eq(&pods[0].class, &pods[99].class) && Arc::ptr_eq(&pods[100].class, &pods[109].class));
    assert!(size_of::<Pod>() <= 96, "{} bytes for each of 150,000 pods", size_of::<Pod>());

    for (world, misplaced) in [(before.clone(), 0), (before.rule("r", every_kind(disk("ssd"))), 110)] {
        let mut detector = Detector::new(&world.state);
        assert_eq!(pods.iter().filter_map(|pod| detector.check(pod)).count(), misplaced);
        assert_eq!(detector.work_done(), (2, 5 + 10));
    }
}

#[test]
fn a_rule_can_still_tell_the_pods_of_one_workload_apart() {
    let first = json!({"targetLabels": {"apps.kubernetes.io/pod-index": "0"}, "scheduling": disk("ssd")});
    let not_on_n0 =
        with_terms(json!([{"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["n0"]}]}]));
    let daemons = json!({"targetOwnerKinds": ["DaemonSet"], "scheduling": not_on_n0});
    for (rule, pods) in [(first, [replica(0), replica(1)]), (daemons, [daemon("n0"), daemon("n1")])] {
        let world = nodes(2).rule("r", rule);
        let mut detector = Detector::new(&world.state);
        let [first, second] = pods;
        let drifted = [on("n0", first), on("n1", second)].map(|pod| detector.check(&record(&pod)).is_some());
        assert_eq!(drifted, [true, false]);
    }
}

#[test]
fn a_pending_daemon_sets_pod_is_judged_by_its_own_node() {
    let rule = |kind| json!({"targetOwnerKinds": ["DaemonSet"], "scheduling": disk(kind)});
    let tainted = json!([{"key": "other", "effect": "NoSchedule"}]);
    let world = nodes(1).node("n1", json!({}), tainted).rule("r", rule("ssd"));
    let pods = ["n0", "n1"].map(|node| record(&world.admit(daemon(node))));
    let world = world.without_rule();
    let mut detector = Detector::new(&world.state);
    assert_eq!(pods.map(|pod| detector.check(&pod).is_some()), [true, false]);
}
