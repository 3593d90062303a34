//! Whether a node's labels and taints allow a pod.

use serde_json::json;
use valet_planner::cluster::Pod;
use valet_planner::k8s::{Operator, Taint};
use valet_planner::scheduler::{FilterFailure, Fit};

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
