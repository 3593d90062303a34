//! Rules, end to end: the real API server calls the webhook, and the real scheduler places the pods.

mod admission;
mod autoscalers;
mod budget;
mod classes;
mod devices;
mod enforcement;
mod failing_closed;
mod generated;
mod held;
mod missing_pools;
mod outside_data;
mod priority;
mod recipes;
mod special;
mod untidy;
mod validation;

use serde_json::{Value, json};
use valet_tests::{Cluster, LockedCluster, NodeBuilder, Options, SharedCluster, node, repository, text};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const WORKER: &str = "node-role.kubernetes.io/worker";

/// The shared cluster, with no node, pod, rule or group, for one test at a time.
fn cluster() -> LockedCluster {
    static CLUSTER: SharedCluster = SharedCluster::new(|| {
        let profiles = json!([{"schedulerName": "default-scheduler"}, {"schedulerName": "yunikorn"}]);
        let options = Options::new().scheduler_config(json!({"profiles": profiles})).controller_manager();
        options.values(json!({"rbac": {"aggregateToUserRoles": true}})).start()
    });
    CLUSTER.lock()
}

trait ClusterExt {
    /// Applies a file of `examples/`, and waits until it is in force.
    fn apply_example(&self, name: &str);
    /// Waits until every group is satisfied and the webhook knows all rules.
    fn settle(&self);
    /// Creates the pod, and gives the scheduler's verdict.
    fn place(&self, pod: impl Into<Value>) -> Option<String>;
    /// The nodes of the `count` pods that a workload makes.
    fn nodes_of(&self, workload: &str, count: usize) -> Vec<String>;
    /// The pool that a node has in a group.
    fn pool_of(&self, node: &str, group: &str) -> String;
}

impl ClusterExt for Cluster {
    fn apply_example(&self, name: &str) {
        let path = repository().join("examples").join(name);
        let objects = valet_tests::yaml_documents(&std::fs::read_to_string(&path).unwrap());
        self.apply_classes(objects.into_iter().filter(|object| text(&object["kind"]).ends_with("Class")));
        self.kubectl(&["apply", "-f", path.to_str().unwrap()]).success();
        self.settle();
    }

    fn settle(&self) {
        self.eventually("every group is ready", || {
            let groups = self.list("NodeAssignmentGroup");
            groups.into_iter().find(|group| ready_reason(group) != "Satisfied").map_or(Ok(()), Err)
        });
        self.sync_webhook();
    }

    fn place(&self, pod: impl Into<Value>) -> Option<String> {
        verdict(self, &id(&self.create(pod)))
    }

    fn nodes_of(&self, workload: &str, count: usize) -> Vec<String> {
        self.eventually(&format!("{count} pods of {workload} are bound"), || {
            let pods = self.list_labelled("Pod", &format!("workload-name={workload}"));
            let mut nodes: Vec<_> = pods.iter().filter_map(node_of).collect();
            nodes.sort();
            if nodes.len() == count { Ok(nodes) } else { Err(nodes) }
        })
    }

    fn pool_of(&self, node: &str, group: &str) -> String {
        text(&self.get("Node", node)["metadata"]["labels"][format!("nag.assignments.kube-valet.io/{group}")]).to_owned()
    }
}

/// The pod's node, or `None` once the scheduler has found none.
fn verdict(cluster: &Cluster, pod: &str) -> Option<String> {
    cluster.eventually(&format!("the scheduler has decided on {pod}"), || decision(&cluster.get("Pod", pod)))
}

fn decision(pod: &Value) -> Option<Option<String>> {
    let is_unschedulable = condition(pod, "PodScheduled")["reason"] == "Unschedulable";
    node_of(pod).map(Some).or(is_unschedulable.then_some(None))
}

fn node_of(pod: &Value) -> Option<String> {
    pod["spec"]["nodeName"].as_str().map(str::to_owned)
}

fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// Empty until the status describes the current spec.
fn ready_reason(object: &Value) -> &str {
    let is_current = object["status"]["observedGeneration"] == object["metadata"]["generation"];
    if is_current { text(&condition(object, "Ready")["reason"]) } else { "" }
}

fn id(object: &Value) -> String {
    let name = text(&object["metadata"]["name"]);
    object["metadata"]["namespace"].as_str().map_or(name.to_owned(), |namespace| format!("{namespace}/{name}"))
}

fn annotation<'a>(pod: &'a Value, name: &str) -> &'a str {
    text(&pod["metadata"]["annotations"][format!("kube-valet.io/{name}")])
}

fn worker(name: &str) -> NodeBuilder {
    node(name).label(WORKER, "")
}

/// `{"affinity": ...}` with these required terms.
fn requiring(terms: Value) -> Value {
    json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}})
}

fn label_in(key: &str, value: &str) -> Value {
    json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]})
}
