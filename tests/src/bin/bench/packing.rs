//! How many nodes stay empty when the real scheduler places a production trace's pods.

use std::collections::{HashMap, HashSet};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Context;
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde_json::{Value, json};
use valet_tests::openb::{self, Trace};
use valet_tests::{Cluster, Options, group};

use crate::repacking;
use crate::report::{Targets, table};

/// With no pod bound for this long, the rest count as Pending. PackLeft has opened 512 nodes to a pod by then.
const PATIENCE: Duration = Duration::from_secs(50);
const PRIORITY_CLASS: &str = "service";

#[derive(clap::Args)]
pub struct Flags {
    /// Nodes in each sample
    #[arg(long, default_value_t = 150)]
    nodes: usize,
    /// How much of the scarcest resource the pods request, in percent
    #[arg(long, default_value_t = 40)]
    fill: u64,
    /// One sample of the trace for each
    #[arg(long, value_delimiter = ',', default_value = "1,2,3")]
    seeds: Vec<u64>,
    /// Pods a second, one run for each; 0 creates all at once
    #[arg(long, value_delimiter = ',', default_value = "0,10")]
    rates: Vec<u32>,
    /// Without priorities, or with one for all but the best-effort pods; one run for each
    #[arg(long, value_delimiter = ',', default_value = "false,true")]
    priorities: Vec<bool>,
    /// Nodes in each sample for the churn
    #[arg(long, default_value_t = 60)]
    churn_nodes: usize,
    /// The parts to run
    #[arg(long, value_delimiter = ',', default_value = "placing,churn")]
    only: Vec<Part>,
    /// The descheduler, to pack the same clusters after the churn
    #[arg(long, value_name = "PROGRAM")]
    descheduler: Option<std::path::PathBuf>,
}

#[derive(Clone, PartialEq, clap::ValueEnum)]
enum Part {
    Placing,
    Churn,
}

#[derive(Clone, Copy, Debug)]
enum Placer {
    Default,
    MostAllocated,
    PackLeft,
}

#[derive(Debug)]
struct Outcome {
    empty: usize,
    /// From the first pod's creation to the last binding.
    took: Duration,
    pending: HashSet<String>,
    /// How many of those some node has room for.
    stranded: usize,
    preempted: usize,
}

pub fn run(flags: &Flags, targets: &mut Targets) -> anyhow::Result<()> {
    let trace = openb::load().context("set VALET_DATA to the folder that holds openb/nodes.csv and openb/pods.csv")?;
    if flags.only.contains(&Part::Placing) {
        compare_placers(&trace, flags, targets);
    }
    if flags.only.contains(&Part::Churn) {
        let samples =
            flags.seeds.iter().map(|&seed| (seed, sample(&trace, flags.churn_nodes, repacking::ARRIVING, seed)));
        repacking::run(&Vec::from_iter(samples), flags.descheduler.as_deref(), targets);
    }
    Ok(())
}

fn compare_placers(trace: &Trace, flags: &Flags, targets: &mut Targets) {
    let mut rows = Vec::new();
    let arrivals = flags.priorities.iter().flat_map(|&mixed| flags.rates.iter().map(move |&rate| (mixed, rate)));
    // Priorities make a difference only where pods come faster than the controller opens nodes.
    let arrivals = arrivals.filter(|&(mixed, rate)| !mixed || rate == 0);
    for ((mixed, rate), &seed) in arrivals.flat_map(|arrival| flags.seeds.iter().map(move |seed| (arrival, seed))) {
        let sample = sample(trace, flags.nodes, flags.fill, seed);
        let arrival = if rate == 0 { "at once".to_owned() } else { format!("{rate} a second") };
        let case = format!(
            "seed {seed}, {} pods {arrival}{}",
            sample.pods.len(),
            if mixed { ", mixed priorities" } else { "" }
        );
        eprintln!("Placing {case}");
        let outcomes =
            [Placer::Default, Placer::MostAllocated, Placer::PackLeft].map(|it| place(&sample, it, rate, mixed));
        let cells = |cell: fn(&Outcome) -> String| outcomes.each_ref().map(cell).join(" / ");
        let (empty, pending) = (cells(|it| it.empty.to_string()), cells(|it| it.pending.len().to_string()));
        let (took, preempted) =
            (cells(|it| format!("{:.1}", it.took.as_secs_f64())), cells(|it| it.preempted.to_string()));
        rows.push(format!("{case} | {empty} | {took} | {pending} | {preempted}"));

        let [default, most_allocated, pack_left] = outcomes;
        let share = pack_left.empty as f64 / most_allocated.empty as f64;
        targets.at_least(&format!("{case}: empty nodes against MostAllocated"), share, 0.9, "×");
        if mixed {
            targets.at_most(&format!("{case}: preempted"), pack_left.preempted as f64, default.preempted as f64, "");
        }
        let lost = pack_left.pending.difference(&default.pending).count();
        targets.at_most(&format!("{case}: Pending, but bound by the default"), lost as f64, 0.0, "");
        targets.at_most(&format!("{case}: Pending, though a node has room"), pack_left.stranded as f64, 0.0, "");
    }
    let title = format!("{} nodes filled to {}%: default / MostAllocated / PackLeft", flags.nodes, flags.fill);
    table(&title, "Sample | Empty nodes | Seconds until bound | Pending | Preempted", rows);
}

