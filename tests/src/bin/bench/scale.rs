//! The controller on a large cluster: its start, a changed rule, rest, a cut connection, a failover, and its memory.

use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};
use valet_tests::{Cluster, Etcd, NAMESPACE, Options, Program, Proxy, cluster_rule, group, merge, policy, text};

use crate::cases::objects;
use crate::population::{self, Size, node_name, pod_path};
use crate::process::{cpu, memory};
use crate::report::{Targets, table};
use crate::wait::until;
use crate::{descheduler, download};

/// As many writes as the controller has in flight.
const CONCURRENCY: usize = 16;
/// Longer than the controller waits before it plans.
const QUIET: Duration = Duration::from_secs(5);
const SHORTEST_REST: Duration = Duration::from_secs(70);
const PENDING: usize = 200;

struct Run<'a> {
    cluster: &'a Cluster,
    controller: Program,
    nodes: usize,
    rows: Vec<String>,
    /// Of every start and replica, in MiB.
    peak: f64,
}

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    size: Size,
    /// The descheduler's program, whose memory is then measured on the same cluster
    #[arg(long, value_name = "PROGRAM")]
    descheduler: Option<PathBuf>,
}

pub fn run(flags: &Flags, targets: &mut Targets) -> anyhow::Result<()> {
    let (nodes, pods) = flags.size.counts();
    let cluster = Options::new().without_webhook().without_controller().api_server_args(&population::STORAGE).start();
    let etcd = Etcd::of(&cluster)?;
    population::add_nodes(&cluster, &etcd, nodes)?;
    let proxy = Proxy::start(&cluster, "valet-controller");
    let controller = cluster.spawn_controller(&[&proxy.flag]);
    let mut run = Run { cluster: &cluster, controller, nodes, rows: Vec::new(), peak: 0.0 };
    let mut pools = objects::pools(5, nodes);
    // A pool that taints takes the emptiest node, and so needs the pods for a failover.
    merge(&mut pools["assignments"][0], json!({"mode": "LabelAndTaint", "taintEffect": "PreferNoSchedule"}));
    run.labelling(targets);

    eprintln!("Loading {pods} pods");
    population::add_rules(&cluster, pods);
    population::add_pending(&cluster, PENDING);
    population::add_pods(&cluster, &etcd, pods, nodes)?;
    let every_reason = json!({"moveFor": ["Rules", "Drains", "Spread", "Packing", "PendingPods"]});
    cluster.create_all([group("work", pools), policy("all", every_reason)]);
    run.phase("start, list the pods, and pack every node", |run| {
        run.controller.start_again();
        run.controller.wait_ready();
        until("every node is packed", || run.writes() >= nodes as f64 && run.lists("pods") > 0.0);
    });
    run.settle();
    let packed = run.controller.metrics().matches("\nkubevalet_packleft_full_percent{").count();
    anyhow::ensure!(packed > nodes * 9 / 10, "only {packed} nodes are packed");

    let plan_time = run.changed_rule(pods, targets);
    // A controller at rest plans again after a hundred times as long as a plan takes.
    run.rest(SHORTEST_REST.max(100 * plan_time), targets);
    run.idle_updates(pods, targets);
    run.interruptions(&proxy, targets);
    run.start_and_fail_over(targets);
    let peak = run.peak;
    targets.at_most(&format!("the controller's peak memory at {nodes} nodes and {pods} pods"), peak, 200.0, " MiB");
    run.controller.stop();
    if let Some(program) = &flags.descheduler {
        let theirs = descheduler::peak_memory(&cluster, program);
        run.rows.push(format!("the descheduler lists the cluster |  |  |  | {theirs:.1}"));
        targets.at_most("the controller's peak memory against the descheduler's", peak / theirs, 0.05, "×");
    }

    let size = |kind, name: &str| cluster.get(kind, name).to_string().len();
    let (node, pod) = (size("Node", &node_name(nodes - 1)), size("Pod", &pod_path(pods - 1)));
    let title = format!("The controller: {nodes} nodes of {node} bytes, {pods} pods of {pod} bytes");
    table(&title, "Phase | Seconds | Its CPU, s | Resident after, MiB | Peak so far, MiB", run.rows);
    Ok(())
}

