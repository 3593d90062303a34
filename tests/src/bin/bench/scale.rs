//! The controller on a large cluster: labelling, memory, a changed rule, a relist, and updates that should cost nothing.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use valet_tests::{Cluster, Options, Program, cluster_rule, group, merge, policy, text};

use crate::cases::objects;
use crate::etcd::Etcd;
use crate::population::{self, Size, node_name, pod_path};
use crate::process::{cpu, memory};
use crate::report::{Targets, table};
use crate::wait::until;

/// As many writes as the controller has in flight.
const CONCURRENCY: usize = 16;
/// Longer than the controller waits before it plans.
const QUIET: Duration = Duration::from_secs(5);
const PENDING: usize = 200;

struct Run<'a> {
    cluster: &'a Cluster,
    controller: Program,
    nodes: usize,
    rows: Vec<String>,
}

pub fn run(size: &Size, targets: &mut Targets) -> anyhow::Result<()> {
    let (nodes, pods) = size.counts();
    let cluster = Options::new().without_webhook().without_controller().api_server_args(&population::STORAGE).start();
    let etcd = Etcd::of(&cluster)?;
    population::add_nodes(&cluster, &etcd, nodes)?;
    // A leader that lost its Lease while the API server is down would drop its cache, and relist with less in memory.
    let controller = cluster.spawn_controller(&["--leader-elect=false"]);
    let mut run = Run { cluster: &cluster, controller, nodes, rows: Vec::new() };
    run.labelling(targets);

    eprintln!("Loading {pods} pods");
    population::add_rules(&cluster, pods);
    population::add_pending(&cluster, PENDING);
    population::add_pods(&cluster, &etcd, pods, nodes)?;
    let mut pools = objects::pools(5, nodes);
    // A pool that taints takes the emptiest node, and so needs the pods for a failover.
    merge(&mut pools["assignments"][0], json!({"mode": "LabelAndTaint", "taintEffect": "PreferNoSchedule"}));
    cluster.create_all([group("work", pools), policy("all", json!({}))]);
    run.phase("start, list the pods, and pack every node", |run| {
        run.start_controller();
        until("every node is packed", || run.writes() >= nodes as f64 && run.lists("pods") > 0.0);
    });
    run.settle();
    let packed = run.controller.metrics().matches("\nkubevalet_packleft_full_percent{").count();
    anyhow::ensure!(packed > nodes * 9 / 10, "only {packed} nodes are packed");

    run.changed_rule(pods, targets);
    run.relist(&etcd, targets)?;
    run.idle_updates(pods, targets);
    let what = format!("the controller's peak memory at {nodes} nodes and {pods} pods");
    targets.at_most(&what, run.controller.peak_memory_mib(), 200.0, " MiB");

    let size = |kind, name: &str| cluster.get(kind, name).to_string().len();
    let (node, pod) = (size("Node", &node_name(0)), size("Pod", &pod_path(pods - 1)));
    let title = format!("The controller: {nodes} nodes of {node} bytes, {pods} pods of {pod} bytes");
    table(&title, "Phase | Seconds | Its CPU, s | Resident after, MiB | Peak so far, MiB", run.rows);
    Ok(())
}

