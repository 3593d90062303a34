//! Running pods follow the rules, on a real control plane with a stand-in for the kubelets.

mod adoption;
mod advice;
mod command;
mod conditions;
mod drains;
mod failures;
mod fleet;
mod interruptions;
mod losses;
mod outages;
mod packing;
mod pending_pods;
mod refusals;
mod replacements;
mod site;
mod skipped;
mod spread;
mod steering;

use std::collections::BTreeMap;

use serde_json::{Value, json};
use valet_tests::{Cluster, is_ready, text, with, with_claims};

const POLICY: &str = "PodEvictionPolicy";
const ZONE: &str = "topology.kubernetes.io/zone";

/// A budget for the pods of one workload.
fn budget(namespace: &str, workload: &str, min_available: u32) -> Value {
    json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"namespace": namespace, "name": workload},
        "spec": {"minAvailable": min_available, "selector": {"matchLabels": {"workload-name": workload}}},
    })
}

/// One that never allows a disruption while the workload has only the pods that it wants.
fn strict_budget(namespace: &str, workload: &str) -> Value {
    let mut budget = budget(namespace, workload, 0);
    budget["spec"]["minAvailable"].take();
    with(budget, json!({"spec": {"maxUnavailable": 0}}))
}

/// An admission policy that denies, in one namespace, the creations for which the expression is false.
fn deny_unless(site: &site::Site, resource: &str, expression: &str) {
    deny_in(site, site.name, resource, expression);
}

fn deny_in(cluster: &Cluster, namespace: &str, resource: &str, expression: &str) {
    let rule = json!({"apiGroups": [""], "apiVersions": ["*"], "resources": [resource], "operations": ["CREATE"]});
    let own = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
    let constraints = json!({"resourceRules": [rule], "namespaceSelector": own});
    let denial = json!({"expression": expression, "message": "not during the sale"});
    for (kind, spec) in [
        ("ValidatingAdmissionPolicy", json!({"matchConstraints": constraints, "validations": [denial]})),
        ("ValidatingAdmissionPolicyBinding", json!({"policyName": namespace, "validationActions": ["Deny"]})),
    ] {
        cluster.create(json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": namespace}, "spec": spec}));
    }
    cluster.eventually("the admission policy is in force", || {
        let answer = match resource {
            "pods" => cluster
                .try_create(valet_tests::pod("probe").namespace(namespace).spec(json!({"schedulerName": "none"}))),
            _ => {
                let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "none"}});
                cluster.request("POST", &format!("/api/v1/namespaces/{namespace}/pods/none/eviction"), &eviction)
            }
        };
        let _ = cluster.try_delete("Pod", &format!("{namespace}/probe"));
        answer.is_err_and(|failure| failure.message.contains("sale"))
    });
}

/// Whether the pod runs outside its ReplicaSet.
fn is_replaced(pod: &Value) -> bool {
    pod["metadata"]["labels"]["kube-valet.io/replaced"].is_string() && pod["metadata"]["deletionTimestamp"].is_null()
}

fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn apart(workload: &str, key: &str) -> Value {
    let term = json!({"topologyKey": key, "labelSelector": {"matchLabels": {"workload-name": workload}}});
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

/// Pods under a controller that valet does not know. The owner is a ConfigMap, so that they are not collected.
fn operators_pods(cluster: &Cluster, pod: valet_tests::PodBuilder, replicas: usize) -> Vec<Value> {
    let pod = pod.json();
    let metadata = &pod["metadata"];
    let (name, namespace) = (text(&metadata["name"]), &metadata["namespace"]);
    let owner = cluster
        .create(json!({"kind": "ConfigMap", "apiVersion": "v1", "metadata": {"name": name, "namespace": namespace}}));
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": owner["metadata"]["uid"], "controller": true});
    let metadata =
        |i| json!({"name": format!("{name}-{i}"), "labels": {"workload-name": name}, "ownerReferences": [owner]});
    (0..replicas).map(|i| with(pod.clone(), json!({"metadata": metadata(i)}))).collect()
}

/// Creates each of the pods again when it has gone, as an operator would.
fn operate(cluster: &Cluster, pods: Vec<Value>) -> valet_tests::Background {
    use valet_client::{Event, Key, Resource};
    cluster.create_all(pods.clone());
    let client = cluster.valet_client();
    cluster.watch(Resource::PODS, move |event| {
        let Event::Deleted(gone) = event else { return };
        let key =
            |pod: &&Value| Key::new(pod["metadata"]["namespace"].as_str(), text(&pod["metadata"]["name"])) == gone;
        if let Some((pod, client)) = pods.iter().find(key).map(|pod| (pod.clone(), client.clone())) {
            tokio::spawn(async move { client.create::<Value>(Resource::PODS, gone.namespace(), &pod).await.unwrap() });
        }
    })
}

fn wait_ready(cluster: &Cluster, namespace: &str, count: usize) {
    cluster.eventually(&format!("{namespace} has {count} pods, all Ready"), || {
        let pods = cluster.list_in("Pod", namespace);
        let states = Vec::from_iter(pods.iter().map(|pod| (text(&pod["metadata"]["name"]), is_ready(pod))));
        (states.len() == count && states.iter().all(|(_, is_ready)| *is_ready))
            .then_some(())
            .ok_or(format!("{states:?}"))
    });
}

/// By reason.
fn blocked(status: &Value) -> BTreeMap<String, u64> {
    let entries = status["blocked"].as_array().into_iter().flatten();
    entries.map(|it| (text(&it["reason"]).to_owned(), it["count"].as_u64().unwrap())).collect()
}

/// Waits for the status of the policy's present spec to have this reason and these blocked pods.
#[track_caller]
fn wait_status(cluster: &Cluster, name: &str, reason: &str, expected: &[(&str, u64)]) -> Value {
    let expected = BTreeMap::from_iter(expected.iter().map(|&(reason, count)| (reason.to_owned(), count)));
    cluster.eventually(&format!("{name} is {reason}, with {expected:?}"), || {
        let mut policy = cluster.get(POLICY, name);
        let status = policy["status"].take();
        let is_current = status["observedGeneration"] == policy["metadata"]["generation"];
        let is_it = is_current && status["conditions"][0]["reason"] == reason && blocked(&status) == expected;
        if is_it { Ok(status) } else { Err(status.to_string()) }
    })
}

/// A recipe, whose policy waits for nothing and has these further fields. Returns the policy.
fn apply_recipe(cluster: &Cluster, file: &str, spec: Value) -> Value {
    let recipe = std::fs::read_to_string(valet_tests::repository().join("examples").join(file)).unwrap();
    let spec = with(json!({"afterSeconds": 0, "maxPerMinute": 600}), spec);
    let apply = |object: Value| {
        cluster.apply(if object["kind"] == POLICY { with(object, json!({"spec": spec})) } else { object })
    };
    let applied = Vec::from_iter(valet_tests::yaml_documents(&recipe).into_iter().map(apply));
    cluster.sync_webhook();
    applied.last().unwrap().clone()
}

/// Waits until the policy, which audits, says that so many moves would gain so much for its one reason.
#[track_caller]
fn wait_foretold(cluster: &Cluster, name: &str) -> (u64, u64) {
    cluster.eventually("the audit foretells moves", || {
        let reason = wait_status(cluster, name, "Audit", &[])["reasons"][0].clone();
        reason["count"].as_u64().zip(reason["gain"].as_u64())
    })
}

#[track_caller]
fn wait_moved(cluster: &Cluster, name: &str, moves: u64) {
    cluster.eventually(&format!("{moves} pods have been moved, and no other is to be"), || {
        let status = cluster.get(POLICY, name)["status"].take();
        let is_done = status["moved"] == moves && status["reasons"].is_null() && status["moving"] == 0;
        is_done.then_some(()).ok_or(status.to_string())
    });
}

/// Creates the workloads while no node takes a pod, and then binds each one's pods to its nodes.
fn run_on(cluster: &Cluster, placed: &[(Value, Vec<String>)]) {
    let cordon = |is_cordoned: bool| {
        for node in cluster.list("Node") {
            cluster.patch("Node", name_of(&node), json!({"spec": {"unschedulable": is_cordoned}}));
        }
    };
    cordon(true);
    cluster.create_all(placed.iter().map(|(workload, _)| workload.clone()));
    for (workload, nodes) in placed {
        let pods = cluster.eventually("the pods exist", || {
            Some(cluster.list_labelled("Pod", &format!("workload-name={}", name_of(workload))))
                .filter(|pods| pods.len() == nodes.len())
        });
        pods.iter().zip(nodes).for_each(|(pod, node)| cluster.bind(pod, node));
    }
    cordon(false);
    wait_ready(cluster, "default", placed.iter().map(|(_, nodes)| nodes.len()).sum());
    cluster.eventually("the workloads have counted their pods", || {
        let is_whole = |it: &Value| it["status"]["availableReplicas"] == it["spec"]["replicas"];
        ["Deployment", "StatefulSet"].iter().all(|kind| cluster.list_in(kind, "default").iter().all(is_whole))
    });
}