/// Random nodes, and random pods until they request the wanted share of the CPUs, the memory or the GPUs.
fn sample(trace: &Trace, count: usize, fill: u64, seed: u64) -> Trace {
    let mut random = StdRng::seed_from_u64(seed);
    let (mut nodes, mut pods) = (trace.nodes.clone(), trace.pods.clone());
    nodes.shuffle(&mut random);
    nodes.truncate(count);
    pods.shuffle(&mut random);
    let share = |amount: fn(&openb::Node) -> u64| nodes.iter().map(amount).sum::<u64>() * fill / 100;
    let room = [share(|node| node.cpu_milli), share(|node| node.memory_mib), share(|node| node.gpu)];
    let take = |room: &mut [u64; 3], pod: openb::Pod| {
        *room = less(*room, &pod)?;
        Some(pod)
    };
    Trace { pods: pods.into_iter().scan(room, take).collect(), nodes }
}

fn place(sample: &Trace, placer: Placer, rate: u32, mixed: bool) -> Outcome {
    let cluster = start(sample, placer);
    let builder = |pod: &openb::Pod| {
        let class = if pod.qos == "BE" || !mixed { "" } else { PRIORITY_CLASS };
        pod.builder().spec(json!({"priorityClassName": class}))
    };
    let start = Instant::now();
    if rate == 0 {
        cluster.create_all(sample.pods.iter().map(builder));
    } else {
        for (i, pod) in (0..).zip(&sample.pods) {
            sleep((Duration::from_secs(i) / rate).saturating_sub(start.elapsed()));
            cluster.create(builder(pod));
        }
    }
    let (mut unbound, mut took) = (usize::MAX, start.elapsed());
    loop {
        sleep(Duration::from_millis(200));
        let list = cluster.request("GET", "/api/v1/pods?fieldSelector=spec.nodeName%3D", &Value::Null);
        let count = list.expect("a list of pods").object["items"].as_array().map_or(0, Vec::len);
        if count < unbound {
            (unbound, took) = (count, start.elapsed());
        }
        let stalled = start.elapsed() - took;
        if unbound == 0 || stalled > Duration::from_secs(3) {
            let outcome = survey(&cluster, sample, took);
            if outcome.stranded == 0 || stalled > PATIENCE {
                eprintln!("  {placer:?}: {outcome:?}");
                return outcome;
            }
        }
    }
}

fn survey(cluster: &Cluster, sample: &Trace, took: Duration) -> Outcome {
    let bound =
        |pod: &Value| Some((pod["metadata"]["name"].as_str()?.into(), pod["spec"]["nodeName"].as_str()?.into()));
    // With no kubelet, a pod that is preempted never finishes stopping.
    let (preempted, pods): (Vec<_>, Vec<_>) =
        cluster.list("Pod").into_iter().partition(|pod| pod["metadata"]["deletionTimestamp"].is_string());
    let bound: HashMap<String, String> = pods.iter().chain(&preempted).filter_map(bound).collect();
    let room = |node: &openb::Node| {
        let mut guests = sample.pods.iter().filter(|pod| bound.get(&pod.name) == Some(&node.name));
        guests.try_fold([node.cpu_milli, node.memory_mib, node.gpu], less)
    };
    let rooms = Vec::from_iter(sample.nodes.iter().filter_map(room));
    let pending = sample.pods.iter().filter(|pod| !bound.contains_key(&pod.name));
    Outcome {
        empty: sample.nodes.len() - bound.values().collect::<HashSet<_>>().len(),
        took,
        preempted: preempted.len(),
        stranded: pending.clone().filter(|pod| rooms.iter().any(|&room| less(room, pod).is_some())).count(),
        pending: pending.map(|pod| pod.name.clone()).collect(),
    }
}

/// The CPU, memory and GPUs that are left with the pod, if it fits.
fn less([cpu, memory, gpus]: [u64; 3], pod: &openb::Pod) -> Option<[u64; 3]> {
    Some([cpu.checked_sub(pod.cpu_milli)?, memory.checked_sub(pod.memory_mib)?, gpus.checked_sub(pod.num_gpu)?])
}

fn start(sample: &Trace, placer: Placer) -> Cluster {
    let options = Options::new().without_webhook();
    let scoring = json!({"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}});
    let options = match placer {
        Placer::Default => options.without_controller().scheduler(),
        Placer::MostAllocated => {
            options.without_controller().scheduler_config(json!({"profiles": [{"pluginConfig": [scoring]}]}))
        }
        Placer::PackLeft => Options::new().scheduler(),
    };
    let cluster = options.start();
    let class = json!({"name": PRIORITY_CLASS});
    cluster.create(
        json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": class, "value": 1000}),
    );
    cluster.create_all(sample.nodes.iter().map(openb::Node::builder));
    if let Placer::PackLeft = placer {
        cluster.create(group("pack", json!({"defaultAssignment": {"name": "all", "schedulingMode": "PackLeft"}})));
        let packed = || cluster.list_labelled("Node", "nag.packleft.scheduling.kube-valet.io/pack").len();
        cluster.eventually("every node has its state", || packed() == sample.nodes.len());
        cluster.sync_webhook();
    }
    // The scheduler's own start is not part of the time.
    let last = sample.nodes.last().map(|node| &node.name);
    let anywhere = json!({"tolerations": [{"operator": "Exists"}], "nodeSelector": {"kubernetes.io/hostname": last}});
    cluster.create(valet_tests::pod("probe").spec(anywhere));
    cluster.wait_bound("probe");
    cluster.delete("Pod", "probe");
    cluster
}
