//! The planner against the real API server and scheduler, on seeded pods and rules.

use std::collections::BTreeSet;

use serde::Deserialize;
use valet_planner::arbitrary::{self, GROUP, Generator, NAMESPACE_LABEL, NODES};
use valet_planner::cluster::Node;
use valet_planner::k8s::SchedulingSpec;
use valet_planner::scheduler::Fit;
use valet_planner::validation::{self, RuleKind};
use valet_tests::{cluster_rule, group, merge, namespace, rule};

use super::*;

const NAMESPACE: &str = "generated";

/// Stores each rule so that it selects the pods of one case. A case has `per_case` rules in a row.
fn store(cluster: &Cluster, specs: Vec<Value>, per_case: usize) {
    cluster.apply(namespace(NAMESPACE, &[(NAMESPACE_LABEL, "a")]));
    cluster.apply_classes(arbitrary::classes());
    cluster.create_all(specs.into_iter().enumerate().map(|(i, mut spec)| {
        spec["targetLabels"] = json!({"case": (i / per_case).to_string()});
        spec.as_object_mut().unwrap().retain(|field, _| !["targetServiceAccounts", "targetImages"].contains(&&**field));
        (spec["action"], spec["onConflict"]) = ("Apply".into(), "Warn".into());
        let name = format!("r{i}");
        if spec["enforced"] == true || i % 2 == 0 { cluster_rule(&name, spec) } else { rule(NAMESPACE, &name, spec) }
    }));
    cluster.sync_webhook();
}

fn pod_of_case(random: &mut Generator, case: usize) -> Value {
    let mut pod = random.pod(&format!("p{case}"));
    merge(&mut pod, json!({"metadata": {"namespace": NAMESPACE, "labels": {"case": case.to_string(), "team": "x"}}}));
    pod
}

#[test]
fn every_rule_that_the_validator_accepts_is_stored_and_gives_a_pod_that_the_api_server_accepts() {
    let cluster = cluster();
    let mut random = Generator::new(1);
    let doubtful = (0..2000).map(|_| random.doubtful_rule(RuleKind::Cluster));
    let (mut accepted, refused): (Vec<_>, Vec<_>) =
        doubtful.partition(|spec| validation::rule(RuleKind::Cluster, spec).spec.is_some());
    assert!(accepted.len() >= 500 && refused.len() >= 500, "{} and {}", accepted.len(), refused.len());
    accepted.truncate(500);
    store(&cluster, accepted.clone(), 1);
    for (case, spec) in accepted.iter().enumerate() {
        match cluster.dry_run(pod_of_case(&mut random, case)) {
            Ok(admitted) => assert!(annotation(&admitted.object, "rules").ends_with(&format!("/r{case}"))),
            Err(refused) => {
                let causes = ["needs the label", "which does not exist"];
                assert!(causes.iter().any(|cause| refused.message.contains(cause)), "{refused}\n{spec}");
            }
        }
    }
}

