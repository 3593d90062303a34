//! With every reason on, beside a split, an elastic pool and churn, a cluster that is left alone comes to rest.
//!
//! All of valet's planners run here. The scheduler is valet's model of it, which another test holds against the real one.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rand::{Rng, SeedableRng, rngs::StdRng};
use serde::Deserialize;
use serde_json::{Value, json};
use valet_api::Labels;
use valet_planner::admission;
use valet_planner::catalog::{AwaitedReplacements, Registration, Request, RuleId, Source};
use valet_planner::cluster::{ClusterState, Kind, Node, Pod};
use valet_planner::moves::{
    self, DryRunAnswer, EvictionMemory, EvictionView, GatedReplacement, Nominations, Policy, Step,
};
use valet_planner::pools::{self, PoolMemory, Snapshot};
use valet_planner::scheduler::{Simulation, Verdict};
use valet_planner::split::{self, Depth, SplitMemory, SplitView};

use crate::model::{HOST, ZONE};

const NODES: usize = 12;

struct App {
    replicas: usize,
    template: Value,
}

#[derive(Default)]
struct World {
    now: Timestamp,
    /// All but the pods and their owners.
    state: ClusterState,
    apps: Vec<App>,
    pods: Vec<Value>,
    created: usize,
    pools: PoolMemory,
    splits: SplitMemory,
    evictions: EvictionMemory,
    nominations: Nominations,
    /// Of the moves that have begun: the workload, from where, to where, and why.
    moves: Vec<[String; 4]>,
    /// Goes up with every write to a node, or to a pod that has one. A pod that fits no subset tries each in turn for ever.
    writes: usize,
    /// The pods and the replicas as they were last decoded, which takes most of the test's time.
    decoded: RefCell<(Vec<Value>, Vec<usize>, ClusterState)>,
}

fn owner(kind: &str, app: usize) -> Value {
    json!({"apiVersion": "apps/v1", "kind": kind, "name": format!("app{app}"), "uid": format!("{kind}{app}"), "controller": true})
}

fn record(pod: &Value) -> Pod {
    Pod::deserialize(pod).unwrap()
}

fn is_of(pod: &Value, app: usize) -> bool {
    pod["metadata"]["ownerReferences"][0] == owner("ReplicaSet", app)
}

fn draw_app(number: usize, random: &mut StdRng) -> App {
    let role = ["plain", "plain", "split", "elastic"][random.random_range(0..4)];
    let labels = json!({"app": format!("app{number}"), "role": role, "pod-template-hash": "1"});
    let spread = json!([{
        "topologyKey": ([ZONE, ZONE, HOST][random.random_range(0..3)]), "maxSkew": random.random_range(1..3),
        "whenUnsatisfiable": (["DoNotSchedule", "ScheduleAnyway"][random.random_range(0..2)]), "nodeTaintsPolicy": "Honor",
        "labelSelector": {"matchLabels": {"app": labels["app"]}},
    }]);
    let cpus: u32 = [1, 1, 2, 3, 7][random.random_range(0..5)];
    let spec = json!({
        "containers": [{"resources": {"requests": {"cpu": cpus.to_string()}}}],
        "topologySpreadConstraints": random.random_bool(0.5).then_some(spread),
    });
    App {
        replicas: if cpus > 3 { 0 } else { random.random_range(1..6) },
        template: json!({"metadata": {"labels": labels}, "spec": spec}),
    }
}

