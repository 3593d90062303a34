//! A pod's requests, as the scheduler counts them.

use serde_json::{Value, json};
use valet_planner::cluster::{Change, Pods};

use crate::story::*;

/// In CPUs, of a node that has ten.
fn taken(pod: Object) -> f64 {
    let mut pods = Pods::default();
    pods.insert(pod.on("a").view());
    pods.fullness(&node("a").view()).ratio() * 10.0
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
fn a_pod_that_starts_or_is_relabelled_calls_for_no_plan_of_pools() {
    let bound = pod("1").on("a").set("status.phase", "Pending");
    let running = bound.clone().label("a", "b").set("status.phase", "Running");
    let running = running.set("status.containerStatuses", json!([container("1000m")]));
    let mut pods = Pods::default();
    assert_eq!([bound, running].map(|pod| pods.insert(pod.view())), [Change::Placement, Change::Detail]);
}

#[test]
fn removing_a_pod_undoes_adding_it() {
    let group = group(json!({"defaultAssignment": {"name": "p", "schedulingMode": "PackLeft"}}));
    let mut cluster = cluster(group, nodes("abcd")).running([pod("2").on("d")]);
    let before = cluster.plan(0).packed;
    for passing in [pod("3").on("a"), pod("3").on("d"), pod("1").unschedulable_since(0)] {
        let passing: valet_planner::cluster::Pod = passing.set("metadata.name", "passing").view();
        (0..2).for_each(|_| _ = cluster.state.pods.insert(passing.clone()));
        assert_ne!(cluster.plan(0).packed, before);
        cluster.state.pods.remove(&passing.key());
        assert_eq!(cluster.plan(0).packed, before);
    }
}
