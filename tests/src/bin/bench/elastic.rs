//! How long a production trace's pods wait, as three teams on fixed pools and on elastic pools of the same nodes.

use std::collections::{HashMap, HashSet};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Context;
use serde_json::{Value, json};
use valet_api::keys::assignment_key;
use valet_tests::{Cluster, Options, PodBuilder, group, node, openb, pod};

use crate::report::{Targets, percentile, table};

const TEAMS: [&str; 3] = ["a", "b", "c"];
const TICK: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Flags {
    /// Nodes with eight GPUs; each team is guaranteed a third of them, or one node if its pool is elastic
    #[arg(long, default_value_t = 9)]
    nodes: usize,
    /// Consecutive pods of the trace for each team
    #[arg(long, default_value_t = 150)]
    pods: usize,
    /// The seconds into which each team's arrivals are compressed
    #[arg(long, default_value_t = 30)]
    burst: u64,
    /// The seconds from one team's first pod to the next team's
    #[arg(long, value_delimiter = ',', default_value = "40,0")]
    offsets: Vec<u64>,
    /// Seconds of the trace in one second of a pod's run
    #[arg(long, default_value_t = 60)]
    speed: u64,
}

struct Arrival {
    pod: PodBuilder,
    name: String,
    at: Duration,
    runs: Duration,
}

pub fn run(flags: &Flags, targets: &mut Targets) -> anyhow::Result<()> {
    let bursts = burst(5);
    let slowest = bursts.iter().map(|(took, _)| *took).fold(0.0, f64::max);
    targets.at_most("Seconds to bind a burst that needs five more nodes, slowest of 5", slowest, 3.0, "");
    targets.at_most(
        "Nodes that it took, at most",
        bursts.iter().map(|(_, taken)| *taken).max().unwrap_or(0) as f64,
        5.0,
        "",
    );

    let trace = openb::load().context("set VALET_DATA to the folder that holds openb/nodes.csv and openb/pods.csv")?;
    let nodes: Vec<_> = trace.nodes.iter().filter(|node| node.gpu == 8).take(flags.nodes).collect();
    let mut rows = Vec::new();
    for &offset in &flags.offsets {
        let arrivals = arrivals(&trace, &nodes, flags, offset);
        for is_elastic in [false, true] {
            let case = format!("{offset} s | {}", if is_elastic { "elastic" } else { "fixed" });
            eprintln!("Replaying {case}");
            let (waits, took) = replay(&start(&nodes, is_elastic), &arrivals);
            let mean = waits.iter().sum::<f64>() / waits.len() as f64;
            let [median, p95, longest] = [50, 95, 100].map(|percent| percentile(waits.clone(), percent));
            rows.push(format!(
                "{case} | {mean:.1} | {median:.1} | {p95:.1} | {longest:.1} | {:.0}",
                took.as_secs_f64()
            ));
        }
    }
    let title = format!("Seconds that {} pods wait on {} nodes", 3 * flags.pods, nodes.len());
    table(&title, "Teams apart by | Pools | Mean | p50 | p95 | Longest | Until the last is bound", rows);
    Ok(())
}

fn in_pool(pod: PodBuilder, pool: &str) -> PodBuilder {
    pod.spec(json!({"nodeSelector": {assignment_key("teams"): pool}}))
}

/// For each try: the seconds from the creation of the first pod to the binding of the last, and the nodes taken.
fn burst(tries: usize) -> Vec<(f64, usize)> {
    let cluster = Options::new().without_webhook().scheduler().start();
    cluster.create_all((0..27).map(|number| node(&format!("n{number}"))));
    let pool = json!({"name": "a", "numDesired": 1, "maxDesired": 8, "elastic": {"idleSeconds": 1}});
    cluster.create(group("teams", json!({"maxMovesPerMinute": 0, "assignments": [pool]})));
    let size = || cluster.list_labelled("Node", &assignment_key("teams")).len();
    cluster.create(in_pool(pod("filler"), "a").request("cpu", "8"));
    cluster.wait_bound("filler");
    let one_try = |_| {
        let (names, began) = (Vec::from_iter((0..20).map(|number| format!("p{number}"))), Instant::now());
        cluster.create_all(names.iter().map(|name| in_pool(pod(name), "a").request("cpu", "2")));
        while !unbound(&cluster).is_empty() {
            sleep(TICK / 5);
        }
        let outcome = (began.elapsed().as_secs_f64(), size() - 1);
        eprintln!("A burst: {outcome:?}");
        names.iter().for_each(|name| cluster.delete("Pod", name));
        cluster.eventually("the nodes have gone back", || size() == 1);
        outcome
    };
    (0..tries).map(one_try).collect()
}