impl World {
    fn new(random: &mut StdRng) -> Self {
        let mut world = Self { now: "2026-01-05T12:00:00Z".parse().unwrap(), ..Self::default() };
        world.apps = (0..8).map(|number| draw_app(number, random)).collect();
        for number in 0..NODES {
            let (name, zone, kind) =
                (format!("n{number:02}"), ["a", "b", "c"][number % 3], ["firm", "cheap"][number / 3 % 2]);
            let labels =
                json!({HOST: name, ZONE: zone, "kind": kind, "tier": if number < 9 { "packed" } else { "elastic" }});
            let status = json!({"allocatable": {"cpu": "8", "pods": "100"}, "conditions": [{"type": "Ready", "status": "True"}]});
            let node = json!({"metadata": {"name": name, "labels": labels}, "spec": {}, "status": status});
            world.state.nodes.push(Arc::new(Node::deserialize(node).unwrap()));
        }
        let packed = json!({"targetLabels": {"tier": "packed"}, "defaultAssignment": {"name": "all", "schedulingMode": "PackLeft"}});
        let pool = json!({"name": "team", "numDesired": 1, "maxDesired": 3, "elastic": {"idleSeconds": 30}});
        let subsets = ["firm", "cheap"].map(|kind| json!({"name": kind, "nodeSelector": {"kind": kind}, "weight": 1}));
        let rule = |name| Source::Rule(RuleId::new(None, name));
        for (source, spec) in [
            (Source::Group("packed".into()), packed),
            (Source::Group("elastic".into()), json!({"targetLabels": {"tier": "elastic"}, "assignments": [pool]})),
            (
                rule("split"),
                json!({"targetLabels": {"role": "split"}, "scheduling": {"split": {"subsets": subsets, "fallbackSeconds": 20}}}),
            ),
            (
                rule("elastic"),
                json!({"targetLabels": {"role": "elastic"}, "scheduling": {"pools": [{"group": "elastic", "assignments": ["team"]}]}}),
            ),
        ] {
            world.state.catalog.apply(&source, &spec);
        }
        world
    }

    fn cluster(&self) -> ClusterState {
        let (decoded, replicas) = (&mut *self.decoded.borrow_mut(), self.apps.iter().map(|app| app.replicas).collect());
        if (&decoded.0, &decoded.1) != (&self.pods, &replicas) {
            *decoded = (self.pods.clone(), replicas, self.pods_and_owners());
        }
        ClusterState { pods: decoded.2.pods.clone(), owners: decoded.2.owners.clone(), ..self.state.clone() }
    }

