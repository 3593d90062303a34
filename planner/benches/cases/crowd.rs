//! A cluster with 30 pods on each node, and with something of all that makes planning slow.

use std::sync::Arc;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use valet_planner::Labels;
use valet_planner::catalog::{Catalog, RuleId, Source};
use valet_planner::drift::ClusterView;
use valet_planner::eviction::EvictionView;
use valet_planner::k8s::{Claims, ClusterUsage, Namespaces, Node, Owner, Owners, Pod, Volumes};
use valet_planner::pools::settle;

use super::objects::{self, ZONE};

pub const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
pub const POOL: &str = "nag.assignments.kube-valet.io/work";
const REPLICAS: usize = 150;
const WORKLOADS_PER_NAMESPACE: usize = 10;

#[derive(Default)]
pub struct Crowd {
    pub catalog: Catalog,
    pub namespaces: Namespaces,
    pub nodes: Vec<Arc<Node>>,
    /// In the order of their namespaces.
    pub pods: Vec<Pod>,
    pub usage: ClusterUsage,
    pub volumes: Volumes,
    claims: Claims,
    owners: Owners,
}

fn read<T: DeserializeOwned>(object: &Value) -> T {
    serde_json::from_str(&object.to_string()).expect("a readable object")
}

fn node_name(i: usize) -> String {
    format!("node-{i:05}")
}

fn unschedulable() -> Value {
    json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]})
}

impl Crowd {
    /// The nodes alone, settled in their pools.
    pub fn of_nodes(count: usize) -> Self {
        let mut crowd = Self::default();
        crowd.catalog.apply(&Source::Group("work".into()), &objects::pools(10, count));
        crowd.nodes = (0..count).map(|i| read(&objects::node(&node_name(i), i))).collect();
        crowd.settle();
        crowd
    }

    /// Each workload has a rule. Of ten, one is Pending, two must leave a zone, and one has a split.
    pub fn new(nodes: usize) -> Self {
        let (mut crowd, no_labels) = (Self::of_nodes(nodes), Labels::new());
        let workloads = nodes * 30 / REPLICAS;
        let names = Vec::from_iter((0..workloads.div_ceil(WORKLOADS_PER_NAMESPACE)).map(|i| format!("team-{i:04}")));
        crowd.namespaces = names.iter().map(|name| (&**name, &no_labels)).collect();
        for workload in 0..workloads {
            let mut rule = objects::rule(workload);
            match workload % 10 {
                1 | 2 => rule["scheduling"] = objects::evacuation(),
                3 => rule["scheduling"] = objects::split(),
                _ => {}
            }
            crowd.catalog.apply(&Source::Rule(RuleId::new(None, &objects::team(workload).0)), &rule);
            crowd.add_workload(workload, &names[workload / WORKLOADS_PER_NAMESPACE]);
        }
        crowd.settle();
        crowd
    }

    fn settle(&mut self) {
        self.nodes = settle(&self.catalog, &self.namespaces, &self.nodes, &self.usage, None, NOW).nodes;
    }

    fn add_workload(&mut self, workload: usize, namespace: &str) {
        let (name, has_volumes) = (format!("app-{workload}"), [2, 12, 13].contains(&(workload % 20)));
        let kind = if has_volumes { "StatefulSet" } else { "ReplicaSet" };
        let labels = json!({"team": objects::team(workload).0});
        let requests =
            json!({"cpu": format!("{}m", 50 + workload * 37 % 500), "memory": format!("{}Mi", 64 + workload)});
        let mut spec = json!({"containers": [{"resources": {"requests": requests}}]});
        match workload % 40 {
            0 => spec["nodeSelector"] = json!({"disk": name}),
            10 => spec["containers"][0]["resources"]["requests"]["cpu"] = "30".into(),
            20 => spec["containers"][0]["resources"]["requests"]["cpu"] = "64".into(),
            30 => spec["nodeSelector"] = json!({POOL: "burst"}),
            1 | 21 => {
                spec["topologySpreadConstraints"] = json!([{
                    "maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule",
                    "labelSelector": {"matchLabels": labels},
                }]);
            }
            _ => {}
        }
        let metadata = json!({"name": name, "namespace": namespace, "uid": name});
        let status = json!({"replicas": REPLICAS, "availableReplicas": REPLICAS});
        self.owners
            .add(read::<Owner>(&json!({"metadata": metadata, "spec": {"replicas": REPLICAS}, "status": status})));
        let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": true});
        for replica in 0..REPLICAS {
            let (name, node) = (format!("{name}-{replica}"), (workload * REPLICAS + replica) % self.nodes.len());
            let metadata = json!({"name": name, "namespace": namespace, "uid": name, "labels": labels, "ownerReferences": [owner]});
            let mut pod = json!({"metadata": metadata, "spec": spec, "status": unschedulable()});
            if !workload.is_multiple_of(10) {
                pod["spec"]["nodeName"] = node_name(node).into();
                pod["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}]});
            }
            if has_volumes {
                pod["spec"]["volumes"] = json!([{"persistentVolumeClaim": {"claimName": name}}]);
                let key = if workload % 20 == 2 { ZONE } else { "kubernetes.io/hostname" };
                self.claims.add(read(&json!({"metadata": {"namespace": namespace, "name": name}})));
                self.volumes.add(&read(&objects::volume(namespace, &name, key, &self.nodes[node].labels[key])));
            }
            self.add(&pod);
        }
    }

    /// As many unschedulable pods as there are nodes, no two with the same requests. Half fit no node.
    pub fn with_distinct_pods(mut self, node_selector: &Value) -> Self {
        for i in 0..self.nodes.len() {
            let requests = json!({"cpu": format!("{}m", 4000 + i % 2 * 60_000 + i), "memory": "1Gi"});
            let spec = json!({"containers": [{"resources": {"requests": requests}}], "nodeSelector": node_selector});
            self.add(&json!({"metadata": {"name": format!("waiting-{i}")}, "spec": spec, "status": unschedulable()}));
        }
        self
    }

    fn add(&mut self, pod: &Value) {
        let (usage, kept) = self.usage.share_whole(read(pod));
        self.usage.add(&usage);
        self.usage.replace_whole(None, Some(&kept));
        self.pods.push(kept.pod);
    }

    pub fn with_view(&self, look: impl FnOnce(EvictionView)) {
        let Self { catalog, namespaces, nodes, pods, usage, volumes, claims, owners } = self;
        let (cluster, pods) = (ClusterView { catalog, namespaces, nodes, owners }, &Vec::from_iter(pods));
        look(EvictionView {
            cluster,
            pods,
            usage,
            volumes,
            claims: Some(claims),
            budgets: Some(&[]),
            splits: None,
            now: NOW,
        });
    }
}