/// Each team has a stretch of the trace, with its order and its uneven spacing.
fn arrivals(trace: &openb::Trace, nodes: &[&openb::Node], flags: &Flags, offset: u64) -> Vec<Arrival> {
    let fits = |pod: &&openb::Pod| {
        nodes.iter().all(|node| pod.cpu_milli <= node.cpu_milli && pod.memory_mib <= node.memory_mib)
    };
    let pods: Vec<_> = trace.pods.iter().filter(fits).collect();
    let mut arrivals = Vec::new();
    for (number, team) in (0..).zip(TEAMS) {
        let pods = &pods[pods.len() / 4 * (number as usize + 1)..][..flags.pods];
        let (first, span) = (pods[0].creation_time, pods[pods.len() - 1].creation_time - pods[0].creation_time);
        arrivals.extend(pods.iter().map(|pod| Arrival {
            pod: in_pool(pod.builder(), team),
            name: pod.name.clone(),
            at: Duration::from_millis(
                1000 * (number * offset) + 1000 * flags.burst * (pod.creation_time - first) / span.max(1),
            ),
            runs: Duration::from_millis(
                (1000 * (pod.deletion_time - pod.creation_time) / flags.speed).clamp(1000, 20_000),
            ),
        }));
    }
    arrivals.sort_by_key(|arrival| arrival.at);
    arrivals
}

fn start(nodes: &[&openb::Node], is_elastic: bool) -> Cluster {
    let cluster = Options::new().without_webhook().scheduler().start();
    cluster.create_all(nodes.iter().map(|node| node.builder()));
    let pool = |name| match is_elastic {
        false => json!({"name": name, "numDesired": nodes.len() / TEAMS.len()}),
        true => json!({"name": name, "numDesired": 1, "maxDesired": nodes.len(), "elastic": {"idleSeconds": 1}}),
    };
    cluster.create(group("teams", json!({"maxMovesPerMinute": 0, "assignments": TEAMS.map(pool)})));
    cluster.create(in_pool(pod("probe"), TEAMS[2]));
    cluster.wait_bound("probe");
    cluster.delete("Pod", "probe");
    cluster
}

fn unbound(cluster: &Cluster) -> HashSet<String> {
    let list =
        cluster.request("GET", "/api/v1/pods?fieldSelector=spec.nodeName%3D", &Value::Null).expect("a list of pods");
    let pods = list.object["items"].as_array().into_iter().flatten();
    pods.filter_map(|pod| pod["metadata"]["name"].as_str().map(str::to_owned)).collect()
}

/// Each pod's wait in seconds, and the time until the last was bound.
fn replay(cluster: &Cluster, arrivals: &[Arrival]) -> (Vec<f64>, Duration) {
    let (began, mut coming) = (Instant::now(), arrivals.iter().peekable());
    let (mut waiting, mut running, mut waits) = (Vec::new(), HashMap::new(), Vec::new());
    while waits.len() < arrivals.len() {
        while let Some(arrival) = coming.next_if(|arrival| arrival.at <= began.elapsed()) {
            cluster.create(arrival.pod.clone());
            waiting.push((arrival, Instant::now()));
        }
        sleep(TICK);
        let unbound = unbound(cluster);
        for (arrival, created) in waiting.extract_if(.., |(arrival, _)| !unbound.contains(&arrival.name)) {
            waits.push(created.elapsed().as_secs_f64());
            running.insert(&arrival.name, Instant::now() + arrival.runs);
        }
        running.extract_if(|_, ends| *ends <= Instant::now()).for_each(|(name, _)| cluster.delete("Pod", name));
    }
    (waits, began.elapsed())
}