impl Run<'_> {
    /// Bare, valet, valet, bare: a steady drift cancels out.
    fn labelling(&mut self, targets: &mut Targets) {
        self.controller.wait_ready();
        let mut bare = self.label_bare("first");
        self.start_controller();
        let (written, mut valet) = (self.writes_served(Some("nodes")), Duration::ZERO);
        for name in ["second", "third"] {
            let spec =
                json!({"assignments": [{"name": "a", "percentDesired": 30}], "defaultAssignment": {"name": "b"}});
            let wanted = self.writes() + self.nodes as f64;
            valet += self.phase("label every node: valet", |run| {
                run.cluster.create(group(name, spec));
                until("every node is labelled", || run.writes() >= wanted);
            });
            self.settle();
            let status = self.cluster.get("NodeAssignmentGroup", name)["status"].take();
            assert_eq!(status["conditions"][0]["reason"], "Satisfied", "{status}");
        }
        let written = (self.writes_served(Some("nodes")) - written) / 2.0;
        let events = self.cluster.list("Event");
        let events = events.iter().filter(|event| event["involvedObject"]["kind"] == "NodeAssignmentGroup").count();
        assert!(events > 0, "no Event tells of the moves");
        bare += self.label_bare("fourth");

        let what = format!("labelling {} nodes", self.nodes);
        targets.at_most(&format!("{what}: time against a bare client"), valet.div_duration_f64(bare), 1.5, "×");
        targets.at_most(&format!("{what}: writes"), written, self.nodes as f64, "");
        targets.at_most(&format!("{what}: Events"), events as f64 / 2.0, 10.0, "");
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

    /// It leaves a third of all pods misplaced.
    fn changed_rule(&mut self, pods: usize, targets: &mut Targets) {
        let status = |run: &Self| run.cluster.get("PodEvictionPolicy", "all")["status"].take();
        let took = self.phase("a new rule, until the policy has judged every pod", |run| {
            run.cluster.create(cluster_rule("evacuate", json!({"scheduling": objects::evacuation()})));
            until("the policy's count", || status(run)["misplaced"].as_u64() >= Some(pods as u64 * 3 / 10));
        });
        let status = status(self);
        assert!(!status.to_string().contains("NotJudged"), "{status}");
        targets.at_most("a changed rule is judged against every pod", took.as_secs_f64(), 2.0, " s");
        self.settle();
    }

    /// A member of a pool is cordoned meanwhile.
    fn relist(&mut self, etcd: &Etcd, targets: &mut Targets) -> anyhow::Result<()> {
        let [nodes, pods] = ["nodes", "pods"].map(|resource| self.lists(resource));
        let members = self.members();
        population::expire_watches(self.cluster, etcd)?;
        self.phase("relist the nodes", |run| until("the relist of nodes", || run.lists("nodes") > nodes));
        let written = self.writes();
        let took = self.phase("replace a member while the pods are relisted", |run| {
            run.cluster.patch("Node", text(&members[0]["metadata"]["name"]), json!({"spec": {"unschedulable": true}}));
            until("a write", || run.writes() > written);
        });
        assert_eq!(self.members().len(), members.len() + 1, "the write was not that of a new member");
        targets.at_most("a failover during a relist of pods", took.as_secs_f64(), 2.0, " s");
        targets.at_most("lists of pods that had ended by then", self.lists("pods") - pods, 0.0, "");
        self.phase("relist the rest of the pods", |run| until("the relist of pods", || run.lists("pods") > pods));
        self.settle();
        Ok(())
    }

    /// Of the fixed pool.
    fn members(&self) -> Vec<Value> {
        self.cluster.list_labelled("Node", "nag.assignments.kube-valet.io/work=batch")
    }

    fn idle_updates(&mut self, pods: usize, targets: &mut Targets) {
        let served = self.writes_served(None);
        self.phase("rest", |_| sleep(4 * QUIET));
        targets.at_most("writes of any kind in a settled cluster", self.writes_served(None) - served, 0.0, "");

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

    fn start_controller(&self) {
        self.controller.start_again();
        self.controller.wait_ready();
        until("the list of nodes", || self.lists("nodes") > 0.0);
    }

    /// Until no plan has been made for a while, and nothing written.
    fn settle(&self) {
        until("the controller to rest", || {
            let before = (self.plans(), self.writes_served(None));
            sleep(QUIET);
            (self.plans(), self.writes_served(None)) == before
        });
    }

    fn plans(&self) -> f64 {
        self.controller.metric("valet_plans_total", &[]).expect("a count of plans")
    }

    fn writes(&self) -> f64 {
        self.controller.metric("valet_node_writes_total", &[("outcome", "ok")]).expect("a count of writes")
    }

    fn lists(&self, resource: &str) -> f64 {
        self.controller.metric("valet_watch_lists_total", &[("resource", resource)]).unwrap_or_default()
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
