//! kube-valet's own manifests, and the nodes and pods of a production GPU cluster.

use std::collections::{BTreeMap, BTreeSet};

use valet_tests::openb::{self, MODEL_LABEL};
use valet_tests::{cluster_rule, data_dir, group, pod, yaml};

use super::*;

const FAULTY: [(&str, &str); 3] = [
    ("clusterpodassignmentrules/affinity.yaml", "IgnoredDuringExecution[0].topologyKey"),
    ("podassignmentrules/affinity.yaml", "IgnoredDuringExecution[0].topologyKey"),
    ("podassignmentrules/simple.yaml", "spec.scheduling.NodeSelector"),
];

#[test]
fn kube_valets_groups_apply_unchanged_and_label_and_taint_as_they_say() {
    let Some(data) = data_dir("kube-valet") else { return };
    let cluster = cluster();
    cluster.create_all(["k1", "k2", "k3", "k4", "k5"].map(worker));
    cluster.create(node("ssd").label("allocatable", "true").label("disk", "ssd"));
    let applied = cluster.kubectl(&["apply", "-f", data.join("nodeassignmentgroups").to_str().unwrap()]).success();
    assert_eq!(applied.lines().count(), 7, "{applied}");
    cluster.settle();

    let mut found = BTreeMap::new();
    for node in cluster.list("Node") {
        let labels =
            node["metadata"]["labels"].as_object().unwrap().iter().map(|(key, value)| format!("{key}={}", text(value)));
        let taints = node["spec"]["taints"].as_array().into_iter().flatten();
        let taints =
            taints.map(|taint| format!("{}={}:{}", text(&taint["key"]), text(&taint["value"]), text(&taint["effect"])));
        for entry in labels
            .chain(taints)
            .filter_map(|entry| Some(entry.strip_prefix("nag.assignments.kube-valet.io/")?.to_owned()))
        {
            *found.entry(entry).or_insert(0) += 1;
        }
    }
    let expected = [
        ("is-worker=true", 5),
        ("packleft=default", 5),
        ("percent=true", 2),
        ("simple=true", 1),
        ("targeted=assignment1", 1),
        ("priority=true", 2),
        ("priority=true:NoSchedule", 2),
        ("preference=none", 2),
        ("preference=jobs", 1),
        ("preference=jobs:PreferNoSchedule", 1),
        ("preference=services", 1),
        ("preference=services:PreferNoSchedule", 1),
        ("preference=workers", 1),
        ("preference=workers:PreferNoSchedule", 1),
    ];
    assert_eq!(found, expected.map(|(entry, count)| (entry.to_owned(), count)).into());
    assert_eq!(cluster.pool_of("ssd", "targeted"), "assignment1");
    let states = cluster.list("Node").into_iter().filter_map(|node| {
        node["metadata"]["labels"]["nag.packleft.scheduling.kube-valet.io/packleft"].as_str().map(str::to_owned)
    });
    assert_eq!(states.collect::<Vec<_>>(), ["Deny", "Deny", "Deny", "Avoid", "Use"]);
}

#[test]
fn kube_valets_sound_rules_apply_unchanged_and_its_faulty_ones_are_refused_by_field() {
    let Some(data) = data_dir("kube-valet") else { return };
    let cluster = cluster();
    let folders =
        ["clusterpodassignmentrules", "podassignmentrules"].map(|folder| std::fs::read_dir(data.join(folder)).unwrap());
    let mut counts = (0, 0);
    for path in folders.into_iter().flatten().map(|entry| entry.unwrap().path()) {
        let applied = cluster.kubectl(&["apply", "-f", path.to_str().unwrap()]);
        if let Some((_, field)) = FAULTY.iter().find(|(faulty, _)| path.ends_with(faulty)) {
            let said = applied.failure();
            assert!(said.contains(field), "{path:?}: {said}");
            counts.1 += 1;
            continue;
        }
        applied.success();
        cluster.sync_webhook();
        let manifest = yaml(&std::fs::read_to_string(&path).unwrap());
        let own = json!({"nodeSelector": {"own": "choice"}, "tolerations": [{"key": "own"}]});
        let unselected = cluster.dry_run(pod("p").spec(own.clone())).unwrap().object;
        let selected = pod("p").spec(own).with(json!({"metadata": {"labels": manifest["spec"]["targetLabels"]}}));

        let (mut expected, scheduling) = (unselected["spec"].clone(), &manifest["spec"]["scheduling"]);
        for (field, value) in scheduling.as_object().unwrap() {
            match field.as_str() {
                "mergeStrategy" => {}
                // The pod's own goes, and the two defaults behind it stay.
                "tolerations" => {
                    expected[field] = expected[field].as_array().unwrap()[1..]
                        .iter()
                        .chain(value.as_array().unwrap())
                        .cloned()
                        .collect()
                }
                _ if scheduling["mergeStrategy"] == "OverwriteAll" => expected[field] = value.clone(),
                _ => valet_tests::merge(&mut expected[field], value.clone()),
            }
        }
        assert_eq!(cluster.dry_run(selected).unwrap().object["spec"], expected, "{path:?}");
        assert_eq!(unselected["metadata"]["annotations"], Value::Null);
        cluster.delete(text(&manifest["kind"]), &id(&manifest));
        counts.0 += 1;
    }
    assert_eq!(counts, (8, 3));
}

