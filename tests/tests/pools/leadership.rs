//! Two replicas.

use serde_json::json;
use valet_api::keys::assignment_key;
use valet_tests::{Options, Program, group, node};

use crate::site::*;

#[test]
fn after_the_leader_is_killed_in_the_middle_of_a_change_the_other_reaches_the_same_end() {
    const NODES: usize = 600;
    let cluster = Options::new().without_webhook().controllers(2).start();
    cluster.create_all((0..NODES).map(|at| node(&format!("n{at:03}"))));
    let leads = |replica: &Program| replica.metric("valet_leader", &[]) == Some(1.0);
    let writes = |replica: &Program| replica.metric("valet_node_writes_total", &[("outcome", "ok")]).unwrap() as usize;
    let first = cluster.eventually("one replica leads", || cluster.controllers().iter().position(leads));
    let [leader, standby] = [first, 1 - first].map(|at| cluster.controllers()[at].clone());

    let pools = json!([{"name": "p", "numDesired": 100}, {"name": "q", "percentDesired": 50}]);
    cluster.create(group("g", json!({"assignments": pools, "defaultAssignment": {"name": "rest"}})));
    leader.wait_until("has begun", || writes(&leader) > 0);
    leader.kill();
    let key = assignment_key("g");
    let done = cluster.list_labelled("Node", &key).len();
    assert!((1..NODES).contains(&done), "the change was not under way: {done} nodes were done");
    assert_eq!(writes(&standby), 0);

    wait_reason(&cluster, GROUP, "g", "Satisfied");
    let expected =
        [("p", 100), ("q", 300), ("rest", 200)].into_iter().flat_map(|(pool, nodes)| vec![Some(pool); nodes]);
    assert!(cluster.list("Node").iter().map(|node| label(node, &key)).eq(expected));
    assert!(writes(&standby) <= NODES - done, "a node was written twice");
}
