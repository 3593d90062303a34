//! One ReplicaSet in memory, with the webhook, the API server and the scheduler. A subset's node has its name.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};
use valet_api::Labels;
use valet_planner::admission;
use valet_planner::catalog::{Catalog, Request, RuleId, Source};
use valet_planner::cluster::{ClusterState, Node, Pod};
use valet_planner::moves::{self, EvictionView};
use valet_planner::scheduler::Fit;
use valet_planner::split::{self, Depth, PodWrite, SplitMemory, SplitView, WriteFailure};

pub const COST: &str = "controller.kubernetes.io/pod-deletion-cost";

pub struct Cluster {
    pub now: Timestamp,
    pub pods: Vec<Value>,
    /// Merged into each new pod.
    pub template: Value,
    /// The nodes that take no pod.
    pub full: BTreeSet<String>,
    pub memory: SplitMemory,
    pub catalog: Catalog,
    /// The names of the subsets.
    names: Vec<String>,
    nodes: Vec<Arc<Node>>,
    versions: usize,
}

pub fn spot_with_a_floor() -> Value {
    json!({"subsets": [{"name": "on-demand", "weight": 30, "min": 2}, {"name": "spot", "weight": 70, "max": 50}]})
}

pub fn merged(mut object: Value, fields: Value) -> Value {
    json_patch::merge(&mut object, &fields);
    object
}

pub fn subset_of(pod: &Value) -> &str {
    pod["metadata"]["labels"]["kube-valet.io/subset"].as_str().unwrap_or_default()
}

pub fn is_gated(pod: &Value) -> bool {
    !pod["spec"]["schedulingGates"].is_null()
}

pub fn records(pods: &[Value]) -> Vec<Pod> {
    pods.iter().map(|pod| Pod::deserialize(pod).unwrap()).collect()
}

