//! What a split costs a pod: the wait at the gate, a burst, and a fallback.

use std::collections::HashSet;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use valet_client::{Event, Resource};
use valet_tests::{Background, Cluster, Options, cluster_rule, node, pod};

use crate::process::cpu;
use crate::report::{Targets, millis, percentile, table};

const FALLBACK_SECONDS: u32 = 5;

#[derive(clap::Args)]
pub struct Flags {
    /// Pods that are timed one by one
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..))]
    samples: u32,
    /// Pods in a burst
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=2000))]
    burst: u32,
}

/// A cluster, and each state of its pods with the time at which a watch brought it.
struct Watched {
    cluster: Cluster,
    pods: Receiver<(Instant, Value)>,
    _watch: Background,
}

pub fn run(flags: &Flags, targets: &mut Targets) {
    let (split, plain) = (Watched::start(), Watched::start());
    let subset =
        |name, weight, min| json!({"name": name, "nodeSelector": {"kind": name}, "weight": weight, "min": min});
    let spec =
        json!({"subsets": [subset("on-demand", 30, 2), subset("spot", 70, 0)], "fallbackSeconds": FALLBACK_SECONDS});
    split
        .cluster
        .create(cluster_rule("split", json!({"targetLabels": {"split": "yes"}, "scheduling": {"split": spec}})));
    split.cluster.sync_webhook();

    split.one_by_one("warm-up", 50);
    let (lifts, patches) = split.one_by_one("timed", flags.samples);
    let row = |what, times: &Vec<f64>| {
        format!("{what} | {:.2} | {:.2}", percentile(times.clone(), 50), percentile(times.clone(), 99))
    };
    table(
        "One pod",
        "What | p50, ms | p99, ms",
        [row("From its creation to its gate being lifted", &lifts), row("A bare patch", &patches)],
    );
    targets.at_most("p50 at the gate against a bare patch", percentile(lifts, 50) / percentile(patches, 50), 2.0, "×");

    bursts(&split, &plain, flags.burst, targets);

    let beyond = split.fall_back(100).as_secs_f64() - f64::from(FALLBACK_SECONDS);
    targets.at_most("100 pods whole on demand, beyond fallbackSeconds", beyond, 10.0, " s");
}

fn bursts(split: &Watched, plain: &Watched, pods: u32, targets: &mut Targets) {
    let scheduling = json!({"nodeAntiAffinity": [{"key": "kind", "values": ["other"]}]});
    plain.cluster.create(cluster_rule("ordinary", json!({"targetLabels": {"split": "no"}, "scheduling": scheduling})));
    plain.cluster.sync_webhook();
    let contenders = [("a split", split, "yes"), ("a rule without a split", plain, "no"), ("no rule", plain, "")];
    // For each: seconds until all are bound, and seconds of CPU in the API server, the webhook and the controller.
    let mut sums = [[0.0; 4]; 3];
    // In this order, a steady drift cancels out.
    for (round, at) in [0, 1, 2, 2, 1, 0, 2, 1, 0, 0, 1, 2].into_iter().enumerate() {
        let (_, watched, label) = contenders[at];
        let figures = watched.burst(&format!("burst-{round}"), label, pods);
        sums[at].iter_mut().zip(figures).for_each(|(sum, figure)| *sum += figure.as_secs_f64() / 4.0);
    }
    let rows = contenders
        .iter()
        .zip(sums)
        .map(|((name, ..), sum)| format!("{name} | {}", sum.map(|it| format!("{it:.2}")).join(" | ")));
    let header = "With | Until all are bound, s | API server's CPU, s | Webhook's | Controller's";
    table(&format!("A Deployment of {pods} pods"), header, rows);
    for (at, (name, ..)) in contenders.iter().enumerate().skip(1) {
        targets.at_most(&format!("a burst against one with {name}"), sums[0][0] / sums[at][0], 1.5, "×");
    }
}

impl Watched {
    fn start() -> Self {
        let cluster = Options::new().scheduler().controller_manager().start();
        let of_kind = |kind| (0..25).map(move |number| node(&format!("{kind}-{number}")).label("kind", kind));
        cluster.create_all(["on-demand", "spot"].into_iter().flat_map(of_kind));
        let (sender, pods) = mpsc::channel();
        let watch = cluster.watch(Resource::PODS, move |event| {
            if let Event::Applied(_, pod) = event {
                let _ = sender.send((Instant::now(), pod));
            }
        });
        Self { cluster, pods, _watch: watch }
    }

