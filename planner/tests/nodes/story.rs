//! Builders that keep a test to its point.

use jiff::Timestamp;
use serde_json::{Value, json};
use valet_planner::catalog::{Group, RuleId, Source};
use valet_planner::cluster::{ClusterState, Node, Pods};
pub use valet_planner::cluster::{Gap, Kind};
use valet_planner::pools::{self, Plan, PoolMemory, Snapshot, UnwritableNodes};

/// The keys of the group `g`.
pub const KEY: &str = "nag.assignments.kube-valet.io/g";
pub const PACK_KEY: &str = "nag.packleft.scheduling.kube-valet.io/g";
pub const LEAVING_KEY: &str = "leaving.kube-valet.io/g";

/// So many seconds into the story.
pub fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + seconds).unwrap()
}

/// An object's JSON.
#[derive(Clone)]
pub struct Object(pub Value);

/// Ready, with 10 CPUs and 100 GiB.
pub fn node(name: &str) -> Object {
    Object(json!({"metadata": {"name": name, "resourceVersion": "7"}, "status": {
        "allocatable": {"cpu": "10", "memory": "100Gi", "pods": "110"},
        "conditions": [{"type": "Ready", "status": "True"}],
    }}))
}

/// Plain nodes, one for each letter.
pub fn nodes(names: &str) -> Vec<Object> {
    names.chars().map(|name| node(&name.to_string())).collect()
}