impl Cluster {
    /// The subsets need no `nodeSelector`.
    pub fn new(split: Value) -> Self {
        let owner =
            json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "web", "controller": true});
        let mut cluster = Self {
            now: "2026-01-05T12:00:00Z".parse().unwrap(),
            pods: Vec::new(),
            template: json!({"metadata": {"namespace": "shop", "ownerReferences": [owner]}, "spec": {}}),
            full: BTreeSet::new(),
            memory: SplitMemory::default(),
            catalog: Catalog::default(),
            names: Vec::new(),
            nodes: Vec::new(),
            versions: 0,
        };
        cluster.set_split(split);
        cluster
    }

    pub fn set_split(&mut self, mut split: Value) {
        let subsets = split["subsets"].as_array_mut().unwrap();
        subsets.iter_mut().for_each(|subset| subset["nodeSelector"] = json!({"kind": subset["name"]}));
        self.names = subsets.iter().map(|subset| subset["name"].as_str().unwrap().to_owned()).collect();
        let node = |name| Node::deserialize(json!({"metadata": {"name": name, "labels": {"kind": name}}, "spec": {}}));
        self.nodes =
            BTreeSet::from_iter(&self.names).into_iter().map(|name| node(name).unwrap()).map(Arc::new).collect();
        self.catalog.apply(&Source::Rule(RuleId::new(None, "split")), &json!({"scheduling": {"split": split}}));
        assert!(self.catalog.has_splits(), "{split} is invalid");
    }

    pub fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    fn next_version(&mut self) -> String {
        self.versions += 1;
        format!("{:06}", self.versions)
    }

    pub fn create(&mut self, fields: Value) {
        let (name, created) = (self.next_version(), format!("{:.0}", self.now));
        let metadata = json!({"name": name, "uid": name, "resourceVersion": name, "creationTimestamp": created});
        let mut pod = merged(merged(self.template.clone(), fields), json!({"metadata": metadata}));
        let request = Request { namespace: "shop", namespace_labels: &Labels::new(), username: "" };
        let admitted = admission::admit(&self.catalog, &serde_json::from_str(&pod.to_string()).unwrap(), &request);
        let patch: json_patch::Patch = serde_json::from_str(&admitted.unwrap().patch.unwrap()).unwrap();
        json_patch::patch(&mut pod, &patch).unwrap();
        self.pods.push(pod);
    }

    /// As a ReplicaSet does: first go the pods that have no node, and then those of the lowest cost.
    pub fn scale(&mut self, replicas: usize) {
        (self.pods.len()..replicas).for_each(|_| self.create(json!({})));
        let cost =
            |pod: &Value| pod["metadata"]["annotations"][COST].as_str().map_or(0, |it| it.parse::<i64>().unwrap());
        self.pods.sort_by_key(|pod| (pod["spec"]["nodeName"].is_null(), -cost(pod)));
        self.pods.truncate(replicas);
    }

    fn with_pods(&self, pods: &[Pod]) -> ClusterState {
        let mut cluster =
            ClusterState { catalog: self.catalog.clone(), nodes: self.nodes.clone(), ..ClusterState::default() };
        pods.iter().for_each(|pod| _ = cluster.pods.insert(pod.clone()));
        cluster
    }

    /// Plans from what the leader has `seen`. Returns the writes, and the names of the pods to evict.
    pub fn plan(&mut self, seen: &[Pod], depth: Depth, max_writes: usize) -> (Vec<PodWrite>, Vec<String>) {
        let cluster = &self.with_pods(seen);
        let plan = split::plan(SplitView { cluster, now: self.now }, "shop", (depth, max_writes), &mut self.memory);
        (plan.writes, plan.fallbacks.iter().map(|(pod, _)| pod.name.to_string()).collect())
    }

    /// When time alone would change what eviction policies do.
    pub fn policies_look_again_at(&self) -> Option<Timestamp> {
        let view = EvictionView {
            drains: None,
            cluster: &self.with_pods(&records(&self.pods)),
            splits: Some(&self.memory),
            now: self.now,
        };
        moves::plan(view, &[], &|_| true, &Ok(Default::default()), &mut Default::default()).again_at
    }

    pub fn write(&mut self, write: &PodWrite) -> Result<(), WriteFailure> {
        let (version, mut patch) = (self.next_version(), write.patch.clone());
        let pod =
            self.pods.iter_mut().find(|pod| pod["metadata"]["name"] == write.name).ok_or(WriteFailure::Outdated)?;
        let expected = std::mem::replace(&mut patch["metadata"]["resourceVersion"], version.into());
        if !expected.is_null() && expected != pod["metadata"]["resourceVersion"] {
            return Err(WriteFailure::Outdated);
        }
        if write.lifts_gate() {
            patch["spec"]["schedulingGates"] = Value::Null;
        }
        json_patch::merge(pod, &patch);
        Ok(())
    }

    /// Binds each pod that has no gate and fits a node that is not full, and marks the others unschedulable.
    pub fn schedule(&mut self) {
        for pod in self.pods.iter_mut().filter(|pod| !is_gated(pod) && pod["spec"]["nodeName"].is_null()) {
            let spec = Pod::deserialize(&*pod).unwrap().class.spec.clone();
            let node = self.nodes.iter().find(|node| !self.full.contains(&node.name) && Fit::new(&spec).fits(node));
            pod["spec"]["nodeName"] = json!(node.map(|node| &node.name));
            pod["status"]["conditions"] = match node {
                Some(_) => {
                    json!([{"type": "PodScheduled", "status": "True", "lastTransitionTime": format!("{:.0}", self.now)}])
                }
                None => json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]),
            };
        }
    }

    /// Lets the leader, the scheduler and the ReplicaSet finish their work. Returns the numbers of writes and evictions.
    pub fn settle(&mut self) -> (usize, usize) {
        let (replicas, mut done) = (self.pods.len(), (0, 0));
        for _ in 0..10 {
            self.schedule();
            let (writes, evicted) = self.plan(&records(&self.pods), Depth::Everything, usize::MAX);
            if writes.is_empty() && evicted.is_empty() {
                return done;
            }
            done = (done.0 + writes.len(), done.1 + evicted.len());
            writes.iter().for_each(|write| self.write(write).unwrap());
            self.pods.retain(|pod| !evicted.iter().any(|name| pod["metadata"]["name"] == **name));
            self.scale(replicas);
        }
        panic!("the plans do not end");
    }

    /// Returns [`Self::counts`].
    pub fn settle_at(&mut self, replicas: usize) -> Vec<usize> {
        self.scale(replicas);
        self.settle();
        self.counts()
    }

    /// The pods of each subset, by their label.
    pub fn counts(&self) -> Vec<usize> {
        self.names.iter().map(|name| self.pods.iter().filter(|pod| subset_of(pod) == name).count()).collect()
    }
}