    /// The states of this workload's pods, as they come.
    fn states(&self, workload: &str) -> impl Iterator<Item = (Instant, Value)> {
        let all = std::iter::repeat_with(|| self.pods.recv_timeout(Duration::from_secs(120)).expect("a pod changes"));
        all.filter(move |(_, pod)| pod["metadata"]["labels"]["workload-name"] == workload)
    }

    /// When a pod of the workload was first unschedulable, and when this many were bound.
    fn all_bound(&self, workload: &str, count: u32) -> (Option<Instant>, Instant) {
        let (mut unschedulable, mut bound) = (None, HashSet::new());
        let mut states = self.states(workload);
        let last = states.find(|(time, pod)| {
            let is_unschedulable = pod["status"]["conditions"][0]["reason"] == "Unschedulable";
            unschedulable = unschedulable.or(is_unschedulable.then_some(*time));
            bound.extend(pod["spec"]["nodeName"].is_string().then(|| pod["metadata"]["uid"].to_string()));
            bound.len() == count as usize
        });
        (unschedulable, last.expect("an endless watch").0)
    }

    /// Adds pods to one owner, and patches a pod after each. Returns the milliseconds at the gate, and of the patches.
    fn one_by_one(&self, name: &str, count: u32) -> (Vec<f64>, Vec<f64>) {
        let owner = self.cluster.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}));
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": owner["metadata"]["uid"], "controller": true});
        let sample = |number| {
            let id = format!("{name}-{number}");
            let created = pod(&id).label("split", "yes").label("workload-name", &id);
            self.cluster.create(created.with(json!({"metadata": {"ownerReferences": [owner]}})));
            let [gated, lifted] = [true, false].map(|is_gated| {
                let found = self.states(&id).find(|(_, pod)| pod["spec"]["schedulingGates"].is_array() == is_gated);
                found.expect("an endless watch").0
            });
            self.all_bound(&id, 1);
            // The scheduler's Event would compete with the patch.
            std::thread::sleep(Duration::from_millis(20));
            let start = Instant::now();
            self.cluster.patch("Pod", &id, json!({"metadata": {"labels": {"patched": "yes"}}}));
            let patched = start.elapsed();
            std::thread::sleep(Duration::from_millis(20));
            (millis(lifted - gated), millis(patched))
        };
        let times = (0..count).map(sample).unzip();
        self.delete_pods();
        times
    }

    fn burst(&self, name: &str, label: &str, count: u32) -> [Duration; 4] {
        let programs = [self.cluster.api_server().clone(), self.cluster.webhook(), self.cluster.controller()];
        let (before, start) = (programs.each_ref().map(cpu), Instant::now());
        self.cluster.create(pod(name).label("split", label).workload("Deployment", count));
        let took = self.all_bound(name, count).1 - start;
        let [api_server, webhook, controller] = [0, 1, 2].map(|at| cpu(&programs[at]).saturating_sub(before[at]));
        self.cluster.delete("Deployment", name);
        self.cluster.eventually("the ReplicaSet has gone", || self.cluster.list("ReplicaSet").is_empty());
        self.delete_pods();
        [took, api_server, webhook, controller]
    }

    /// From the first pod that finds no spot node, until all are bound.
    fn fall_back(&self, count: u32) -> Duration {
        self.cluster.kubectl(&["delete", "nodes", "--selector=kind=spot", "--wait=false"]).success();
        self.cluster.create(pod("stranded").label("split", "yes").workload("Deployment", count));
        let (unschedulable, whole) = self.all_bound("stranded", count);
        whole - unschedulable.expect("a pod was sent to spot")
    }

    fn delete_pods(&self) {
        self.cluster.eventually("the pods have gone", || {
            let _ =
                self.cluster.request("DELETE", "/api/v1/namespaces/default/pods", &json!({"gracePeriodSeconds": 0}));
            self.cluster.list("Pod").is_empty()
        });
        std::thread::sleep(Duration::from_secs(2));
        self.pods.try_iter().for_each(drop);
    }
}