pub fn pod(cpu: &str) -> Object {
    Object(json!({"metadata": {}, "spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]}}))
}

pub fn group(spec: Value) -> Object {
    Object(json!({"metadata": {"name": "g", "generation": 3}, "spec": spec}))
}

/// The group `g` with these assignments.
pub fn pools(assignments: Value) -> Object {
    group(json!({"assignments": assignments}))
}

impl Object {
    /// Sets the field at a dotted path.
    pub fn set(mut self, path: &str, value: impl Into<Value>) -> Self {
        *path.split('.').fold(&mut self.0, |parent, field| &mut parent[field]) = value.into();
        self
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["labels"][key] = value.into();
        self
    }

    pub fn in_pool(self, pool: &str) -> Self {
        self.label(KEY, pool)
    }

    pub fn taint(self, key: &str, value: &str, effect: &str) -> Self {
        let mut taints = self.0["spec"]["taints"].as_array().cloned().unwrap_or_default();
        taints.push(json!({"key": key, "value": value, "effect": effect}));
        self.set("spec.taints", taints)
    }

    pub fn cordoned(self) -> Self {
        self.set("spec.unschedulable", true)
    }

    pub fn not_ready_since(self, seconds: i64) -> Self {
        self.set("status.conditions", json!([{"type": "Ready", "status": "False", "lastTransitionTime": at(seconds)}]))
    }

    pub fn offering(mut self, resource: &str, amount: &str) -> Self {
        self.0["status"]["allocatable"][resource] = amount.into();
        self
    }

    pub fn on(self, node: &str) -> Self {
        self.set("spec.nodeName", node)
    }

    /// With a nodeSelector for the pool, and a toleration for its taint.
    pub fn requiring(mut self, pool: &str) -> Self {
        self.0["spec"]["nodeSelector"][KEY] = pool.into();
        self.set("spec.tolerations", json!([{"key": KEY, "value": pool}]))
    }

    pub fn claiming(self, claim: &str) -> Self {
        self.set("spec.volumes", json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]))
    }

    pub fn bound_at(self, seconds: i64) -> Self {
        self.set(
            "status.conditions",
            json!([{"type": "PodScheduled", "status": "True", "lastTransitionTime": at(seconds)}]),
        )
    }

    pub fn ready_since(self, seconds: i64) -> Self {
        self.set("status.conditions", json!([{"type": "Ready", "status": "True", "lastTransitionTime": at(seconds)}]))
    }

    pub fn of_daemon_set(self) -> Self {
        self.set("metadata.ownerReferences", json!([{"kind": "DaemonSet", "controller": true}]))
    }

    pub fn unschedulable_since(self, seconds: i64) -> Self {
        let refusal = json!({
            "type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": at(seconds),
        });
        self.set("status.conditions", json!([refusal]))
    }

    pub fn view<T: serde::de::DeserializeOwned>(self) -> T {
        serde_json::from_value(self.0).unwrap()
    }
}

#[derive(Default)]
pub struct Cluster {
    pub nodes: Vec<Node>,
    pub groups: Vec<Group>,
    /// All but the nodes and the groups.
    pub state: ClusterState,
    pub unwritable: UnwritableNodes,
    pub memory: PoolMemory,
}

/// With no pods.
pub fn cluster(group: Object, nodes: impl IntoIterator<Item = Object>) -> Cluster {
    let nodes = nodes.into_iter().map(Object::view).collect();
    Cluster { nodes, groups: vec![group.view()], ..Cluster::default() }
}

impl Cluster {
    pub fn running(mut self, pods: impl IntoIterator<Item = Object>) -> Self {
        self.run(pods);
        self
    }

    /// In place of those that it had.
    pub fn run(&mut self, pods: impl IntoIterator<Item = Object>) {
        self.state.pods = Pods::default();
        self.state.gaps.remove(&Kind::Pod);
        pods.into_iter().for_each(|pod| self.start(pod));
    }

    pub fn start(&mut self, pod: Object) {
        let numbered = format!("pod-{:03}", self.state.pods.iter().count());
        let name = pod.0["metadata"]["name"].as_str().map_or(numbered, str::to_owned);
        self.state.pods.insert(pod.set("metadata.name", &*name).set("metadata.uid", name).view());
    }

    pub fn with_pods_in(mut self, gap: Gap) -> Self {
        self.state.gaps.insert(Kind::Pod, gap);
        self
    }

    pub fn with(mut self, kind: Kind, object: Value) -> Self {
        self.state.add(kind, &object.to_string()).unwrap();
        self
    }

    /// With a DeviceClass that stands behind this extended resource.
    pub fn with_devices(self, resource: &str) -> Self {
        self.with(
            Kind::DeviceClass,
            json!({"metadata": {"name": "devices"}, "spec": {"extendedResourceName": resource}}),
        )
    }

    /// Binds the claim to a volume that only this node can reach.
    pub fn with_volume(self, claim: &str, node: &str) -> Self {
        self.with_volume_for(
            claim,
            json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}),
        )
    }

    /// Binds the claim to a volume that the nodes with this value of the label `zone` can reach.
    pub fn with_zonal_volume(self, claim: &str, zone: &str) -> Self {
        self.with_volume_for(claim, json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]}))
    }

    fn with_volume_for(self, claim: &str, term: Value) -> Self {
        let metadata = json!({"name": claim, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
        let spec = json!({"claimRef": {"name": claim}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}});
        self.with(Kind::PersistentVolume, json!({"metadata": {"name": claim}, "spec": spec}))
            .with(Kind::PersistentVolumeClaim, json!({"metadata": metadata, "spec": {"volumeName": claim}}))
    }

    /// With these cluster rules. Call it after the groups are there.
    pub fn with_rules(mut self, specs: impl IntoIterator<Item = Value>) -> Self {
        let catalog = &mut self.state.catalog;
        self.groups.iter().for_each(|group| catalog.insert_group(group.clone().into()));
        for (number, spec) in specs.into_iter().enumerate() {
            catalog.apply(&Source::Rule(RuleId::new(None, &format!("r{number}"))), &spec);
        }
        self
    }

    pub fn edit(&mut self, group: Object) {
        let status = std::mem::take(&mut self.groups[0].status);
        self.groups[0] = group.view();
        self.groups[0].status = status;
    }

    pub fn and(mut self, name: &str, group: Object) -> Self {
        self.groups.push(group.set("metadata.name", name).view());
        self
    }

    pub fn snapshot(&self) -> Snapshot<'_> {
        let snapshot = Snapshot::new(&self.state).with_nodes(&self.nodes).with_groups(&self.groups);
        snapshot.with_unwritable(&self.unwritable).with_memory(&self.memory)
    }

    pub fn plan(&self, seconds: i64) -> Plan {
        pools::plan(&self.snapshot(), at(seconds))
    }

    /// Plans, and carries the plan out as the controller would.
    pub fn step(&mut self, seconds: i64) -> Plan {
        let plan = self.plan(seconds);
        self.memory = plan.memory.clone();
        for write in &plan.writes {
            write.apply(self.nodes.iter_mut().find(|node| node.name == write.node).unwrap());
        }
        for outcome in &plan.groups {
            self.groups.iter_mut().find(|group| *group.name == outcome.name).unwrap().status = outcome.status.clone();
        }
        plan
    }

    /// The moves at the story's start: see [`made`].
    pub fn moves(&self) -> Vec<String> {
        made(&self.plan(0))
    }

    /// Each node's value of a label, or `-`.
    pub fn labels(&self, key: &str) -> String {
        let values: Vec<_> = self.nodes.iter().map(|node| node.labels.get(key).map_or("-", String::as_str)).collect();
        values.join(" ")
    }

    pub fn taints(&self, node: usize) -> Vec<String> {
        self.nodes[node].taints().iter().map(ToString::to_string).collect()
    }
}

/// The moves that are not held, by node, each as `node>assignment Reason`.
pub fn made(plan: &Plan) -> Vec<String> {
    let made = plan.moves.iter().filter(|it| !it.held);
    let mut made: Vec<_> =
        made.map(|it| format!("{}>{} {:?}", it.node, it.to.as_deref().unwrap_or_default(), it.reason)).collect();
    made.sort();
    made
}

/// The reason of the first group's Ready condition.
pub fn reason(plan: &Plan) -> &str {
    &plan.groups[0].status.conditions[0].reason
}

/// Its message.
pub fn message(plan: &Plan) -> &str {
    &plan.groups[0].status.conditions[0].message
}

pub const NOTHING: [&str; 0] = [];