#[test]
fn no_openb_pod_is_bound_outside_its_pool_or_to_a_gpu_model_that_it_does_not_accept() {
    const POOL: &str = "nag.assignments.kube-valet.io/classes";
    let Some(trace) = openb::load() else { return };
    // Its own cluster, since deleting this many nodes takes longer than starting one; but not beside another test.
    let _turn = cluster();
    let cluster = Options::new().scheduler().start();
    cluster.create_all(trace.nodes.iter().map(openb::Node::builder));
    cluster.create(group("classes", json!({
        "targetSelector": {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]},
        "assignments": [{"name": "latency", "mode": "LabelAndTaint", "percentDesired": 60, "spreadBy": MODEL_LABEL}],
        "defaultAssignment": {"name": "rest"},
    })));
    let pool_for = |qos: &str| if qos == "LS" { "latency" } else { "rest" };
    for pool in ["latency", "rest"] {
        let pools = json!([{"group": "classes", "assignments": [pool]}]);
        cluster.create(cluster_rule(pool, json!({"targetLabels": {"class": pool}, "scheduling": {"pools": pools}})));
    }
    let specs: BTreeSet<_> =
        trace.pods.iter().map(|pod| pod.gpu_spec.as_str()).filter(|spec| !spec.is_empty()).collect();
    let spec_label =
        |spec: &str| specs.iter().position(|other| *other == spec).map_or("any".to_owned(), |i| format!("spec-{i}"));
    for spec in &specs {
        let models = json!({"key": MODEL_LABEL, "operator": "In", "values": spec.split('|').collect::<Vec<_>>()});
        let scheduling = requiring(json!([{"matchExpressions": [models]}]));
        cluster.create(cluster_rule(
            &spec_label(spec),
            json!({"targetLabels": {"gpu-spec": spec_label(spec)}, "scheduling": scheduling}),
        ));
    }
    cluster.eventually("the group is ready", || {
        ready_reason(&cluster.get("NodeAssignmentGroup", "classes")) == "Satisfied"
    });
    cluster.sync_webhook();

    let sample: BTreeMap<_, _> = trace.pods.iter().step_by(6).map(|pod| (pod.name.as_str(), pod)).collect();
    cluster.create_all(
        sample
            .values()
            .map(|pod| pod.builder().label("class", pool_for(&pod.qos)).label("gpu-spec", &spec_label(&pod.gpu_spec))),
    );
    for name in sample.keys().rev().step_by(50) {
        verdict(&cluster, name);
    }
    let pods = cluster.eventually("the scheduler has tried every pod", || {
        Some(cluster.list("Pod")).filter(|pods| pods.iter().all(|pod| decision(pod).is_some()))
    });
    let nodes: BTreeMap<_, _> =
        cluster.list("Node").into_iter().map(|mut node| (id(&node), node["metadata"]["labels"].take())).collect();
    let (mut bound, mut particular) = (0, 0);
    for (pod, node) in
        pods.iter().filter_map(|pod| Some((sample[text(&pod["metadata"]["name"])], &nodes[&node_of(pod)?])))
    {
        assert_eq!(node[POOL], pool_for(&pod.qos), "{pod:?}");
        assert!(
            pod.gpu_spec.is_empty() || pod.gpu_spec.split('|').any(|model| node[MODEL_LABEL] == model),
            "{pod:?} on {node}"
        );
        bound += 1;
        particular += usize::from(!pod.gpu_spec.is_empty());
    }
    println!(
        "{} nodes, {} rules, {} pods: {bound} bound, {particular} of them with a gpu_spec",
        nodes.len(),
        specs.len() + 2,
        pods.len()
    );
    assert!(bound >= 1000 && particular >= 150, "{bound} and {particular}");
}
