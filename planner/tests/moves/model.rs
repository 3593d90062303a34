//! A cluster in memory: the webhook, the workloads' controllers, the scheduler and the kubelets, each a step at a time.
//!
//! The rule `disk` keeps every pod on the nodes with one kind of disk. A pod asks for one CPU.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};
use valet_api::Labels;
use valet_api::v1alpha1::PolicyStatus;
use valet_planner::admission;
use valet_planner::catalog::{Registration, Request, RuleId, Source};
use valet_planner::cluster::{ClusterState, Kind, Node, Pod};
use valet_planner::k8s::REQUIRED;
use valet_planner::moves::{self, DryRunAnswer, EvictionMemory, EvictionPlan, EvictionView, Move, Policy, Step};
use valet_planner::scheduler::Fit;

pub const HOST: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";

#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub namespace: String,
    pub name: String,
    pub kind: &'static str,
    pub replicas: usize,
    pub min_available: Option<usize>,
    /// Merged into each pod's spec, and into the owner.
    pub pod_spec: Value,
    pub owner: Value,
    /// Its new pods do not get Ready.
    pub is_broken: bool,
    /// What the API server answers in place of creating its pods.
    pub refusal: Option<&'static str>,
    /// Another webhook takes the affinity off its new pods.
    pub is_undone: bool,
    /// For a Deployment: whether its `maxSurge` is above 0.
    pub surges: bool,
}

pub struct Replica {
    /// By position.
    pub workload: usize,
    pub node: Option<usize>,
    pub is_ready: bool,
    pub is_terminating: bool,
    pub record: Pod,
    json: Value,
}

pub struct Machine {
    pub disk: &'static str,
    pub cpus: usize,
    zone: &'static str,
}

pub struct Cluster {
    pub now: Timestamp,
    /// What the rule asks for.
    pub disk: &'static str,
    pub machines: Vec<Machine>,
    pub workloads: Vec<Workload>,
    pub pods: Vec<Replica>,
    pub policies: BTreeMap<String, Policy>,
    pub webhook: Result<Registration, String>,
    pub allows_dry_runs: bool,
    pub memory: EvictionMemory,
    /// All but the pods, their owners and their budgets.
    state: ClusterState,
    created: usize,
}

pub fn workload(path: &str, kind: &'static str, replicas: usize) -> Workload {
    let (namespace, name) = path.split_once('/').unwrap();
    let (namespace, name) = (namespace.into(), name.into());
    Workload { namespace, name, kind, replicas, pod_spec: json!({}), owner: json!({}), ..Workload::default() }
}

/// One that cannot surge.
pub fn deployment(path: &str, replicas: usize) -> Workload {
    workload(path, "Deployment", replicas)
}

pub fn surging(path: &str, replicas: usize) -> Workload {
    Workload { surges: true, ..deployment(path, replicas) }
}

fn merged(mut object: Value, fields: &Value) -> Value {
    json_patch::merge(&mut object, fields);
    object
}

impl Workload {
    pub fn with_pod_spec(self, pod_spec: Value) -> Self {
        Self { pod_spec, ..self }
    }

    fn reference(&self, kind: &str) -> Value {
        let version = if kind == "Job" { "batch/v1" } else { "apps/v1" };
        let uid = format!("{kind}/{}/{}", self.namespace, self.name);
        json!({"apiVersion": version, "kind": kind, "name": self.name, "uid": uid, "controller": true})
    }

    fn template(&self) -> Value {
        let spec = merged(json!({"containers": [{"resources": {"requests": {"cpu": "1"}}}]}), &self.pod_spec);
        json!({"metadata": {"labels": {"app": self.name, "pod-template-hash": "1"}}, "spec": spec})
    }

    fn owner_of_pods(&self) -> Value {
        self.reference(if self.kind == "Deployment" { "ReplicaSet" } else { self.kind })
    }
}

impl Replica {
    fn new(workload: usize, json: Value) -> Self {
        let record = Pod::deserialize(&json).unwrap();
        Self { workload, node: None, is_ready: false, is_terminating: false, record, json }
    }

    pub fn edit(&mut self, fields: Value) {
        let Self { record, json, .. } = Self::new(0, merged(self.json.take(), &fields));
        (self.record, self.json) = (record, json);
    }

