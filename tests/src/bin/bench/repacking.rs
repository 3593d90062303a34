//! What a policy makes of a cluster that a production trace's pods have come to and left.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use valet_tests::openb::{self, GPU, Trace};
use valet_tests::{Cluster, Observer, Options, group, is_ready, pod, policy, text};

use crate::report::{Targets, table};

/// Shares of the scarcest resource, in percent: of all the pods that come, and of those that run at once and in the end.
pub const ARRIVING: u64 = 120;
const AT_MOST: u64 = 75;
const IN_THE_END: u64 = 40;
const DESCHEDULER_RUNS: usize = 8;

/// By the workload's name.
type Placement = BTreeMap<String, String>;

struct Outcome {
    in_use: usize,
    moves: usize,
    /// Those that were on a node which is now empty.
    had_to_move: usize,
    short: usize,
}

pub fn run(samples: &[(u64, Trace)], descheduler: Option<&Path>, targets: &mut Targets) {
    let (mut rows, mut gpu_rows) = (Vec::new(), Vec::new());
    for (seed, sample) in samples {
        eprintln!("Churning seed {seed}");
        let cluster = start(sample);
        let running = churn(&cluster, sample);
        let (before, bound) = (placement(&cluster), lower_bound(sample, &running));
        let (foretold, packed) = pack(&cluster, &before);
        drop(cluster);
        let peer = descheduler.map(|program| deschedule(program, sample, &running, &before));
        let cells = |cell: fn(&Outcome) -> usize| {
            Vec::from_iter([&packed].into_iter().chain(&peer).map(|it| cell(it).to_string())).join(" / ")
        };
        let (pods, in_use) = (running.len(), nodes_in(&before).len());
        rows.push(format!(
            "seed {seed}, {pods} pods | {in_use} | {bound} | {} | {} | {}",
            cells(|it| it.in_use),
            cells(|it| it.moves),
            cells(|it| it.short)
        ));

        let ratio = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
        targets.at_most(
            &format!("seed {seed}: nodes in use against the lower bound"),
            ratio(packed.in_use, bound),
            1.1,
            "×",
        );
        targets.at_most(
            &format!("seed {seed}: moves for each pod that had to"),
            ratio(packed.moves, packed.had_to_move),
            1.1,
            "",
        );
        targets.at_most(&format!("seed {seed}: workloads that were short"), packed.short as f64, 0.0, "");
        for (what, told, real) in
            [("moves", foretold.0, packed.moves), ("nodes freed", foretold.1, in_use - packed.in_use)]
        {
            targets.at_most(
                &format!("seed {seed}: the audit's error in {what}"),
                100.0 * ratio(told.abs_diff(real), real),
                10.0,
                "%",
            );
        }
        gpu_rows.push(format!("seed {seed} | {}", whole_nodes(sample, &running, &before)));
    }
    let title = format!("After churn: valet{}", if descheduler.is_some() { " / the descheduler" } else { "" });
    table(
        &title,
        "Sample | Nodes in use before | Lower bound | Nodes in use after | Moves | Workloads with no Ready pod meanwhile",
        rows,
    );
    table(
        "Pods of eight GPUs",
        "Sample | Free GPUs would do for | Run without PendingPods | With it | Moves",
        gpu_rows,
    );
}

fn start(sample: &Trace) -> Cluster {
    let cluster = Options::new().kubelets().start();
    cluster.create_all(sample.nodes.iter().map(openb::Node::builder));
    cluster.create(group("pack", json!({"defaultAssignment": {"name": "all", "schedulingMode": "PackLeft"}})));
    let packed = || cluster.list_labelled("Node", "nag.packleft.scheduling.kube-valet.io/pack").len();
    cluster.eventually("every node has its state", || packed() == sample.nodes.len());
    cluster.sync_webhook();
    cluster
}

fn requests(pod: &openb::Pod) -> [u64; 3] {
    [pod.cpu_milli, pod.memory_mib, pod.num_gpu]
}

