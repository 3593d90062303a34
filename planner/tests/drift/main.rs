//! Verdicts on pods that exist, with no cluster. Each pod goes through the planner's own admission first.

mod attribution;
mod classes;
mod properties;
mod verdicts;

use serde::Deserialize;
use serde_json::{Value, json};
use valet_planner::admission;
use valet_planner::catalog::{DAEMON_SET_CONTROLLER, Request, RuleId, Source};
use valet_planner::cluster::{ClusterState, Kind, Namespace, Pod};
use valet_planner::drift::{Detector, Drift};
use valet_planner::k8s::REQUIRED;

const KEY: &str = "nag.assignments.kube-valet.io/g";
const UNDO: &str = "kube-valet.io/undo";

#[derive(Clone, Default)]
struct World {
    state: ClusterState,
}

impl World {
    /// A cluster rule that has been there since before any pod.
    fn rule(mut self, name: &str, spec: Value) -> Self {
        let stored = json!({"metadata": {"name": name, "creationTimestamp": "2020-01-01T00:00:00Z"}, "spec": spec});
        self.state.catalog.insert_rule(serde_json::from_value(stored).unwrap());
        self
    }

    fn injecting(self, scheduling: Value) -> Self {
        self.rule("r", json!({"scheduling": scheduling}))
    }

    /// Edits the rule of [`Self::injecting`] after every pod's creation.
    fn now_injecting(mut self, scheduling: Value) -> Self {
        self.state.catalog.apply(&rule(), &json!({"scheduling": scheduling}));
        self
    }

    fn without_rule(mut self) -> Self {
        self.state.catalog.remove(&rule());
        self
    }

    fn group(mut self, spec: Value) -> Self {
        self.state.catalog.apply(&Source::Group("g".into()), &spec);
        self
    }

    fn namespace_label(mut self, key: &str, value: &str) -> Self {
        self.state.namespaces.add(Namespace { name: "shop".into(), labels: [(key.into(), value.into())].into() });
        self
    }

    fn node(mut self, name: &str, labels: Value, taints: Value) -> Self {
        let node = json!({"metadata": {"name": name, "labels": labels}, "spec": {"taints": taints}, "status": {"allocatable": {"pods": "110"}}});
        self.state.add(Kind::Node, &node.to_string()).unwrap();
        self
    }

    /// The node `n`, in the tainted pool `g/a`.
    fn pool_node(self) -> Self {
        self.node("n", json!({KEY: "a"}), json!([{"key": KEY, "value": "a", "effect": "NoSchedule"}]))
    }

    /// The owner of [`owned`] pods.
    fn template(mut self, spec: Value) -> Self {
        let metadata = json!({"namespace": "shop", "name": "w", "uid": "1"});
        self.state
            .add(Kind::ReplicaSet, &json!({"metadata": metadata, "spec": {"template": {"spec": spec}}}).to_string())
            .unwrap();
        self
    }

    /// One call of the webhook.
    fn try_admit(&self, mut pod: Value) -> Option<Value> {
        let labels = self.state.namespaces.labels_of("shop");
        let request = Request { namespace: "shop", namespace_labels: &labels, username: DAEMON_SET_CONTROLLER };
        let admission =
            admission::admit(&self.state.catalog, &serde_json::from_str(&pod.to_string()).unwrap(), &request);
        if let Some(patch) = admission.ok()?.patch {
            json_patch::patch(&mut pod, &serde_json::from_str::<json_patch::Patch>(&patch).unwrap()).unwrap();
        }
        Some(pod)
    }

    fn admit(&self, pod: Value) -> Value {
        self.try_admit(pod).unwrap()
    }

    fn check(&self, pod: &Value) -> Option<Drift> {
        Detector::new(&self.state).check(&record(pod))
    }

    /// The verdict in words; empty if there is none.
    fn reasons(&self, pod: &Value) -> String {
        self.check(pod).map(|drift| drift.reasons().join("; ")).unwrap_or_default()
    }
}

fn world() -> World {
    World::default()
}

fn rule() -> Source {
    Source::Rule(RuleId::new(None, "r"))
}

fn record(pod: &Value) -> Pod {
    Pod::deserialize(pod).unwrap()
}

fn pod(spec: Value) -> Value {
    json!({"metadata": {"name": "p", "namespace": "shop", "creationTimestamp": "2021-01-01T00:00:00Z"}, "spec": spec})
}

fn owned(kind: &str, mut pod: Value) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": "w", "uid": "1", "controller": true});
    pod["metadata"]["ownerReferences"] = json!([owner]);
    pod
}

fn on(node: &str, mut pod: Value) -> Value {
    pod["spec"]["nodeName"] = node.into();
    pod
}

/// As the first release would have admitted it.
fn without_undo(mut pod: Value) -> Value {
    pod["metadata"]["annotations"].as_object_mut().unwrap().remove(UNDO).unwrap();
    pod
}

fn with_terms(terms: Value) -> Value {
    json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}})
}

fn requiring(key: &str, value: &str) -> Value {
    with_terms(json!([{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]))
}

/// A pod as the DaemonSet controller makes it.
fn daemon(node: &str) -> Value {
    let pin = json!({"key": "metadata.name", "operator": "In", "values": [node]});
    owned("DaemonSet", pod(with_terms(json!([{"matchFields": [pin]}]))))
}

fn disk(kind: &str) -> Value {
    json!({"nodeSelector": {"disk": kind}})
}
