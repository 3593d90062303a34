//! A replacement has to fit among the other pods.

use serde_json::{Value, json};
use valet_planner::k8s::REQUIRED;

use crate::model::{Cluster, HOST, Workload, ZONE, deployment};

fn affinity(kind: &str, app: &str, key: &str) -> Value {
    json!({"affinity": {kind: {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}]}}})
}

/// With `old` on the node n0 and `resident` on n1, which has the disk that the rule now asks for.
fn outcome(old: Workload, resident: Value, zone: &'static str) -> (usize, String) {
    let mut cluster = Cluster::new(&[("hdd", "a", 9), ("ssd", zone, 9)]).misplacing([old]);
    cluster.workloads.push(deployment("a/resident", 1).with_pod_spec(resident));
    cluster.catch_up();
    cluster.set_policy("all", json!({}));
    (cluster.settle(), cluster.summary("all"))
}

fn web(spec: Value) -> Workload {
    deployment("a/web", 2).with_pod_spec(spec)
}

fn blocked() -> (usize, String) {
    (0, "Blocked: 2 NoRoom".into())
}

fn moved() -> (usize, String) {
    (2, "Settled".into())
}

#[test]
fn anti_affinity_counts_in_both_directions_and_only_within_its_namespaces() {
    assert_eq!(outcome(web(affinity("podAntiAffinity", "resident", HOST)), json!({}), "a"), blocked());
    assert_eq!(outcome(web(json!({})), affinity("podAntiAffinity", "web", HOST), "a"), blocked());
    assert_eq!(outcome(deployment("b/web", 2), affinity("podAntiAffinity", "web", HOST), "a"), moved());
}

#[test]
fn affinity_needs_its_pods_in_the_domain_of_the_new_node() {
    assert_eq!(outcome(web(affinity("podAffinity", "resident", HOST)), json!({}), "a"), moved());
    assert_eq!(outcome(web(affinity("podAffinity", "web", ZONE)), json!({}), "a"), moved());
    assert_eq!(outcome(web(affinity("podAffinity", "web", ZONE)), json!({}), "b"), blocked());
}

#[test]
fn a_host_port_is_taken_by_its_number_and_protocol() {
    let port = |protocol| json!({"containers": [{"ports": [{"hostPort": 53, "protocol": protocol}]}]});
    assert_eq!(outcome(web(port("TCP")), port("TCP"), "a"), blocked());
    assert_eq!(outcome(web(port("TCP")), port("UDP"), "a"), (1, "Blocked: 1 NoRoom".into()));
}

#[test]
fn a_spread_constraint_stops_the_move_that_would_break_it() {
    let spread = |fields: Value| {
        let mut constraint = json!({
            "maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {"app": "web"}},
        });
        json_patch::merge(&mut constraint, &fields);
        outcome(web(json!({"topologySpreadConstraints": [constraint]})), json!({}), "b")
    };
    let half = (1, "Blocked: 1 NoRoom".to_owned());
    assert_eq!(spread(json!({})), moved());
    assert_eq!(spread(json!({"nodeAffinityPolicy": "Ignore"})), half);
    assert_eq!(spread(json!({"minDomains": 2})), half);
    assert_eq!(spread(json!({"minDomains": 2, "whenUnsatisfiable": "ScheduleAnyway"})), moved());
    assert_eq!(spread(json!({"topologyKey": "rack"})), blocked());
}