fn capacity(node: &openb::Node) -> [u64; 3] {
    [node.cpu_milli, node.memory_mib, node.gpu]
}

fn total(amounts: impl Iterator<Item = [u64; 3]>) -> [u64; 3] {
    amounts.fold([0; 3], |sum, amount| [0, 1, 2].map(|resource| sum[resource] + amount[resource]))
}

/// Each pod is a Deployment of one replica. They come in the trace's order, and to make way, those end that ended first in it.
fn churn<'t>(cluster: &Cluster, sample: &'t Trace) -> Vec<&'t openb::Pod> {
    let (room, mut running) = (total(sample.nodes.iter().map(capacity)), Vec::<&openb::Pod>::new());
    let end_down_to = |running: &mut Vec<&openb::Pod>, percent: u64| {
        running.sort_by_key(|pod| std::cmp::Reverse(pod.deletion_time));
        while total(running.iter().map(|pod| requests(pod)))
            .iter()
            .zip(room)
            .any(|(asked, room)| 100 * asked > percent * room)
        {
            running.pop().into_iter().for_each(|pod| cluster.delete("Deployment", &pod.name));
        }
    };
    let mut arriving = Vec::from_iter(&sample.pods);
    arriving.sort_by_key(|pod| pod.creation_time);
    for batch in arriving.chunks(10) {
        cluster.create_all(batch.iter().map(|pod| pod.builder().workload("Deployment", 1)));
        running.extend(batch);
        wait_until_tried(cluster, running.len());
        end_down_to(&mut running, AT_MOST);
    }
    end_down_to(&mut running, IN_THE_END);
    wait_until_tried(cluster, running.len());
    let placed = settled_placement(cluster);
    running
        .extract_if(.., |pod| !placed.contains_key(&pod.name))
        .for_each(|pod| cluster.delete("Deployment", &pod.name));
    wait_until_tried(cluster, running.len());
    running
}

fn wait_until_tried(cluster: &Cluster, count: usize) {
    cluster.eventually("the scheduler has tried every pod", || {
        let pods = cluster.list("Pod");
        pods.len() == count
            && pods.iter().all(|pod| is_ready(pod) || pod["status"]["conditions"][0]["reason"] == "Unschedulable")
    });
}

fn placement(cluster: &Cluster) -> Placement {
    let of = |pod: &Value| {
        (text(&pod["metadata"]["labels"]["workload-name"]).to_owned(), text(&pod["spec"]["nodeName"]).to_owned())
    };
    cluster.list("Pod").iter().filter(|pod| is_ready(pod)).map(of).collect()
}

/// Once it has not changed for longer than the scheduler backs off.
fn settled_placement(cluster: &Cluster) -> Placement {
    loop {
        let before = placement(cluster);
        std::thread::sleep(Duration::from_secs(11));
        if placement(cluster) == before {
            return before;
        }
    }
}

fn nodes_in(placement: &Placement) -> BTreeSet<&String> {
    placement.values().collect()
}

/// No fewer nodes have enough of each resource, however the pods are cut.
fn lower_bound(sample: &Trace, running: &[&openb::Pod]) -> usize {
    let asked = total(running.iter().map(|pod| requests(pod)));
    let of_resource = |resource: usize| {
        let mut sizes = Vec::from_iter(sample.nodes.iter().map(|node| capacity(node)[resource]));
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        (0..=sizes.len()).find(|&nodes| sizes[..nodes].iter().sum::<u64>() >= asked[resource])
    };
    (0..3).filter_map(of_resource).max().unwrap_or(0)
}

fn outcome(cluster: &Cluster, before: &Placement, observer: &Observer) -> Outcome {
    let after = placement(cluster);
    let in_use = nodes_in(&after);
    let had_to_move = before.values().filter(|node| !in_use.contains(node)).count();
    Outcome { in_use: in_use.len(), moves: observer.removed().len(), had_to_move, short: observer.short().len() }
}

