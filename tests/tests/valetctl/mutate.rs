//! `mutate` against the pods that the API server really admits.

use serde_json::{Value, json};
use valet_planner::arbitrary::{self, GROUP, Generator, NAMESPACE_LABEL};
use valet_planner::validation::RuleKind;
use valet_tests::{
    Cluster, Options, cluster_rule, group, namespace, node, pod, recipes, rule, run, text, valetctl, yaml_documents,
};

use crate::{empty_cluster, list, name};

fn scheduling(pod: &Value) -> Value {
    let (spec, metadata) = (&pod["spec"], &pod["metadata"]);
    let fields = ["nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "schedulerName"];
    let classes = ["priorityClassName", "runtimeClassName", "overhead"];
    let mut annotations = metadata["annotations"].as_object().cloned().unwrap_or_default();
    annotations.remove("kube-valet.io/undo");
    let owner = &metadata["labels"]["kube-valet.io/owner"];
    let mut found = json!([fields.map(|field| &spec[field]), classes.map(|field| &spec[field]), annotations, owner]);
    fold_label_keys(&mut found);
    found
}

/// Undoes the API server's expansion of `matchLabelKeys` and `mismatchLabelKeys`.
fn fold_label_keys(value: &mut Value) {
    let keys = ["matchLabelKeys", "mismatchLabelKeys"]
        .map(|field| value[field].as_array().cloned().unwrap_or_default())
        .concat();
    if let Some(Value::Object(selector)) = value.get_mut("labelSelector")
        && let Some(Value::Array(expressions)) = selector.get_mut("matchExpressions")
    {
        expressions.retain(|expression| !keys.contains(&expression["key"]));
        if expressions.is_empty() {
            selector.remove("matchExpressions");
        }
    }
    match value {
        Value::Array(entries) => entries.iter_mut().for_each(fold_label_keys),
        Value::Object(fields) => fields.values_mut().for_each(fold_label_keys),
        _ => {}
    }
}

/// The objects as `mutate` prints them, and its remarks.
fn predict(cluster: &Cluster, setting: &[Value], objects: &[Value]) -> (Vec<Value>, String) {
    let rules = cluster.sandbox().write("rules.json", list(setting.to_vec()).to_string());
    let output = run(
        valetctl().args(["mutate", "-o", "json", "-f", "-", "--rules"]).arg(rules),
        list(objects.to_vec()).to_string(),
    );
    (output.json()["items"].as_array().unwrap().clone(), output.stderr)
}

/// Returns how many pods some rule or pool applied to, and how many were refused.
fn compare(cluster: &Cluster, setting: &[Value], pods: &[Value]) -> (usize, usize) {
    cluster.sync_webhook();
    let (predicted, remarks) = predict(cluster, setting, pods);
    let (mut mutated, mut refused) = (0, 0);
    assert_eq!(predicted.len(), pods.len());
    for (pod, predicted) in pods.iter().zip(predicted) {
        let refusal = remarks.lines().find_map(|line| line.split_once(&format!("pod/{}: refused: ", name(pod))));
        match (cluster.dry_run(pod.clone()), refusal) {
            (Ok(admitted), None) => {
                assert_eq!(scheduling(&predicted), scheduling(&admitted.object), "for {pod}");
                for field in ["priority", "preemptionPolicy"].into_iter().filter(|it| !predicted["spec"][it].is_null())
                {
                    assert_eq!(predicted["spec"][field], admitted.object["spec"][field], "for {pod}");
                }
                mutated += usize::from(predicted["metadata"]["annotations"]["kube-valet.io/rules"].is_string());
            }
            (Err(failure), Some((_, why))) if failure.message.contains(why) => refused += 1,
            (real, predicted) => panic!("for {pod}, the server gave {real:?} and mutate {predicted:?}"),
        }
    }
    (mutated, refused)
}

#[test]
fn generated_pods_and_rules_come_out_as_the_api_server_admits_them() {
    // Off by default in 1.30, whose API server then drops those keys from a pod after every webhook has run.
    let gate = ["--feature-gates=MatchLabelKeysInPodAffinity=true"];
    let cluster = Options::new().without_controller().api_server_args(&gate).start();
    let (mut mutated, mut refused) = (0, 0);
    cluster.apply_classes(arbitrary::classes());
    // A group bears on every namespace, so each of its forms has a round of its own.
    for round in 0..3 {
        let pools = group(GROUP, Generator::new(round).group());
        let (mut spaces, mut rules, mut pods) = (Vec::new(), Vec::new(), Vec::new());
        for seed in round * 80..(round + 1) * 80 {
            let (mut generator, case) = (Generator::new(seed), format!("case-{seed}"));
            spaces.push(namespace(&case, &[(NAMESPACE_LABEL, "a")][..usize::from(seed % 8 > 0)]));
            for n in 0..=seed % 2 {
                let mut spec = generator.rule(RuleKind::Cluster);
                spec["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": case}});
                rules.push(cluster_rule(&format!("{case}-{n}"), spec));
            }
            rules.extend((0..seed % 3).map(|n| rule(&case, &format!("r{n}"), generator.rule(RuleKind::Namespaced))));
            pods.push(generator.pod(&case));
            pods.last_mut().unwrap()["metadata"]["namespace"] = case.into();
        }
        cluster.apply(pools.clone());
        cluster.create_all(spaces.clone());
        cluster.create_all(rules.clone());
        let counts = compare(&cluster, &[vec![pools], arbitrary::classes().to_vec(), spaces, rules].concat(), &pods);
        (mutated, refused) = (mutated + counts.0, refused + counts.1);
    }
    println!("of 240 pods, {mutated} were mutated and {refused} refused");
    assert!(mutated >= 200 && refused > 0, "the cases prove too little: {mutated} mutated, {refused} refused");
}

