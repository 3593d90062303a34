//! A cluster with 30 pods on each node, and with something of all that makes planning slow.

use jiff::Timestamp;
use serde_json::{Value, json};
use valet_planner::catalog::{RuleId, Source};
use valet_planner::cluster::{ClusterState, Kind};
use valet_planner::pools::settle;

use super::objects::{self, ZONE};

pub const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
pub const POOL: &str = "nag.assignments.kube-valet.io/work";
const REPLICAS: usize = 150;
const WORKLOADS_PER_NAMESPACE: usize = 10;

#[derive(Default)]
pub struct Crowd(pub ClusterState);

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
        crowd.0.catalog.apply(&Source::Group("work".into()), &objects::pools(10, count));
        (0..count).for_each(|i| crowd.add(Kind::Node, &objects::node(&node_name(i), i)));
        crowd.settle();
        crowd
    }

    /// Each workload has a rule. Of ten, one is Pending, two must leave a zone, and one has a split.
    pub fn new(nodes: usize) -> Self {
        let mut crowd = Self::of_nodes(nodes);
        let workloads = nodes * 30 / REPLICAS;
        let names = Vec::from_iter((0..workloads.div_ceil(WORKLOADS_PER_NAMESPACE)).map(|i| format!("team-{i:04}")));
        names.iter().for_each(|name| crowd.add(Kind::Namespace, &json!({"metadata": {"name": name}})));
        for workload in 0..workloads {
            let mut rule = objects::rule(workload);
            match workload % 10 {
                1 | 2 => rule["scheduling"] = objects::evacuation(),
                3 => rule["scheduling"] = objects::split(),
                _ => {}
            }
            crowd.0.catalog.apply(&Source::Rule(RuleId::new(None, &objects::team(workload).0)), &rule);
            crowd.add_workload(workload, &names[workload / WORKLOADS_PER_NAMESPACE]);
        }
        crowd.settle();
        crowd
    }

    fn settle(&mut self) {
        self.0.nodes = settle(&self.0, NOW).nodes;
    }

    fn add_workload(&mut self, workload: usize, namespace: &str) {
        let (name, has_volumes) = (format!("app-{workload}"), [2, 12, 13].contains(&(workload % 20)));
        let kind = if has_volumes { Kind::StatefulSet } else { Kind::ReplicaSet };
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
        let template = json!({"metadata": {"labels": labels}, "spec": spec});
        self.add(
            kind,
            &json!({"metadata": metadata, "spec": {"replicas": REPLICAS, "template": template}, "status": status}),
        );
        let owner =
            json!({"apiVersion": "apps/v1", "kind": kind.name(), "name": name, "uid": name, "controller": true});
        for replica in 0..REPLICAS {
            let (name, node) = (format!("{name}-{replica}"), (workload * REPLICAS + replica) % self.0.nodes.len());
            let metadata = json!({"name": name, "namespace": namespace, "uid": name, "labels": labels, "ownerReferences": [owner]});
            let mut pod = json!({"metadata": metadata, "spec": spec, "status": unschedulable()});
            if !workload.is_multiple_of(10) {
                pod["spec"]["nodeName"] = node_name(node).into();
                pod["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}]});
            }
            if has_volumes {
                pod["spec"]["volumes"] = json!([{"persistentVolumeClaim": {"claimName": name}}]);
                let key = if workload % 20 == 2 { ZONE } else { "kubernetes.io/hostname" };
                let bound = json!({"namespace": namespace, "name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
                self.add(Kind::PersistentVolumeClaim, &json!({"metadata": bound, "spec": {"volumeName": name}}));
                self.add(
                    Kind::PersistentVolume,
                    &objects::volume(namespace, &name, key, &self.0.nodes[node].labels[key]),
                );
            }
            self.add(Kind::Pod, &pod);
        }
    }

    /// As many unschedulable pods as there are nodes, no two with the same requests. Half fit no node.
    pub fn with_distinct_pods(mut self, node_selector: &Value) -> Self {
        for i in 0..self.0.nodes.len() {
            let requests = json!({"cpu": format!("{}m", 4000 + i % 2 * 60_000 + i), "memory": "1Gi"});
            let spec = json!({"containers": [{"resources": {"requests": requests}}], "nodeSelector": node_selector});
            let name = format!("waiting-{i}");
            self.add(
                Kind::Pod,
                &json!({"metadata": {"name": name, "uid": name}, "spec": spec, "status": unschedulable()}),
            );
        }
        self
    }

    fn add(&mut self, kind: Kind, object: &Value) {
        self.0.add(kind, &object.to_string()).expect("a readable object");
    }
}