impl Run<'_> {
    /// Bare, valet, bare: a steady drift cancels out.
    fn labelling(&mut self, targets: &mut Targets) {
        self.controller.wait_ready();
        let mut bare = self.label_bare("first");
        self.controller.start_again();
        self.controller.wait_ready();
        until("the list of nodes", || self.lists("nodes") > 0.0);
        let written = self.writes_served(Some("nodes"));
        let spec = json!({"assignments": [{"name": "a", "percentDesired": 30}], "defaultAssignment": {"name": "b"}});
        let valet = self.phase("label every node: valet", |run| {
            run.cluster.create(group("second", spec));
            until("every node is labelled", || run.writes() >= run.nodes as f64);
        });
        self.settle();
        let status = self.cluster.get("NodeAssignmentGroup", "second")["status"].take();
        assert_eq!(status["conditions"][0]["reason"], "Satisfied", "{status}");
        let written = self.writes_served(Some("nodes")) - written;
        bare += self.label_bare("third");

        let what = format!("labelling {} nodes", self.nodes);
        targets.at_most(&format!("{what}: time against a bare client"), valet.div_duration_f64(bare / 2), 1.5, "×");
        targets.at_most(&format!("{what}: writes"), written, self.nodes as f64, "");
    }

    /// With the controller stopped, or its watch would slow the client that it is compared with.
    fn label_bare(&mut self, name: &str) -> Duration {
        self.controller.stop();
        let patch = json!({"metadata": {"labels": {format!("bare.assignments.example.com/{name}"): "a"}}});
        let start = Instant::now();
        self.patch_each(self.nodes, |i| format!("/api/v1/nodes/{}", node_name(i)), &patch);
        let took = start.elapsed();
        self.rows.push(format!("label every node: a bare client | {:.1} |  |  | ", took.as_secs_f64()));
        took
    }

    fn misplaced(&self) -> Option<u64> {
        self.cluster.try_get("PodEvictionPolicy", "all").ok()?["status"]["misplaced"].as_u64()
    }

    /// It leaves a third of all pods misplaced.
    fn changed_rule(&mut self, pods: usize, targets: &mut Targets) -> Duration {
        let took = self.phase("a new rule, until the policy has judged every pod", |run| {
            run.cluster.create(cluster_rule("evacuate", json!({"scheduling": objects::evacuation()})));
            until("the policy's count", || run.misplaced() >= Some(pods as u64 * 3 / 10));
        });
        eprintln!("  {}", self.cluster.get("PodEvictionPolicy", "all")["status"]["conditions"][0]["message"]);
        targets.at_most("a changed rule is judged against every pod", took.as_secs_f64(), 2.0, " s");
        self.settle();
        took
    }

    /// Each is timed from its end, and returns the time of the break.
    fn interruptions(&mut self, proxy: &Proxy, targets: &mut Targets) {
        let cluster = self.cluster;
        let cut = || {
            proxy.cut();
            let broken = Instant::now();
            sleep(Duration::from_secs(1));
            proxy.mend();
            broken
        };
        let restart = || {
            cluster.api_server().kill();
            let broken = Instant::now();
            cluster.api_server().start_again();
            cluster.eventually("the API server serves valet's kinds", || cluster.try_list("NodeAssignmentGroup"));
            broken
        };
        for (what, interrupt) in
            [("a cut connection", &cut as &dyn Fn() -> Instant), ("a restart of the API server", &restart)]
        {
            let (lists, errors) = (self.lists("pods"), self.metric("valet_watch_errors_total", "pods"));
            let broken = interrupt();
            let took = self.phase(&format!("after {what}, until the pods are current"), |run| {
                let age = || run.metric("valet_watch_age_seconds", "pods");
                until("the watch", || broken.elapsed().as_secs_f64() > age());
            });
            assert!(self.metric("valet_watch_errors_total", "pods") > errors, "the watch was not cut");
            targets.at_most(&format!("after {what}: until current"), took.as_secs_f64(), 2.0, " s");
            self.settle();
            targets.at_most(&format!("after {what}: lists of pods"), self.lists("pods") - lists, 0.0, "");
        }
    }

    /// A second replica starts beside the leader, which is then killed.
    fn start_and_fail_over(&mut self, targets: &mut Targets) {
        let began = Instant::now();
        download::all(self.cluster);
        let bare = began.elapsed();
        self.rows.push(format!("download the same lists: a bare client | {:.1} |  |  | ", bare.as_secs_f64()));
        self.controller.stop();
        self.cluster.patch_status("PodEvictionPolicy", "all", json!({"misplaced": 0}));
        let took = self.phase("start, until the policy has judged every pod", |run| {
            run.controller.start_again();
            until("the first decision", || run.misplaced() > Some(0));
        });
        targets.at_most(
            "from the start to the first decision, against a bare client",
            took.div_duration_f64(bare),
            1.25,
            "×",
        );

        let leader = std::mem::replace(&mut self.controller, self.cluster.spawn_controller(&[]));
        self.controller.wait_ready();
        until("the second replica's lists", || ["pods", "persistentvolumes"].iter().all(|kind| self.lists(kind) > 0.0));
        leader.kill();
        let lease = self.cluster.get("Lease", &format!("{NAMESPACE}/valet-controller"))["spec"].take();
        let renewed: Timestamp = text(&lease["renewTime"]).parse().expect("a time");
        let ends = renewed + Duration::from_secs(lease["leaseDurationSeconds"].as_u64().expect("a duration"));
        // The pool is a share of the nodes, so it may not miss one.
        for member in &self.members()[..2] {
            self.cluster.delete("Node", text(&member["metadata"]["name"]));
        }
        self.cluster.patch_status("PodEvictionPolicy", "all", json!({"misplaced": 0}));
        sleep(Timestamp::now().duration_until(ends).try_into().unwrap_or_default());
        let moved = self.phase("from the end of a dead leader's Lease to the next one's first move of a node", |run| {
            until("a write", || run.writes() > 0.0);
        });
        let judged = self
            .phase("from there until it has judged every pod", |run| until("the count", || run.misplaced() > Some(0)));
        targets.at_most("a failover, until a node is moved", moved.as_secs_f64(), 5.0, " s");
        targets.at_most("a failover, until every pod is judged", (moved + judged).as_secs_f64(), 5.0, " s");
    }

    /// Of the fixed pool.
    fn members(&self) -> Vec<Value> {
        self.cluster.list_labelled("Node", "nag.assignments.kube-valet.io/work=batch")
    }

    fn rest(&mut self, length: Duration, targets: &mut Targets) {
        let served = self.writes_served(None);
        let before = cpu(&self.controller);
        let took = self.phase("rest", |_| sleep(length));
        targets.at_most(
            "the controller at rest",
            100.0 * (cpu(&self.controller) - before).div_duration_f64(took),
            2.0,
            "% of a core",
        );
        targets.at_most("writes of any kind in a settled cluster", self.writes_served(None) - served, 0.0, "");
    }

    fn idle_updates(&mut self, pods: usize, targets: &mut Targets) {
        let (plans, writes) = (self.plans(), self.writes());
        let (nodes, pods) = (self.nodes.min(1000), pods.min(1000));
        let mut heartbeat = self.cluster.get("Node", &node_name(0))["status"]["conditions"].take();
        for condition in heartbeat.as_array_mut().into_iter().flatten() {
            condition["lastHeartbeatTime"] = format!("{:.0}", jiff::Timestamp::now()).into();
        }
        let mut unready = self.cluster.get("Pod", &pod_path(0))["status"]["conditions"].take();
        let ready = unready.as_array_mut().into_iter().flatten().filter(|condition| condition["type"] == "Ready");
        ready.for_each(|condition| condition["status"] = "False".into());
        let what = format!("{nodes} heartbeats and {pods} pods turning unready");
        self.phase(&what, |run| {
            let status = |conditions| json!({"status": {"conditions": conditions}});
            run.patch_each(nodes, |i| format!("/api/v1/nodes/{}/status", node_name(i)), &status(heartbeat));
            let path = |i| format!("/api/v1/namespaces/{}/status", pod_path(i).replace('/', "/pods/"));
            run.patch_each(pods, path, &status(unready));
        });
        self.settle();
        targets.at_most(&format!("{what}: plans"), self.plans() - plans, 0.0, "");
        targets.at_most(&format!("{what}: node writes"), self.writes() - writes, 0.0, "");

        // The zeros above would prove nothing if the watches were dead.
        let plans = self.plans();
        self.phase("a pod ends, until the next plan", |run| {
            run.cluster.patch_status("Pod", &pod_path(0), json!({"phase": "Succeeded"}));
            until("a plan", || run.plans() > plans);
        });
    }

    fn phase(&mut self, name: &str, work: impl FnOnce(&Self)) -> Duration {
        eprintln!("Timing: {name}");
        let (before, start) = (self.controller.is_running().then(|| cpu(&self.controller)), Instant::now());
        work(self);
        let (took, cpu) = (start.elapsed(), cpu(&self.controller) - before.unwrap_or_default());
        let (now, peak) = (memory(&self.controller), self.controller.peak_memory_mib());
        self.peak = self.peak.max(peak);
        eprintln!("  {took:.1?}, peak {peak:.1} MiB");
        self.rows.push(format!("{name} | {:.1} | {:.1} | {now:.1} | {peak:.1}", took.as_secs_f64(), cpu.as_secs_f64()));
        took
    }

    fn patch_each(&self, count: usize, path: impl Fn(usize) -> String + Sync, patch: &Value) {
        let (endpoint, patch, path) = (self.cluster.endpoint(), &patch.to_string(), &path);
        std::thread::scope(|scope| {
            for first in 0..CONCURRENCY {
                scope.spawn(move || {
                    for i in (first..count).step_by(CONCURRENCY) {
                        let reply = endpoint.send("PATCH", &path(i), "application/merge-patch+json", patch.as_str());
                        let reply = reply.expect("an answer");
                        assert_eq!(reply.code, 200, "{}", reply.body);
                    }
                });
            }
        });
    }

    /// Until no plan has been made for a while, and nothing written.
    fn settle(&self) {
        until("the controller to rest", || {
            let before = (self.plans(), self.writes_served(None), cpu(&self.controller));
            sleep(QUIET);
            (self.plans(), self.writes_served(None)) == (before.0, before.1)
                && cpu(&self.controller) - before.2 < QUIET / 10
        });
    }

    fn plans(&self) -> f64 {
        self.controller.metric("valet_plans_total", &[]).expect("a count of plans")
    }

    fn writes(&self) -> f64 {
        self.controller.metric("valet_node_writes_total", &[("outcome", "ok")]).unwrap_or_default()
    }

    fn lists(&self, resource: &str) -> f64 {
        self.metric("valet_watch_lists_total", resource)
    }

    fn metric(&self, name: &str, resource: &str) -> f64 {
        self.controller.metric(name, &[("resource", resource)]).unwrap_or_default()
    }

    /// The API server's own count of calls that write, failed ones included. Without a `resource`: all but its own Lease
    /// and endpoints, and the questions about rights.
    fn writes_served(&self, resource: Option<&str>) -> f64 {
        let metrics = self.cluster.endpoint().get("/metrics").expect("the API server's metrics").body;
        let counts = metrics.lines().filter(|line| {
            let has = |label: &str, value: &str| line.contains(&format!(r#",{label}="{value}""#));
            let others = ["leases", "endpoints", "endpointslices", "selfsubjectaccessreviews"];
            line.starts_with("apiserver_request_total{")
                && resource.map_or(!others.iter().any(|it| has("resource", it)), |it| has("resource", it))
                && ["POST", "PATCH", "PUT", "APPLY", "DELETE"].iter().any(|verb| has("verb", verb))
        });
        counts.filter_map(|line| line.rsplit_once(' ')?.1.parse::<f64>().ok()).sum()
    }
}