    fn pods_and_owners(&self) -> ClusterState {
        let mut state = ClusterState::default();
        self.pods.iter().for_each(|pod| _ = state.pods.insert(record(pod)));
        for (number, App { replicas, template }) in self.apps.iter().enumerate() {
            let ready =
                self.pods.iter().filter(|pod| is_of(pod, number) && pod["spec"]["nodeName"].is_string()).count();
            let status = json!({"replicas": replicas, "updatedReplicas": replicas, "availableReplicas": ready});
            let strategy = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1}});
            for (kind, above, strategy) in
                [("Deployment", vec![], strategy), ("ReplicaSet", vec![owner("Deployment", number)], Value::Null)]
            {
                let own = owner(kind, number);
                let metadata =
                    json!({"namespace": "a", "name": own["name"], "uid": own["uid"], "ownerReferences": above});
                let spec = json!({"replicas": replicas, "template": template, "strategy": strategy});
                state
                    .add(
                        Kind::named(kind).unwrap(),
                        &json!({"metadata": metadata, "spec": spec, "status": status}).to_string(),
                    )
                    .unwrap();
            }
        }
        state
    }

    fn admit(&self, app: usize) -> Value {
        let (mut pod, name) = (self.apps[app].template.clone(), format!("app{app}-{}", self.created));
        let metadata = json!({
            "namespace": "a", "name": name, "uid": name, "resourceVersion": "1", "creationTimestamp": format!("{:.0}", self.now),
            "ownerReferences": [owner("ReplicaSet", app)],
        });
        json_patch::merge(&mut pod, &json!({"metadata": metadata}));
        let request = Request { namespace: "a", namespace_labels: &Labels::new(), username: "" };
        let admitted =
            admission::admit(&self.state.catalog, &serde_json::from_str(&pod.to_string()).unwrap(), &request).unwrap();
        let patch: json_patch::Patch = serde_json::from_str(admitted.patch.as_deref().unwrap_or("[]")).unwrap();
        json_patch::patch(&mut pod, &patch).unwrap();
        pod
    }

    /// Applies one of valet's strategic merge patches.
    fn patch(&mut self, name: &str, mut patch: Value) {
        let pod = self.pods.iter_mut().find(|pod| pod["metadata"]["name"] == name).unwrap();
        if let Some(owners) = patch.pointer_mut("/metadata/ownerReferences").and_then(Value::as_array_mut) {
            owners.remove(0);
            owners[0].as_object_mut().unwrap().remove("blockOwnerDeletion");
        }
        if let Some(gates) = patch.pointer_mut("/spec/schedulingGates") {
            let stays = |gate: &&Value| gate["name"] != gates[0]["name"];
            *gates = pod["spec"]["schedulingGates"].as_array().unwrap().iter().filter(stays).cloned().collect();
        }
        json_patch::merge(pod, &patch);
        self.writes += usize::from(pod["spec"]["nodeName"].is_string());
    }

    fn delete(&mut self, name: &str) {
        let deleted = self.pods.extract_if(.., |pod| pod["metadata"]["name"] == name);
        self.writes += deleted.filter(|pod| pod["spec"]["nodeName"].is_string()).count();
    }

    fn run_replica_sets(&mut self, policy: &Policy) {
        self.state.catalog.awaited = AwaitedReplacements::of(policy.status.active_moves.iter());
        for app in 0..self.apps.len() {
            let mut own = Vec::from_iter(self.pods.iter().filter(|pod| is_of(pod, app)).map(record));
            own.sort_by_key(|pod| pod.node.is_none());
            own.iter().skip(self.apps[app].replicas).for_each(|pod| self.delete(&pod.name));
            for _ in own.len()..self.apps[app].replicas {
                self.created += 1;
                self.pods.push(self.admit(app));
            }
        }
        for pod in Vec::from_iter(self.pods.iter().filter_map(|pod| GatedReplacement::of(&record(pod)))) {
            if let Some(node) = self.nominations.node_for(&pod, &[policy]) {
                self.patch(pod.key.name(), pod.nominating(&node));
            }
            self.patch(pod.key.name(), pod.lifting());
        }
    }

    fn run_splits(&mut self) {
        let cluster = &self.cluster();
        let plan =
            split::plan(SplitView { cluster, now: self.now }, "a", (Depth::Everything, usize::MAX), &mut self.splits);
        for write in plan.writes {
            write.nomination.into_iter().chain([write.patch]).for_each(|patch| self.patch(&write.name, patch));
        }
        plan.fallbacks.iter().for_each(|(pod, _)| self.delete(&pod.name));
    }

    /// To its nominated node if it fits there, and else to the emptiest. It is Ready at once.
    fn run_scheduler(&mut self) {
        let is_ungated = |pod: &Value| pod["spec"]["schedulingGates"].as_array().is_none_or(Vec::is_empty);
        for waiting in
            Vec::from_iter(self.pods.iter().filter(|pod| pod["spec"]["nodeName"].is_null() && is_ungated(pod)).cloned())
        {
            let (cluster, pod) = (self.cluster(), record(&waiting));
            let simulation = Simulation::new(&cluster);
            let filters = simulation.filters(&pod);
            let fitting =
                simulation.nodes().filter(|(id, _)| filters.verdict(*id) == Verdict::Fits).map(|(_, node)| node);
            let order = |node: &&Node| {
                (waiting["status"]["nominatedNodeName"] != *node.name, node.taints().len(), cluster.pods.fullness(node))
            };
            let time = format!("{:.0}", self.now);
            match fitting.min_by_key(order) {
                Some(node) => {
                    let conditions = ["PodScheduled", "Ready"]
                        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": time}));
                    self.patch(
                        &pod.name,
                        json!({"spec": {"nodeName": node.name}, "status": {"conditions": conditions}}),
                    );
                }
                None if pod.is_unschedulable() => {}
                None => {
                    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": time});
                    self.patch(&pod.name, json!({"status": {"nominatedNodeName": null, "conditions": [condition]}}));
                }
            }
        }
    }

    fn run_pools(&mut self) {
        let cluster = self.cluster();
        let plan = pools::plan(&Snapshot::new(&cluster).with_memory(&self.pools), self.now);
        for write in &plan.writes {
            let node = self.state.nodes.iter_mut().find(|node| node.name == write.node).unwrap();
            write.apply(Arc::make_mut(node));
            self.writes += 1;
        }
        self.pools = plan.memory;
    }

    fn run_policy(&mut self, policy: &mut Policy) {
        let cluster = self.cluster();
        let mut plan = loop {
            let view = EvictionView { splits: Some(&self.splits), ..EvictionView::new(&cluster, self.now) };
            let plan = moves::plan(view, &[policy], &|_| true, &Ok(Registration::default()), &mut self.evictions);
            if plan.dry_runs.is_empty() {
                break plan;
            }
            plan.dry_runs
                .iter()
                .for_each(|dry_run| self.evictions.answered(dry_run, DryRunAnswer::NotAllowed, self.now));
        };
        plan.nominations.drain(..).for_each(|(pod, patch)| self.patch(pod.name(), patch));
        let plan = plan.policies.remove(0);
        for begun in
            plan.status.active_moves.iter().filter(|it| policy.status.active_moves.iter().all(|old| old.pod != it.pod))
        {
            let [from, to] = [&begun.from, &begun.to].map(|node| node.clone().unwrap_or_default());
            self.moves.push([begun.workload.clone(), from, to, format!("{:?}", begun.reason.unwrap())]);
        }
        policy.status = plan.status;
        for planned in plan.moves {
            match planned.step {
                Step::Evict => self.delete(&planned.pod.name),
                Step::Release(mark) => self.patch(&planned.pod.name, mark.release("1")),
            }
        }
        for pod in Vec::from_iter(self.pods.iter().map(record)) {
            let is_off =
                |mark: &_| moves::must_give_back(("a", pod.uid), mark, &[policy], &cluster, self.now).is_some();
            if let Some(mark) = pod.replaced.as_deref().filter(|mark| is_off(mark)) {
                self.patch(&pod.name, mark.give_back("1"));
            }
        }
    }

    fn step(&mut self, policy: &mut Policy, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
        self.run_pools();
        self.run_policy(policy);
        self.run_replica_sets(policy);
        self.run_splits();
        self.run_scheduler();
    }

    /// Until nothing has been written for longer than any of valet's waits. Returns whether that came.
    fn comes_to_rest(&mut self, policy: &mut Policy) -> bool {
        let mut quiet = 0;
        for _ in 0..400 {
            let (writes, seconds) = (self.writes, if quiet < 60 { 10 } else { 240 });
            self.step(policy, seconds);
            quiet = if self.writes == writes { quiet + seconds } else { 0 };
            if quiet > 1200 {
                return true;
            }
        }
        false
    }
}