    /// Applies one of valet's strategic merge patches, in which an owner takes another's place.
    fn patch(&mut self, mut patch: Value) {
        patch["metadata"]["ownerReferences"].as_array_mut().unwrap().remove(0);
        self.edit(patch);
    }

    pub fn set_ready(&mut self, is_ready: bool) {
        self.is_ready = is_ready;
        let status = if is_ready { "True" } else { "False" };
        self.edit(json!({"status": {"conditions": [{"type": "Ready", "status": status}]}}));
    }

    pub fn terminate(&mut self) {
        (self.is_terminating, self.is_ready) = (true, false);
        self.edit(json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}));
    }
}

impl Cluster {
    /// The nodes `n0`, `n1` and so on, each as its disk, its zone and its CPUs. The rule asks for `hdd`.
    pub fn new(machines: &[(&'static str, &'static str, usize)]) -> Self {
        let mut cluster = Self {
            // A Monday.
            now: "2026-01-05T12:00:00Z".parse().unwrap(),
            disk: "",
            machines: machines.iter().map(|&(disk, zone, cpus)| Machine { disk, zone, cpus }).collect(),
            workloads: Vec::new(),
            pods: Vec::new(),
            policies: BTreeMap::new(),
            webhook: Ok(Registration::default()),
            allows_dry_runs: true,
            memory: EvictionMemory::default(),
            state: ClusterState::default(),
            created: 0,
        };
        cluster.set_disk(0, machines[0].0);
        cluster.send_to("hdd");
        cluster
    }

    /// Runs the workloads on one large node, and then sends them to another.
    pub fn misplaced(workloads: impl IntoIterator<Item = Workload>) -> Self {
        Self::new(&[("hdd", "a", 1000), ("ssd", "a", 1000)]).misplacing(workloads)
    }

    pub fn misplacing(mut self, workloads: impl IntoIterator<Item = Workload>) -> Self {
        self.workloads.extend(workloads);
        self.catch_up();
        assert!(self.pods.iter().all(|pod| pod.is_ready), "the workloads do not fit");
        self.wait(10);
        self.send_to("ssd");
        self
    }

