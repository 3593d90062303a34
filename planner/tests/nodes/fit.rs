//! The scheduler's filters, with and without room and volumes.

use serde_json::json;
use valet_planner::k8s::{FilterFailure, Fit, Node, Operator, PersistentVolume, Pod, Quantity, Resources, Taint};

use crate::story::*;

fn volume_in(zone: &str) -> PersistentVolume {
    let term = json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]});
    Object(json!({"metadata": {"name": "data"}}))
        .set("spec.nodeAffinity.required.nodeSelectorTerms", json!([term]))
        .view()
}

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
fn room_and_volumes_count_only_where_they_are_given() {
    let (pod, node): (Pod, Node) = (pod("2").view(), node("n").label("zone", "a").view());
    let free = |cpu| Object(json!({"cpu": cpu, "pods": "1"})).view::<Resources>();
    let fit = Fit::new(&pod.class.spec);
    assert!(fit.fits(&node) && fit.with_room(&pod.requests, &free("2")).with_volumes(&[volume_in("a")]).fits(&node));

    let (little, far) = (free("1500m"), [volume_in("b")]);
    assert!(!fit.with_room(&pod.requests, &little).fits(&node) && !fit.with_volumes(&far).fits(&node));
    let failures = fit.with_room(&pod.requests, &little).with_volumes(&far).failures(&node);
    let [short, FilterFailure::Volume { name, unmet }] = &failures[..] else { panic!("{failures:?}") };
    let [requested, free] = ["2", "1.5"].map(|amount| Quantity::parse(amount).unwrap());
    assert_eq!(*short, FilterFailure::Insufficient { resource: "cpu".into(), requested, free });
    assert_eq!((&**name, unmet[0].to_string()), ("data", "zone in (b)".to_owned()));
}

#[test]
fn a_cordon_counts_as_its_taint_once() {
    let pod: Pod = pod("1").view();
    let cordon: Taint = Object(json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})).view();
    for node in [node("n").cordoned(), node("n").cordoned().taint(&cordon.key, "", "NoSchedule")] {
        assert_eq!(Fit::new(&pod.class.spec).failures(&node.view()), [FilterFailure::Taint(cordon.clone())]);
    }
}