/// Node `i` lacks only the resource `lacks-i`, and every pod asks for them all. The scheduler checks resources
/// after taints and affinity, so the resources that it reports missing name exactly the nodes that passed those.
#[test]
fn the_planner_and_the_scheduler_agree_on_the_nodes_that_a_pod_fits() {
    const CASES: usize = 200;
    let cluster = cluster();
    let mut random = Generator::new(2);
    let names: Vec<_> = NODES.into_iter().chain(["node-3", "node-4", "node-5", "node-6", "node-7"]).collect();
    let resource = |node: &str| format!("example.com/lacks-{node}");
    for (i, name) in names.iter().enumerate() {
        let mut node = node(name).with(json!({"metadata": {"labels": random.node_labels()}})).label("owner", "a");
        node = names
            .iter()
            .filter(|other| *other != name)
            .fold(node, |node, other| node.allocatable(&resource(other), "1"));
        cluster.create(match i {
            2 => node.taint("gpu", "a", "NoSchedule"),
            4 => node.taint("nag.assignments.kube-valet.io/pools", "b", "NoExecute"),
            6 => node.taint("gpu", "", "PreferNoSchedule"),
            _ => node,
        });
    }
    let without_the_rest = |fields: &mut Value| {
        let placing =
            json!({"affinity": {"podAffinity": null, "podAntiAffinity": null}, "topologySpreadConstraints": null});
        merge(fields, placing);
        fields.as_object_mut().unwrap().remove("spreadOver");
        fields["schedulerName"] = "default-scheduler".into();
    };
    // Every second pod has no rule.
    let mut specs: Vec<_> = (0..CASES / 2).map(|_| random.rule(RuleKind::Cluster)).collect();
    specs.iter_mut().for_each(|spec| without_the_rest(&mut spec["scheduling"]));
    cluster.create(group(GROUP, json!({"paused": true, "assignments": [{"name": "b"}]})));
    store(&cluster, specs, 1);
    let limits: Value = names.iter().map(|name| (resource(name), "1")).collect();
    cluster.create_all((0..CASES).map(|case| {
        let mut pod = pod_of_case(&mut random, case);
        without_the_rest(&mut pod["spec"]);
        // The garbage collector would look for the owner.
        pod["metadata"]["ownerReferences"].take();
        pod["spec"]["containers"][0]["resources"] = json!({"limits": limits});
        pod
    }));

    let pods = cluster.eventually("the scheduler has tried every pod", || {
        Some(cluster.list("Pod")).filter(|pods| pods.iter().all(|pod| decision(pod).is_some()))
    });
    let (nodes, mut sizes) = (cluster.list("Node"), BTreeSet::new());
    assert_eq!(pods.len(), CASES);
    for pod in &pods {
        let spec = SchedulingSpec::deserialize(&pod["spec"]).unwrap();
        let fits = |node: &&Value| Fit::new(&spec).fits(&Node::deserialize(*node).unwrap());
        let planned: Vec<_> = nodes.iter().filter(fits).map(id).collect();
        let message = text(&condition(pod, "PodScheduled")["message"]);
        let passed: Vec<_> = names.iter().copied().filter(|name| message.contains(&resource(name))).collect();
        assert_eq!(planned, passed, "{message}\n{}", pod["spec"]);
        sizes.insert(planned.len());
    }
    assert!(sizes.len() >= 6, "the pods are too alike: {sizes:?}");
}

/// The second webhook adds a label and so makes the API server call valet again.
#[test]
fn a_pod_is_the_same_when_another_webhook_has_valet_called_again() {
    const CASES: usize = 60;
    let cluster = cluster();
    let mut random = Generator::new(3);
    cluster.create(group(GROUP, json!({"paused": true, "assignments": [{"name": "b", "access": "Exclusive"}]})));
    store(&cluster, (0..CASES * 3).map(|_| random.rule(RuleKind::Cluster)).collect(), 3);
    let pods: Vec<_> = (0..CASES).map(|case| pod_of_case(&mut random, case)).collect();
    let admit = |pod: &Value| {
        let mut pod = cluster.dry_run(pod.clone()).ok()?.object;
        Some((pod["spec"].take(), pod["metadata"]["annotations"].take()))
    };
    let (pods, once): (Vec<_>, Vec<_>) = pods.iter().filter_map(|pod| Some((pod, admit(pod)?))).unzip();
    assert!(pods.len() > CASES * 9 / 10, "only {} pods are admitted", pods.len());

    let _second = cluster.other_webhook(&[]);
    let reviews = || cluster.webhook().metric("valet_webhook_reviews_total", &[]).unwrap();
    let before = reviews();
    let twice: Vec<_> = pods.iter().map(|pod| admit(pod).unwrap()).collect();
    assert_eq!(reviews() - before, 2.0 * pods.len() as f64);
    for (once, twice) in once.iter().zip(&twice) {
        assert_eq!(once, twice);
    }
}
