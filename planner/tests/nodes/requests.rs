//! A pod's requests, as the scheduler counts them.

use serde_json::{Value, json};
use valet_planner::k8s::{ClusterUsage, PodUsage};

use crate::story::*;

/// In CPUs, of a node that has ten.
fn taken(pod: Object) -> f64 {
    ClusterUsage::from_iter([pod.on("a").view::<PodUsage>()]).fullness(&node("a").view()).ratio() * 10.0
}

fn container(cpu: &str) -> Value {
    pod(cpu).0["spec"]["containers"][0].clone()
}

fn sidecar(cpu: &str) -> Value {
    Object(container(cpu)).set("restartPolicy", "Always").0
}

#[test]
fn init_containers_sidecars_pod_level_requests_and_overhead_count_as_for_the_scheduler() {
    let with = |init: &[Value]| pod("1").set("spec.initContainers", init);
    assert_eq!(taken(with(&[container("4"), container("5")])), 5.0);
    assert_eq!(taken(with(&[sidecar("2"), sidecar("2")])), 5.0);
    assert_eq!(taken(with(&[sidecar("2"), container("3"), sidecar("1")])), 5.0);
    assert_eq!(
        taken(with(&[container("9")]).set("spec.resources.requests.cpu", "4").set("spec.overhead.cpu", "1")),
        5.0
    );
    assert_eq!(taken(pod("5").set("spec.resources.requests.memory", "1Gi")), 5.0);
    assert_eq!(taken(pod("1").set("spec.resources.requests.memory", "50Gi")), 5.0);
    assert_eq!(taken(pod("1").set("status.phase", "Failed")), 0.0);
}

#[test]
fn a_resize_counts_at_its_larger_end_unless_it_is_infeasible() {
    let resizing = |to| pod(to).set("status.containerStatuses", json!([container("5")]));
    let infeasible = json!([{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]);
    assert_eq!(taken(resizing("1")), 5.0);
    assert_eq!(taken(resizing("10")), 10.0);
    assert_eq!(taken(resizing("10").set("status.conditions", infeasible)), 5.0);
}

#[test]
fn a_pod_that_starts_or_is_relabelled_has_the_same_footprint() {
    let bound = pod("1").on("a").set("status.phase", "Pending");
    let running = bound.clone().label("a", "b").set("status.phase", "Running");
    let running = running.set("status.containerStatuses", json!([container("1000m")]));
    assert_eq!(bound.view::<PodUsage>(), running.view());
}

#[test]
fn removing_a_pod_undoes_adding_it() {
    let group = group(json!({"defaultAssignment": {"name": "p", "schedulingMode": "PackLeft"}}));
    let mut cluster = cluster(group, nodes("abcd")).running([pod("2").on("d")]);
    let before = cluster.plan(0).packed;
    for passing in [pod("3").on("a"), pod("3").on("d"), pod("1").unschedulable_since(0)] {
        let pods = cluster.pods.as_mut().unwrap();
        let passing = pods.share(passing.view());
        (0..2).for_each(|_| pods.add(&passing));
        pods.remove(&passing);
        assert_ne!(cluster.plan(0).packed, before);
        cluster.pods.as_mut().unwrap().remove(&passing);
        assert_eq!(cluster.plan(0).packed, before);
    }
}