    pub fn send_to(&mut self, disk: &'static str) {
        let term = json!({"matchExpressions": [{"key": "disk", "operator": "In", "values": [disk]}]});
        let scheduling = json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}});
        self.state.catalog.apply(&Source::Rule(RuleId::new(None, "disk")), &json!({"scheduling": scheduling}));
        self.disk = disk;
    }

    pub fn set_disk(&mut self, machine: usize, disk: &'static str) {
        self.machines[machine].disk = disk;
        let node = |(at, Machine { disk, zone, cpus }): (usize, &Machine)| {
            let name = format!("n{at}");
            let metadata = json!({"name": name, "labels": {HOST: name, ZONE: zone, "disk": disk}});
            let allocatable = json!({"cpu": cpus.to_string(), "pods": "1000"});
            let status = json!({"allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]});
            Node::deserialize(json!({"metadata": metadata, "spec": {}, "status": status})).unwrap()
        };
        self.state.nodes = self.machines.iter().enumerate().map(node).map(Arc::new).collect();
    }

    /// Creates or edits a policy, which evicts without waiting unless `spec` says otherwise.
    pub fn set_policy(&mut self, name: &str, spec: Value) {
        let spec = merged(json!({"action": "Evict", "afterSeconds": 0, "maxPerMinute": 1000}), &spec);
        let (old, mut policy) = (self.policies.remove(name), Policy::compile(name, &spec));
        policy.meta.generation = Some(old.as_ref().and_then(|it| it.meta.generation).unwrap_or(0) + 1);
        policy.status = old.map(|it| it.status).unwrap_or_default();
        self.policies.insert(name.into(), policy);
    }

    pub fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    /// Those that its controller counts.
    pub fn pods_of(&self, workload: usize) -> impl Iterator<Item = &Replica> {
        self.pods
            .iter()
            .filter(move |pod| pod.workload == workload && !pod.is_terminating && pod.record.replaced.is_none())
    }

    pub fn ready(&self, workload: usize) -> usize {
        self.pods_of(workload).filter(|pod| pod.is_ready).count()
    }

    pub fn room(&self, machine: usize) -> usize {
        self.machines[machine].cpus - self.pods.iter().filter(|pod| pod.node == Some(machine)).count()
    }

    /// One pass of a workload's controller, which deletes the pods that are not Ready first, and then the newest. Returns how
    /// many pods it has created.
    pub fn reconcile(&mut self, at: usize) -> usize {
        let (replicas, count) = (self.workloads[at].replicas, self.pods_of(at).count());
        let own = self
            .pods
            .iter_mut()
            .filter(|pod| pod.workload == at && !pod.is_terminating && pod.record.replaced.is_none());
        let mut own = Vec::from_iter(own);
        own.sort_by_key(|pod| !pod.is_ready);
        own.into_iter().skip(replicas).for_each(Replica::terminate);
        let may_create = self.webhook.is_ok() && self.workloads[at].refusal.is_none();
        let missing = if may_create { replicas.saturating_sub(count) } else { 0 };
        (0..missing).for_each(|_| self.create_pod(at));
        missing
    }

    fn create_pod(&mut self, at: usize) {
        self.created += 1;
        self.pods.push(Replica::new(at, self.admit(at)));
    }

    fn admit(&self, at: usize) -> Value {
        let (it, number) = (&self.workloads[at], self.created);
        let name = format!("{}-{number}", it.name);
        let metadata = json!({
            "namespace": it.namespace, "name": name, "uid": name,
            "creationTimestamp": format!("{:.0}", self.now), "ownerReferences": [it.owner_of_pods()],
        });
        let mut pod = merged(it.template(), &json!({"metadata": metadata}));
        let request = Request { namespace: &it.namespace, namespace_labels: &Labels::new(), username: "" };
        let admitted =
            admission::admit(&self.state.catalog, &serde_json::from_str(&pod.to_string()).unwrap(), &request);
        let patch: json_patch::Patch = serde_json::from_str(&admitted.unwrap().patch.unwrap()).unwrap();
        json_patch::patch(&mut pod, &patch).unwrap();
        if it.is_undone {
            pod["spec"].as_object_mut().unwrap().remove("affinity");
        }
        pod
    }

    /// Binds a Pending pod to the emptiest node that its labels allow, or starts a bound one, or ends a deletion.
    pub fn advance(&mut self, at: usize) {
        let pod = &self.pods[at];
        if pod.is_terminating {
            self.pods.remove(at);
        } else if pod.node.is_none() {
            let fits =
                |&node: &usize| self.room(node) > 0 && Fit::new(&pod.record.class.spec).fits(&self.state.nodes[node]);
            if let Some(node) = (0..self.state.nodes.len()).rev().filter(fits).max_by_key(|&node| self.room(node)) {
                self.pods[at].node = Some(node);
                self.pods[at].edit(json!({"spec": {"nodeName": format!("n{node}")}}));
            }
        } else if !pod.is_ready && !self.workloads[pod.workload].is_broken {
            self.pods[at].set_ready(true);
        }
    }

    /// Lets all but valet's controller finish their work.
    pub fn catch_up(&mut self) {
        for _ in 0..4 {
            (0..self.workloads.len()).for_each(|at| _ = self.reconcile(at));
            let mut at = 0;
            while let Some(is_going) = self.pods.get(at).map(|pod| pod.is_terminating) {
                self.advance(at);
                at += usize::from(!is_going);
            }
        }
    }

    pub fn add(&mut self, kind: Kind, object: Value) {
        self.state.add(kind, &object.to_string()).unwrap();
    }

    fn state_now(&self) -> ClusterState {
        let mut state = self.state.clone();
        self.pods.iter().for_each(|pod| _ = state.pods.insert(pod.record.clone()));
        let mut add =
            |kind: &str, object: Value| _ = state.add(Kind::named(kind).unwrap(), &object.to_string()).unwrap();
        for (at, it) in self.workloads.iter().enumerate() {
            let (own, replicas) = (it.reference(it.kind), it.replicas);
            let count = self.pods_of(at).count();
            let failure =
                it.refusal.map(|answer| json!([{"type": "ReplicaFailure", "status": "True", "message": answer}]));
            let status = json!({
                "replicas": count, "updatedReplicas": count, "availableReplicas": self.ready(at), "conditions": failure,
            });
            let surge = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": u8::from(it.surges), "maxUnavailable": 1}});
            let spec = match it.kind {
                "Deployment" => json!({"replicas": replicas, "strategy": surge}),
                "Job" => json!({"parallelism": replicas, "backoffLimit": 6}),
                _ => json!({"replicas": replicas}),
            };
            let metadata = |uid: &Value| json!({"namespace": it.namespace, "name": it.name, "uid": uid});
            let owner = json!({"metadata": metadata(&own["uid"]), "spec": spec, "status": status});
            let template = json!({"spec": {"replicas": replicas, "template": it.template()}});
            add(it.kind, merged(merged(owner, &template), &it.owner));
            if it.kind == "Deployment" {
                let metadata = merged(metadata(&it.owner_of_pods()["uid"]), &json!({"ownerReferences": [own]}));
                add("ReplicaSet", merged(template, &json!({"metadata": metadata, "status": status})));
            }
            if let Some(least) = it.min_available {
                let healthy = self.pods.iter().filter(|pod| pod.workload == at && pod.is_ready).count();
                let status = json!({
                    "disruptionsAllowed": healthy.saturating_sub(least), "currentHealthy": healthy, "desiredHealthy": least,
                    "expectedPods": replicas,
                });
                let spec = json!({"selector": {"matchLabels": {"app": it.name}}});
                let budget = json!({"metadata": metadata(&own["uid"]), "spec": spec, "status": status});
                add("PodDisruptionBudget", budget);
            }
        }
        state
    }

    /// Answers the dry runs, stores each policy's status and gives pods back, but makes no move.
    pub fn plan(&mut self) -> EvictionPlan {
        let state = self.state_now();
        let plan = loop {
            let (view, policies) = (EvictionView::new(&state, self.now), Vec::from_iter(self.policies.values()));
            let plan = moves::plan(view, &policies, &|_| true, &self.webhook, &mut self.memory);
            for dry_run in &plan.dry_runs {
                let admitted = self.admit(self.pods[self.position(&dry_run.pod)].workload);
                let answer =
                    if self.allows_dry_runs { DryRunAnswer::of_pod(&admitted) } else { DryRunAnswer::NotAllowed };
                self.memory.answered(dry_run, answer, self.now);
            }
            if plan.dry_runs.is_empty() {
                break plan;
            }
        };
        self.policies.values_mut().zip(&plan.policies).for_each(|(policy, plan)| policy.status = plan.status.clone());
        let policies = Vec::from_iter(self.policies.values());
        for pod in self.pods.iter_mut().filter(|pod| !pod.is_terminating) {
            let Some(mark) = pod.record.replaced.clone() else { continue };
            if moves::must_give_back((&pod.record.class.namespace, pod.record.uid), &mark, &policies, &state, self.now)
                .is_some()
            {
                pod.patch(mark.give_back("1"));
            }
        }
        plan
    }

    pub fn position(&self, wanted: &Pod) -> usize {
        self.pods.iter().position(|pod| pod.record.uid == wanted.uid).unwrap()
    }

    pub fn make(&mut self, planned: &Move) {
        let at = self.position(&planned.pod);
        match &planned.step {
            Step::Evict => self.pods[at].terminate(),
            Step::Release(mark) => self.pods[at].patch(mark.release("1")),
        }
    }

    /// Plans, and makes the moves. Returns the workload of each, as `namespace/name`.
    pub fn round(&mut self) -> Vec<String> {
        let moves = Vec::from_iter(self.plan().policies.into_iter().flat_map(|plan| plan.moves));
        moves.iter().for_each(|planned| self.make(planned));
        moves.iter().map(|it| format!("{}/{}", it.pod.class.namespace, it.workload.name)).collect()
    }

    /// A round, and another once the least wait is over.
    pub fn moves(&mut self) -> Vec<String> {
        let first = self.round();
        self.wait(3);
        [first, self.round()].concat()
    }

    /// Moves and catches up until nothing more is moved. Returns the number of moves.
    pub fn settle(&mut self) -> usize {
        let moves = self.moves().len();
        self.catch_up();
        if moves == 0 { 0 } else { moves + self.settle() }
    }

    pub fn status(&self, policy: &str) -> &PolicyStatus {
        &self.policies[policy].status
    }

    /// Such as `Blocked: 2 NoRoom`.
    pub fn summary(&self, policy: &str) -> String {
        let status = self.status(policy);
        let blocked = Vec::from_iter(status.blocked.iter().map(|it| format!("{} {}", it.count, it.reason)));
        format!("{}: {}", status.conditions[0].reason, blocked.join(", ")).trim_end_matches(": ").into()
    }
}