/// Applies the policy, and returns its status once that is at rest.
fn run_policy(cluster: &Cluster, action: &str, reason: &str) -> Value {
    let spec = json!({"action": action, "moveFor": [reason], "afterSeconds": 0, "maxPerMinute": 600});
    cluster.apply(policy("all", spec));
    loop {
        let status = || cluster.get("PodEvictionPolicy", "all")["status"].take();
        let before = status();
        std::thread::sleep(Duration::from_secs(8));
        if before == status() && before["moving"] == 0 {
            return before;
        }
    }
}

/// With the moves and the nodes freed that an audit foretold.
fn pack(cluster: &Cluster, before: &Placement) -> ((usize, usize), Outcome) {
    let observer = Observer::start(cluster, None);
    let told = run_policy(cluster, "Audit", "Packing")["reasons"][0].clone();
    let [moves, freed] = ["count", "gain"].map(|field| told[field].as_u64().unwrap_or(0) as usize);
    run_policy(cluster, "Evict", "Packing");
    ((moves, freed), outcome(cluster, before, &observer))
}

/// Another cluster, with the pods on the same nodes.
fn replay(sample: &Trace, running: &[&openb::Pod], placement: &Placement, options: Options) -> Cluster {
    let cluster = options.start();
    cluster.create_all(sample.nodes.iter().map(|node| node.builder().cordoned()));
    cluster.create_all(running.iter().map(|pod| pod.builder().workload("Deployment", 1)));
    wait_until_tried(&cluster, running.len());
    for pod in cluster.list("Pod") {
        cluster.bind(&pod, &placement[text(&pod["metadata"]["labels"]["workload-name"])]);
    }
    sample
        .nodes
        .iter()
        .for_each(|node| drop(cluster.patch("Node", &node.name, json!({"spec": {"unschedulable": false}}))));
    cluster.eventually("every pod is Ready", || cluster.list("Pod").iter().all(is_ready));
    cluster
}

/// With HighNodeUtilization, and the scheduler's MostAllocated scoring that this needs.
fn deschedule(program: &Path, sample: &Trace, running: &[&openb::Pod], before: &Placement) -> Outcome {
    let scoring = json!({"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}});
    let options = Options::new().without_webhook().without_controller().kubelets();
    let cluster =
        replay(sample, running, before, options.scheduler_config(json!({"profiles": [{"pluginConfig": [scoring]}]})));
    let observer = Observer::start(&cluster, None);
    let profile = json!({
        "name": "pack", "plugins": {"balance": {"enabled": ["HighNodeUtilization"]}},
        "pluginConfig": [{"name": "HighNodeUtilization", "args": {"thresholds": {"cpu": 50, "memory": 50}}}],
    });
    let file = cluster.dir().join("descheduler.json");
    let config = json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile]});
    std::fs::write(&file, config.to_string()).expect("a scratch file");
    for _ in 0..DESCHEDULER_RUNS {
        let mut command = Command::new(program);
        command.args(["--bind-address=127.0.0.1", "--secure-port=0", "--policy-config-file"]).arg(&file);
        valet_tests::run(command.arg("--kubeconfig").arg(cluster.kubeconfig()), "").success();
        wait_until_tried(&cluster, running.len());
    }
    outcome(&cluster, before, &observer)
}

/// A row of the table.
fn whole_nodes(sample: &Trace, running: &[&openb::Pod], before: &Placement) -> String {
    let cluster = replay(sample, running, before, Options::new().kubelets());
    let free = total(sample.nodes.iter().map(capacity))[2] - total(running.iter().map(|pod| requests(pod)))[2];
    cluster
        .create_all((0..free / 8).map(|number| pod(&format!("whole-{number}")).label("whole", "").request(GPU, "8")));
    wait_until_tried(&cluster, running.len() + free as usize / 8);
    let ready = || cluster.list_labelled("Pod", "whole").iter().filter(|pod| is_ready(pod)).count();
    let without = ready();
    let moves = run_policy(&cluster, "Evict", "PendingPods")["moved"].take();
    format!("{} | {without} | {} | {moves}", free / 8, ready())
}
