//! `moveFor: [Packing]`

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use valet_tests::{Cluster, Observer, Options, node, pod};

use crate::{apply_recipe, deny_in, run_on, text, wait_foretold, wait_moved, wait_ready, wait_status};

fn workers(count: usize) -> Cluster {
    let cluster = Options::new().kubelets().start();
    let worker = |number| node(&format!("n{number:02}")).label("node-role.kubernetes.io/worker", "");
    cluster.create_all((0..count).map(|number| worker(number).zone(["a", "b"][number % 2])));
    cluster
}

fn on(nodes: impl IntoIterator<Item = usize>) -> Vec<String> {
    nodes.into_iter().map(|number| format!("n{number:02}")).collect()
}

fn nodes_of(pods: &[Value]) -> BTreeSet<&str> {
    pods.iter().map(|pod| text(&pod["spec"]["nodeName"])).collect()
}

#[test]
fn ten_of_sixteen_nodes_are_freed_as_foretold_with_no_workload_short_and_no_pod_moved_twice() {
    let cluster = workers(16);
    // Together they ask for 36.5 of the 8 CPUs that each node has, so five nodes would do.
    let sizes = [
        (4, 1000),
        (3, 1500),
        (3, 2000),
        (3, 500),
        (3, 1000),
        (2, 2500),
        (2, 1000),
        (2, 1500),
        (2, 500),
        (2, 750),
        (2, 500),
        (1, 2000),
        (1, 1000),
    ];
    let mut next = 0..;
    let placed = Vec::from_iter(sizes.iter().enumerate().map(|(number, &(replicas, cpu))| {
        let workload = pod(&format!("app{number}")).request("cpu", &format!("{cpu}m")).workload("Deployment", replicas);
        (workload, on(next.by_ref().take(replicas as usize).map(|turn| turn % 16)))
    }));
    run_on(&cluster, &placed);
    let (before, observer) = (cluster.list("Pod"), Observer::start(&cluster, None));
    assert_eq!((before.len(), nodes_of(&before).len()), (30, 16));

    apply_recipe(&cluster, "free-nodes.yaml", json!({"action": "Audit"}));
    // The first audit may come before every node has its PackLeft state.
    let (moves, freed) = cluster.eventually("the audit and the report foretell the same", || {
        let (moves, freed) = wait_foretold(&cluster, "free-nodes");
        let report = cluster.valetctl(&["group", "report", "nodes"]).success();
        let agree = freed >= 10 && report.matches("would empty it").count() as u64 == freed;
        agree.then_some((moves, freed)).ok_or(format!("{freed} nodes, and {report}"))
    });
    assert!(observer.removed().is_empty());

    apply_recipe(&cluster, "free-nodes.yaml", json!({}));
    wait_moved(&cluster, "free-nodes", moves);
    wait_ready(&cluster, "default", 30);
    assert_eq!((16 - nodes_of(&cluster.list("Pod")).len() as u64, observer.short()), (freed, BTreeMap::new()));
    let was_there = |gone: &Value| before.iter().any(|pod| pod["metadata"]["uid"] == gone["metadata"]["uid"]);
    assert!(observer.removed().iter().all(was_there), "a pod was moved twice");
    for number in 0..11 {
        let pods = cluster.list_labelled("Pod", &format!("workload-name=app{number}"));
        let zones = BTreeSet::from_iter(nodes_of(&pods).iter().map(|name| name[1..].parse::<usize>().unwrap() % 2));
        assert_eq!(zones.len(), 2, "app{number} is in one zone");
    }
}

#[test]
fn a_node_is_emptied_whole_or_not_at_all_and_the_report_names_the_pod_that_keeps_it() {
    let cluster = workers(5);
    let one = |pod: valet_tests::PodBuilder, cpu| pod.request("cpu", cpu).workload("Deployment", 1);
    let placed = [
        (one(pod("large"), "7900m"), on([0])),
        (one(pod("stays").annotation("kube-valet.io/do-not-evict", "true"), "100m"), on([1])),
        (one(pod("beside-it"), "200m"), on([1])),
        (one(pod("refused"), "100m"), on([2])),
        (one(pod("beside-that"), "150m"), on([2])),
        (one(pod("free"), "50m"), on([3])),
        (one(pod("as-large"), "7900m"), on([4])),
    ];
    run_on(&cluster, &placed);
    deny_in(
        &cluster,
        "default",
        "pods",
        "object.metadata.?labels.orValue({})[?'workload-name'].orValue('refused') != 'refused'",
    );
    let observer = Observer::start(&cluster, None);
    apply_recipe(&cluster, "free-nodes.yaml", json!({}));
    wait_moved(&cluster, "free-nodes", 1);
    wait_status(&cluster, "free-nodes", "Settled", &[]);
    assert_eq!(nodes_of(&observer.removed()), ["n03"].into());

    let report = cluster.valetctl(&["group", "report", "nodes", "-o", "json"]).json();
    let kept = &report["nodes"][1]["packing"];
    assert!(
        text(&kept["pod"]).starts_with("default/stays-") && text(&kept["why"]).contains("not to be evicted"),
        "{kept}"
    );
}

#[test]
fn a_replacement_goes_to_its_planned_node_though_pack_left_has_closed_that() {
    let cluster = workers(5);
    let one = |pod: valet_tests::PodBuilder, cpu| pod.request("cpu", cpu).workload("Deployment", 1);
    let stays = |name| pod(name).annotation("kube-valet.io/do-not-evict", "true");
    // The two fullest are open and have no room. The next is closed, and has.
    let placed = [
        (one(stays("full"), "7500m"), on([0])),
        (one(stays("as-full"), "7500m"), on([1])),
        (one(stays("nearly-full"), "7400m"), on([2])),
        (one(stays("half"), "4"), on([3])),
        (one(pod("web"), "1"), on([4])),
    ];
    run_on(&cluster, &placed);
    let observer = Observer::start(&cluster, None);
    apply_recipe(&cluster, "free-nodes.yaml", json!({"afterSeconds": 4}));
    wait_moved(&cluster, "free-nodes", 1);
    let replacement = &cluster.list_labelled("Pod", "workload-name=web")[0];
    assert_eq!(replacement["spec"]["nodeName"], "n03");
    assert!(replacement["spec"]["tolerations"].to_string().contains("Deny"), "{replacement}");
    assert_eq!(observer.removed().len(), 1);
}
