//! Whether a node's labels and taints allow a pod.

use serde_json::json;
use valet_planner::cluster::Pod;
use valet_planner::k8s::{Operator, Taint};
use valet_planner::scheduler::{FilterFailure, Fit, Simulation};

use crate::story::*;

#[test]
fn a_failure_carries_the_requirement_of_the_closest_term() {
    let wanted = |key| json!({"key": key, "operator": "In", "values": ["x", "y"]});
    let terms =
        json!([{"matchExpressions": [wanted("a"), wanted("b")]}, {"matchExpressions": [wanted("c"), wanted("d")]}]);
    let path = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";
    let pod: Pod = pod("1").set(path, terms).view();
    let failures = Fit::new(&pod.class.spec).failures(&node("n").label("c", "x").view());
    let [FilterFailure::NodeAffinity(unmet)] = &failures[..] else { panic!("{failures:?}") };
    assert_eq!(
        (&*unmet.key, &unmet.operator, Vec::from_iter(unmet.values.iter())),
        ("d", &Operator::In, vec!["x", "y"])
    );
}

#[test]
fn a_cordon_counts_as_its_taint_once() {
    let pod: Pod = pod("1").view();
    let cordon: Taint = Object(json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})).view();
    for node in [node("n").cordoned(), node("n").cordoned().taint(&cordon.key, "", "NoSchedule")] {
        assert_eq!(Fit::new(&pod.class.spec).failures(&node.view()), [FilterFailure::Taint(cordon.clone())]);
    }
}

#[test]
fn a_nominated_pod_holds_room_but_not_the_free_volume_that_it_would_take() {
    let class = json!({"metadata": {"name": "static"}, "provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"});
    let volume = json!({"capacity": {"storage": "1Gi"}, "storageClassName": "static"});
    let claim = |name| json!({"metadata": {"name": name}, "spec": {"storageClassName": "static", "resources": {"requests": {"storage": "1Gi"}}}});
    let mut cluster = Cluster::default()
        .with(Kind::Node, node("n").offering("cpu", "2").0)
        .with(Kind::StorageClass, class)
        .with(
            Kind::PersistentVolume,
            json!({"metadata": {"name": "free"}, "spec": volume, "status": {"phase": "Available"}}),
        )
        .with(Kind::PersistentVolumeClaim, claim("first"))
        .with(Kind::PersistentVolumeClaim, claim("second"));
    cluster.start(pod("1").claiming("first").unschedulable_since(0).set("status.nominatedNodeName", "n"));
    let simulation = Simulation::new(&cluster.state);
    let fits = |cpu| simulation.find(&pod(cpu).claiming("second").view()).is_ok();
    assert_eq!([fits("1"), fits("2")], [true, false]);
}
