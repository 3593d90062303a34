//! The shape of each `-o json` output of valetctl: every path, with its JSON types.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use valet_tests::{Cluster, group, node, pod};

use crate::facts::Facts;
use crate::release::{Release, cluster_without_servers};

/// What is under these fields is Kubernetes' to shape.
const OPAQUE_FIELDS: [&str; 2] = ["managedFields", "openAPIV3Schema"];
const MANIFESTS: &str = "tests/tests/released/data/stored/manifests.yaml";

#[test]
fn every_released_path_keeps_its_type() {
    let cluster = populated_cluster();
    let mut shapes = BTreeMap::<_, Shape>::new();
    let mut run = |command: &'static str, arguments: &str, input: &[Value]| {
        let line = format!("{command} {arguments} -o json");
        let input: String = input.iter().map(|object| format!("---\n{object}\n")).collect();
        let output = cluster.valetctl_with_input(&line.split_whitespace().collect::<Vec<_>>(), &input);
        shapes.entry(command).or_default().add(&output.json());
    };

    run("crds", "", &[]);
    run("lint", "-f -", &[group("faulty", json!({"assignments": [{"name": "a", "numDesird": 1}]}))]);
    let web = pod("web").label("app", "web");
    run("mutate", &format!("-r {MANIFESTS} -f -"), &[web.clone().json()]);
    run("mutate", &format!("-r {MANIFESTS} -f -"), &[pod("plain").json(), pod("app").workload("Deployment", 1)]);

    let new_pods = [
        web.spec(json!({"nodeSelector": {"kubernetes.io/os": "windows"}})),
        pod("fits"),
        pod("refused").namespace("lab").label("app", "local"),
        pod("out-of-scope").namespace("kube-system"),
    ];
    run("explain", "-f -", &new_pods.map(Into::into));
    for name in ["web", "intruder", "held"] {
        run("explain", name, &[]);
    }
    run("drift", "", &[]);

    // Members leave one group, and every node joins a pool whose taint no pod tolerates.
    let everywhere = json!({"name": "all", "mode": "LabelAndTaint", "taintEffect": "NoExecute"});
    let groups = [
        group("scaled", json!({"targetLabels": {"example.com/pool": "spot"}, "assignments": [{"name": "batch"}]})),
        group("new", json!({"defaultAssignment": everywhere})),
    ];
    run("plan", "-f -", &groups);

    run("group report nags", "", &[]);
    run("group report nodes", "", &[]);
    run("assignment report", "", &[]);
    for dry_run in ["--dry-run", ""] {
        run("group create", &format!("made -t disk=ssd a:1:LabelAndTaint b:10% c:DEFAULT {dry_run}"), &[]);
        run("assignment create", &format!("made prefer -n lab -t app=db -A work/jobs -a disk=ssd {dry_run}"), &[]);
    }
    run("cleanup", "--dry-run", &[]);
    run("cleanup", "--yes", &[]);

    let mut facts = Facts::default();
    shapes.iter().for_each(|(command, shape)| shape.describe(&format!("{command}: $"), &mut facts));
    facts.check("json-output.txt");
}

/// A release's objects and some faults. No server runs, so the faults stay.
fn populated_cluster() -> Cluster {
    let cluster = cluster_without_servers();
    Release::read("0.1.0").load(&cluster);
    cluster.create(node("unready").ready(false));
    cluster.create(pod("intruder").on_node("gpu-1"));

    let owner = cluster.create(pod("held").workload("ReplicaSet", 1));
    let uid = &owner["metadata"]["uid"];
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "held", "uid": uid, "controller": true});
    let held = pod("held").annotation("kube-valet.io/rules", "cpar/deleted");
    cluster
        .create(held.spec(json!({"nodeSelector": {"a": "b"}})).with(json!({"metadata": {"ownerReferences": [owner]}})));
    let condition = json!({"type": "PodScheduled", "status": "False", "message": "0/15 nodes are available"});
    cluster.patch_status("Pod", "held", json!({"conditions": [condition]}));
    cluster
}

/// All the values that were seen at one path.
#[derive(Default)]
struct Shape {
    types: BTreeSet<&'static str>,
    values: usize,
    objects: usize,
    /// By `.field`, or by `[]` for the items of a list.
    children: BTreeMap<String, Shape>,
}

impl Shape {
    fn add(&mut self, value: &Value) {
        self.values += 1;
        self.types.insert(match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.is_f64() => "number",
            Value::Number(_) => "integer",
            Value::String(_) => "string",
            Value::Array(items) => {
                let shape = self.children.entry("[]".to_owned()).or_default();
                items.iter().for_each(|item| shape.add(item));
                "array"
            }
            Value::Object(fields) => {
                self.objects += 1;
                for (name, field) in fields.iter().filter(|(name, _)| !OPAQUE_FIELDS.contains(&name.as_str())) {
                    self.children.entry(format!(".{name}")).or_default().add(field);
                }
                "object"
            }
        });
    }

    fn describe(&self, path: &str, facts: &mut Facts) {
        // The types are one fact, so that a field which can newly be null counts as changed.
        let types = self.types.iter().copied().collect::<Vec<_>>().join(" or ");
        facts.add(path, if types.is_empty() { "never filled" } else { &types });
        for (step, child) in &self.children {
            let path = format!("{path}{step}");
            child.describe(&path, facts);
            if step != "[]" && child.values == self.objects {
                facts.add(path, "always present");
            }
        }
    }
}
