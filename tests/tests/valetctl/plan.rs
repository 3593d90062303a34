use std::collections::BTreeMap;

use serde_json::{Value, json};
use valet_tests::{Cluster, group, node, pod};

use crate::{column, empty_cluster, list, name, pool, send};

/// From a group and a node to the node's pool.
fn membership(cluster: &Cluster) -> BTreeMap<(String, String), Value> {
    let mut members = BTreeMap::new();
    for node in cluster.list("Node") {
        for (key, value) in node["metadata"]["labels"].as_object().unwrap() {
            let group = key.strip_prefix("nag.assignments.kube-valet.io/");
            members.extend(group.map(|group| ((group.into(), name(&node).into()), value.clone())));
        }
    }
    members
}

#[test]
fn the_plan_names_exactly_the_nodes_that_the_controller_then_moves() {
    let cluster = empty_cluster();
    cluster.create_all((0..12).map(|n| node(&format!("n{n:02}")).zone(["a", "b", "c"][n % 3])));
    cluster.create_all(
        (0..7).map(|n| pod(&format!("p{n}")).request("cpu", &format!("{}", 7 - n)).on_node(&format!("n{n:02}"))),
    );
    let work = |pools: Value| group("work", json!({"assignments": pools, "defaultAssignment": {"name": "rest"}}));
    let db = |size: u32| json!({"name": "db", "numDesired": size, "mode": "LabelAndTaint"});
    let web = json!({"name": "web", "percentDesired": 50, "spreadBy": "topology.kubernetes.io/zone"});
    let in_web = json!({"nag.assignments.kube-valet.io/work": "web"});
    let edits = [
        vec![work(json!([db(2), web]))],
        vec![work(json!([db(8), web]))],
        vec![work(json!([{"name": "big", "capacityDesired": {"cpu": "20"}}, db(1)]))],
        vec![
            work(json!([web])),
            group("canary", json!({"targetLabels": in_web, "defaultAssignment": {"name": "all"}})),
        ],
    ];
    for edit in edits {
        let versions = || {
            [
                column(&cluster.list("Node").into(), "metadata"),
                column(&cluster.list("NodeAssignmentGroup").into(), "spec"),
            ]
        };
        let (before, untouched) = (membership(&cluster), versions());
        let plan = cluster.ctl_with("plan -f - -o json", &list(edit.clone())).json();
        assert_eq!(versions(), untouched, "plan wrote something");

        let mut expected = before.clone();
        for step in plan["moves"].as_array().unwrap() {
            let key = (step["group"].as_str().unwrap().into(), step["node"].as_str().unwrap().into());
            assert_eq!(before.get(&key).unwrap_or_default(), &step["from"]);
            assert_ne!(step["from"], step["to"]);
            expected.insert(key, step["to"].clone());
        }
        expected.retain(|_, assignment| !assignment.is_null());
        assert_ne!(expected, before, "the edit moves nothing");
        cluster.enact(edit.clone());
        cluster.eventually("the nodes are as planned", || {
            let found = membership(&cluster);
            anyhow::ensure!(found == expected, "found {found:?}, but the plan was {plan:#}");
            Ok(())
        });
        assert_eq!(cluster.ctl_with("plan -f - -o json", &list(edit)).json()["moves"], json!([]));
    }
}

#[test]
fn the_plan_names_the_pods_that_drift_then_finds() {
    let cluster = empty_cluster();
    cluster.create_all([node("a"), node("b")]);
    let work = |web: u32, db: u32| {
        let pools = json!([{"name": "db", "numDesired": db, "mode": "LabelAndTaint"}, {"name": "web", "numDesired": web, "releaseNodes": "Now"}]);
        group("work", json!({"assignments": pools}))
    };
    cluster.enact([work(1, 0), send("web", pool("work", "web"))]);
    cluster.create(pod("web").label("app", "web").workload("Deployment", 2));
    for pod in cluster.pods_of("web", 2) {
        cluster.wait_bound(&format!("default/{}", name(&pod)));
    }

    assert!(cluster.ctl_with("plan -f -", &work(2, 0)).success().ends_with("1 move, 0 running pods left misplaced\n"));
    let by_rule = cluster.ctl_with("plan -f - -o json", &send("web", pool("work", "db")));
    assert_eq!((by_rule.code, column(&by_rule.json()["misplaced"], "owner")), (1, json!(["deployment/web"])));

    let by_group = cluster.ctl_with("plan -f - -o json", &work(1, 2)).json();
    assert_eq!(column(&by_group["moves"], "reason"), json!(["TakenByHigher", "Short"]));
    assert_eq!(column(&by_group["groups"], "reason"), json!(["NotEnoughNodes"]));
    assert_eq!(by_group["misplaced"][0]["pods"].as_array().unwrap().len(), 2);
    cluster.enact([work(1, 2)]);
    assert_eq!(cluster.ctl("drift -o json").json()["misplaced"], by_group["misplaced"]);
    assert_eq!(cluster.ctl_with("plan -f -", &work(1, 2)).code, 0, "what is misplaced already is not the plan's doing");
}
