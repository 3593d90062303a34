//! PackLeft and pods that may preempt.

use valet_tests::{group, pod};

use super::*;

#[test]
fn packing_causes_no_preemption_while_a_closed_node_has_room_and_prevents_none() {
    let cluster = cluster();
    cluster.apply(json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 1000}));
    cluster.create_all(('a'..='h').map(|name| node(&name.to_string())));
    let running = |name: String, node: &str| pod(&name).request("cpu", "1").label("running", "").on_node(node);
    cluster.create_all((0..7).map(|number| running(format!("h{number}"), "h")));
    cluster.create(group("pack", json!({"defaultAssignment": {"name": "all", "schedulingMode": "PackLeft"}})));
    let denied = || cluster.list_labelled("Node", "nag.packleft.scheduling.kube-valet.io/pack=Deny").len();
    cluster.eventually("six nodes are closed", || denied() == 6);
    cluster.sync_webhook();
    let victims = || {
        let all = cluster.list_labelled("Pod", "running");
        all.iter().filter(|pod| !pod["metadata"]["deletionTimestamp"].is_null()).map(id).collect::<Vec<_>>()
    };
    let urgent = |name: &str, cpu| pod(name).request("cpu", cpu).spec(json!({"priorityClassName": "urgent"}));

    cluster.create_all(["one", "two", "three"].map(|name| urgent(name, "6")));
    for name in ["one", "two", "three"] {
        assert_ne!(cluster.wait_bound(name), "h");
    }
    assert_eq!(victims(), [""; 0]);

    // The only node that this pod may use is closed, and has no room for it.
    let closed = cluster.eventually("an empty node is closed", || {
        let closed = cluster.list_labelled("Node", "nag.packleft.scheduling.kube-valet.io/pack=Deny");
        let used: Vec<_> = cluster.list("Pod").iter().filter_map(node_of).collect();
        closed.iter().map(id).find(|name| !used.contains(name))
    });
    cluster.create(running("victim".into(), &closed));
    cluster.create(urgent("whole", "8").spec(json!({"nodeSelector": {"kubernetes.io/hostname": closed}})));
    cluster.eventually("the scheduler preempts there", || victims() == ["default/victim"]);
}