/// Labels that a selector picks.
fn labels_for(labels: &Value, selector: &Value) -> Value {
    let mut found = json!({});
    for (key, value) in [labels, &selector["matchLabels"]].into_iter().filter_map(Value::as_object).flatten() {
        found[key] = value.clone();
    }
    for wanted in selector["matchExpressions"].as_array().into_iter().flatten() {
        if wanted["operator"] == "In" || wanted["operator"] == "Exists" {
            found[wanted["key"].as_str().unwrap()] = wanted["values"][0].as_str().unwrap_or("a").into();
        }
    }
    found
}

/// A namespace and a pod in it that the rule selects.
fn subject_of(rule: &Value, unique: &str) -> (Value, Value) {
    let spec = &rule["spec"];
    let labels = labels_for(&Value::Null, &spec["namespaceSelector"]);
    let home =
        rule["metadata"]["namespace"].as_str().or(labels["kubernetes.io/metadata.name"].as_str()).unwrap_or(unique);
    let mut subject = pod(unique).namespace(home);
    subject = subject.with(json!({"metadata": {"labels": labels_for(&spec["targetLabels"], &spec["targetSelector"])}}));
    if let Some(resource) = spec["targetResources"][0].as_str() {
        subject = subject.request(&resource.replace('*', "gpu"), "1");
    }
    if let Some(image) = spec["targetImages"][0].as_str() {
        subject = subject.spec(json!({"containers": [{"name": "main", "image": image.replace('*', "app")}]}));
    }
    subject = subject.spec(json!({"serviceAccountName": spec["targetServiceAccounts"][0]}));
    if let Some(kind) = spec["targetOwnerKinds"][0].as_str().filter(|kind| *kind != "None") {
        let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": "a", "uid": "a", "controller": true});
        subject = subject.with(json!({"metadata": {"ownerReferences": [owner]}}));
    }
    (json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": home, "labels": labels}}), subject.json())
}

#[test]
fn the_examples_come_out_as_the_api_server_admits_them() {
    let files = recipes();
    let mut mutated = 0;
    for (example, file) in files.iter().enumerate() {
        let cluster = empty_cluster();
        let mut setting = yaml_documents(&std::fs::read_to_string(file).unwrap());
        let templates = setting.iter().filter(|object| object["spec"]["template"].is_object()).map(|workload| {
            let home = workload["metadata"]["namespace"].as_str().unwrap_or("default");
            pod(name(workload)).namespace(home).with(workload["spec"]["template"].clone()).json()
        });
        let mut pods: Vec<_> = templates.chain([pod("plain").json()]).collect();
        setting.retain(|object| object["kind"] != "PodEvictionPolicy");
        cluster.apply_classes(setting.iter().filter(|object| text(&object["kind"]).ends_with("Class")).cloned());
        let rules = setting.iter().filter(|object| object["spec"]["scheduling"].is_object()).enumerate();
        let (spaces, subjects): (Vec<_>, Vec<_>) =
            rules.map(|(n, rule)| subject_of(rule, &format!("example-{example}-{n}"))).unzip();
        pods.extend(subjects);
        spaces.into_iter().chain(setting.clone()).for_each(|object| drop(cluster.apply(object)));
        setting.retain(|object| object["kind"] != "Namespace");
        setting.extend(
            cluster
                .list("Namespace")
                .into_iter()
                .map(|it| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": it["metadata"]})),
        );
        mutated += compare(&cluster, &setting, &pods).0;
    }
    assert!(
        !files.is_empty() && mutated >= files.len(),
        "only {mutated} pods were mutated by {} examples",
        files.len()
    );
}

#[test]
fn a_workload_comes_out_as_the_pods_that_its_controller_makes() {
    let cluster = empty_cluster();
    cluster.create(node("a"));
    let tolerations = json!([{"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 9}]);
    let rules = ["ReplicaSet", "StatefulSet", "DaemonSet", "Job"].map(|owner| {
        let scheduling = json!({"nodeSelector": {"owner": owner}, "tolerations": tolerations});
        cluster_rule(&owner.to_lowercase(), json!({"targetOwnerKinds": [owner], "scheduling": scheduling}))
    });
    cluster.enact(rules.clone());
    let kinds = ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job"];
    let mut workloads = kinds.map(|kind| pod(&kind.to_lowercase()).workload(kind, 1)).to_vec();
    let job = json!({"spec": pod("cron").workload("Job", 1)["spec"]});
    let spec = json!({"schedule": "@yearly", "jobTemplate": job});
    workloads.push(json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "cron", "namespace": "default"}, "spec": spec}));
    cluster.create_all(workloads.clone());
    cluster.kubectl(&["create", "job", "cron", "--from=cronjob/cron"]).success();

    for predicted in predict(&cluster, &rules, &workloads).0 {
        let mut real = cluster.pods_of(name(&predicted), 1).remove(0);
        if predicted["kind"] == "DaemonSet" {
            // Each of its pods is tied to another node.
            real["spec"]["affinity"].take();
            let words = &mut real["metadata"]["annotations"]["kube-valet.io/placement"];
            let lines = words.as_str().unwrap().lines().filter(|line| !line.contains("metadata.name"));
            *words = Vec::from_iter(lines).join("\n").into();
        }
        let template = predicted.pointer("/spec/template").or(predicted.pointer("/spec/jobTemplate/spec/template"));
        assert_eq!(scheduling(template.unwrap()), scheduling(&real), "{}", predicted["kind"]);
        assert!(real["spec"]["nodeSelector"]["owner"].is_string());
    }
}
