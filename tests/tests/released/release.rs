//! A cluster's objects as one release stored them, and how to put them into a new cluster.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use valet_tests::{Cluster, Options};

use crate::facts::data_path;

pub const VALET_KINDS: [&str; 3] = ["NodeAssignmentGroup", "ClusterPodAssignmentRule", "PodAssignmentRule"];

const SCHEDULING_FIELDS: [&str; 5] =
    ["nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "schedulerName"];
const ANNOTATIONS: [&str; 3] = ["kube-valet.io/rules", "kube-valet.io/placement", "kube-valet.io/audit"];

#[derive(Serialize, Deserialize)]
pub struct Release {
    /// Namespaces, nodes, groups, rules and bound pods.
    pub objects: Vec<Value>,
    /// The certificate Secret, with descriptions in place of its certificates and keys.
    pub secret: Value,
    pub admissions: Vec<Admission>,
}

/// A new pod, and what [`admit`] returned for it.
#[derive(Serialize, Deserialize)]
pub struct Admission {
    pub pod: Value,
    pub outcome: Value,
}

impl Release {
    pub fn read(version: &str) -> Self {
        serde_json::from_slice(&std::fs::read(data_path(&format!("stored/{version}.json"))).unwrap()).unwrap()
    }

    /// Returns each object as the cluster then has it.
    pub fn load(&self, cluster: &Cluster) -> Vec<Value> {
        let load = |object: &Value| {
            let (created, kind) = (cluster.create(object.clone()), kind(object));
            // The API server drops the status of a custom resource that is being created.
            match VALET_KINDS.contains(&kind) {
                true => cluster.patch_status(kind, &address(object), object["status"].clone()),
                false => created,
            }
        };
        self.objects.iter().map(load).collect()
    }
}

/// A cluster on which the chart is installed and no server runs yet. It admits every object unchanged.
pub fn cluster_without_servers() -> Cluster {
    let values = json!({"webhook": {"failurePolicy": "Ignore"}});
    Options::new().values(values).without_validate().webhooks(0).without_controller().start()
}

pub fn kind(object: &Value) -> &str {
    object["kind"].as_str().unwrap()
}

/// `name` or `namespace/name`.
pub fn address(object: &Value) -> String {
    let parts = ["namespace", "name"].into_iter().filter_map(|part| object["metadata"][part].as_str());
    parts.collect::<Vec<_>>().join("/")
}

/// The scheduling fields and the released annotations that the pod would get, or the code that it is refused with.
pub fn admit(cluster: &Cluster, pod: &Value) -> Value {
    let pick = |from: &Value, keys: &[&str]| {
        keys.iter().filter_map(|&key| Some((key, from.get(key)?.clone()))).collect::<Value>()
    };
    match cluster.dry_run(pod.clone()) {
        Ok(admitted) => json!({
            "spec": pick(&admitted.object["spec"], &SCHEDULING_FIELDS),
            "annotations": pick(&admitted.object["metadata"]["annotations"], &ANNOTATIONS),
        }),
        Err(failure) => json!({"refused": failure.code}),
    }
}