#[test]
fn a_cluster_with_every_reason_on_comes_to_rest_and_no_pod_is_moved_back() {
    let mut reasons = BTreeMap::<String, usize>::new();
    for seed in 0..std::env::var("SEEDS").map_or(12, |count| count.parse().unwrap()) {
        let random = &mut StdRng::seed_from_u64(seed);
        let move_for = ["Rules", "Drains", "Spread", "Packing", "PendingPods"];
        let spec = json!({"action": "Evict", "moveFor": move_for, "afterSeconds": 10, "maxPerMinute": 100});
        let (mut world, policy) = (World::new(random), &mut Policy::compile("all", &spec));
        for _ in 0..3 {
            for _ in 0..8 {
                world.apps[random.random_range(0..8)].replicas = random.random_range(0..6);
                let lost = format!("n{:02}", random.random_range(0..2 * NODES));
                world.pods.retain(|pod| pod["spec"]["nodeName"] != lost);
                world.step(policy, 5);
            }
            let churned = world.moves.len();
            assert!(world.comes_to_rest(policy), "seed {seed}: {:?}, {:?}", &world.moves[churned..], policy.status);
            let mut made = BTreeSet::new();
            for [workload, from, to, _] in &world.moves[churned..] {
                assert!(
                    !made.contains(&(workload, to, from)),
                    "seed {seed}: {workload} goes back: {:?}",
                    &world.moves[churned..]
                );
                made.insert((workload, from, to));
            }
        }
        world.moves.iter().for_each(|[.., reason]| *reasons.entry(reason.clone()).or_default() += 1);
    }
    println!("{reasons:?}");
    for reason in ["Rules", "Spread", "Packing", "PendingPods"] {
        assert!(reasons.get(reason) >= Some(&5), "{reason} is too rare to prove anything: {reasons:?}");
    }
}
