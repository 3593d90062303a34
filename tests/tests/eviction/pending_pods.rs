//! `moveFor: [PendingPods]`

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use valet_client::{Event, Resource};
use valet_tests::openb::GPU;
use valet_tests::{Cluster, Observer, Options, node, pod};

use crate::{POLICY, apply_recipe, run_on, text, wait_foretold, wait_moved, wait_status};

/// Five nodes of eight GPUs, each half taken. `g2` has the fewest pods.
fn scattered() -> Cluster {
    let cluster = Options::new().kubelets().start();
    cluster.create_all((0..5).map(|number| node(&format!("g{number}")).allocatable(GPU, "8")));
    let mut placed = Vec::new();
    for (node, sizes) in [&[1, 1, 1, 1][..], &[2, 1, 1], &[2, 2], &[1, 1, 2], &[1, 1, 1, 1]].into_iter().enumerate() {
        for gpus in sizes {
            let server = pod(&format!("server{}", placed.len())).request(GPU, &gpus.to_string());
            placed.push((server.workload("Deployment", 1), vec![format!("g{node}")]));
        }
    }
    run_on(&cluster, &placed);
    cluster
}

fn wait_unschedulable(cluster: &Cluster, workload: &str) -> String {
    cluster.eventually("the scheduler has tried the pod", || {
        let pod = cluster.list_labelled("Pod", &format!("workload-name={workload}")).pop()?;
        (pod["status"]["conditions"][0]["reason"] == "Unschedulable").then(|| text(&pod["metadata"]["name"]).to_owned())
    })
}

fn room_for(cluster: &Cluster, pod: &str) -> Value {
    cluster.valetctl(&["explain", pod, "-o", "json"]).json()["pods"][0]["room"].take()
}

#[test]
fn a_job_of_eight_gpus_gets_a_node_by_the_fewest_moves_and_the_room_is_held_for_it() {
    let cluster = scattered();
    let observer = Observer::start(&cluster, None);
    cluster.create(pod("train").request(GPU, "8").workload("Job", 1));
    let train = wait_unschedulable(&cluster, "train");
    let explained = cluster.valetctl(&["explain", &train]).stdout;
    assert!(explained.contains("moving 2 pods off g2 would make room for it; a policy with moveFor"), "{explained}");
    apply_recipe(&cluster, "rebalance.yaml", json!({"action": "Audit"}));
    assert_eq!(wait_foretold(&cluster, "rebalance"), (2, 1));
    assert_eq!(cluster.get("Pod", &train)["status"]["nominatedNodeName"], Value::Null);

    // The scheduler tries the pod again once the first has gone, and then clears its nomination.
    let (nominations, name) = (Arc::new(Mutex::new(Vec::new())), train.clone());
    let noted = nominations.clone();
    let _watch = cluster.watch(Resource::PODS, move |event| match event {
        Event::Applied(key, pod) if key.name() == name => {
            noted.lock().unwrap().push(pod["status"]["nominatedNodeName"] == "g2");
        }
        _ => {}
    });
    // The second move has to wait for the next minute, and meanwhile another pod would like the room.
    apply_recipe(&cluster, "rebalance.yaml", json!({"maxPerMinute": 1}));
    cluster.eventually("one pod has gone, and the room is held again", || {
        let is_gone = cluster.list("Pod").iter().filter(|pod| pod["spec"]["nodeName"] == "g2").count() == 1;
        let mut nominations = nominations.lock().unwrap();
        nominations.dedup();
        is_gone && nominations.ends_with(&[true, false, true])
    });
    cluster.create(pod("latecomer").request(GPU, "1"));
    assert_ne!(cluster.wait_bound("latecomer"), "g2");
    apply_recipe(&cluster, "rebalance.yaml", json!({}));
    assert_eq!(cluster.wait_bound(&train), "g2");
    wait_moved(&cluster, "rebalance", 2);
    assert_eq!(observer.short(), BTreeMap::new());
}

#[test]
fn nothing_moves_for_a_pod_that_no_node_could_hold_or_that_a_starting_node_will_take() {
    let cluster = scattered();
    cluster.create(node("starting").allocatable(GPU, "8").ready(false).taint(
        "node.kubernetes.io/not-ready",
        "",
        "NoSchedule",
    ));
    cluster.create_all(
        [("huge", "9"), ("train", "8")].map(|(name, gpus)| pod(name).request(GPU, gpus).workload("Job", 1)),
    );
    let [huge, train] = ["huge", "train"].map(|name| wait_unschedulable(&cluster, name));
    assert_eq!(
        [room_for(&cluster, &huge), room_for(&cluster, &train)],
        [Value::Null, json!({"cause": "NodeIsStarting"})]
    );
    apply_recipe(&cluster, "rebalance.yaml", json!({}));
    assert_eq!(wait_status(&cluster, "rebalance", "Settled", &[])["reasons"], Value::Null);

    cluster.delete("Node", "starting");
    cluster.wait_bound(&train);
    assert_eq!(cluster.get(POLICY, "rebalance")["status"]["failedMoves"], Value::Null);
}

#[test]
fn nothing_moves_for_a_pod_that_an_elastic_pool_grows_for() {
    let cluster = Options::new().kubelets().start();
    cluster.create_all(["a", "b", "c"].map(node));
    let pool = json!({"name": "all", "numDesired": 2, "maxDesired": 3, "elastic": {}});
    cluster.create(valet_tests::group("pool", json!({"assignments": [pool]})));
    let members = cluster.eventually("the pool has two nodes", || {
        Some(cluster.list_labelled("Node", "nag.assignments.kube-valet.io/pool")).filter(|nodes| nodes.len() == 2)
    });
    let sized = |name: &str, cpu| {
        pod(name).request("cpu", cpu).spec(json!({"nodeSelector": {"nag.assignments.kube-valet.io/pool": "all"}}))
    };
    let on = |member: &Value| {
        let name = text(&member["metadata"]["name"]);
        (sized(&format!("on-{name}"), "2").workload("Deployment", 1), vec![name.to_owned()])
    };
    run_on(&cluster, &Vec::from_iter(members.iter().map(on)));
    cluster.controller().stop();
    cluster.create(sized("large", "7").workload("Job", 1));
    let large = wait_unschedulable(&cluster, "large");
    assert_eq!(room_for(&cluster, &large), json!({"cause": "ElasticPoolGrows"}));
    apply_recipe(&cluster, "rebalance.yaml", json!({}));
    let _controller = cluster.spawn_controller(&[]);
    cluster.wait_bound(&large);
    assert_eq!(wait_status(&cluster, "rebalance", "Settled", &[])["recentMoves"], Value::Null);
}
