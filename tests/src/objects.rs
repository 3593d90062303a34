//! Objects for tests. The builders turn into JSON wherever an [`Api`](crate::Api) takes an object.

use serde_json::{Value, json};

pub(crate) const VALET: &str = "assignments.kube-valet.io/v1alpha1";

#[track_caller]
pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).expect("valid YAML")
}

/// The documents that are not empty.
#[track_caller]
pub fn yaml_documents(text: &str) -> Vec<Value> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(text).expect("valid YAML");
    documents.into_iter().filter(|document| !document.is_null()).collect()
}

/// Merges maps key by key; anything else replaces what was there.
pub fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => {
            for (key, value) in patch {
                merge(target.entry(key).or_insert(Value::Null), value);
            }
        }
        (target, patch) => *target = patch,
    }
}

/// The object after a [`merge`].
pub fn with(mut object: Value, fields: Value) -> Value {
    merge(&mut object, fields);
    object
}

/// Empty for what is no string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn group(name: &str, spec: Value) -> Value {
    valet_object("NodeAssignmentGroup", json!({"name": name}), spec)
}

pub fn cluster_rule(name: &str, spec: Value) -> Value {
    valet_object("ClusterPodAssignmentRule", json!({"name": name}), spec)
}

pub fn rule(namespace: &str, name: &str, spec: Value) -> Value {
    valet_object("PodAssignmentRule", json!({"name": name, "namespace": namespace}), spec)
}

pub fn policy(name: &str, spec: Value) -> Value {
    valet_object("PodEvictionPolicy", json!({"name": name}), spec)
}

/// A ReadWriteOnce claim, and the volume that it is bound to. Only nodes with this label can reach that.
pub fn bound_claim(namespace: &str, name: &str, (key, value): (&str, &str)) -> [Value; 2] {
    let (volume, size) = (format!("{namespace}-{name}"), json!({"storage": "1Gi"}));
    let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
    let volume_spec = json!({
        "capacity": size, "accessModes": ["ReadWriteOnce"], "local": {"path": "/data"},
        "claimRef": {"namespace": namespace, "name": name}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    });
    let metadata =
        json!({"namespace": namespace, "name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": size}, "volumeName": volume});
    [
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": volume}, "spec": volume_spec}),
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}),
    ]
}

/// Gives each pod of a StatefulSet the claim `data-NAME-ORDINAL`.
pub fn with_claims(mut set: Value) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": spec}]);
    set
}

/// Whether the pod is Ready, and not being deleted.
pub fn is_ready(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    pod["metadata"]["deletionTimestamp"].is_null()
        && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}

fn valet_object(kind: &str, metadata: Value, spec: Value) -> Value {
    json!({"apiVersion": VALET, "kind": kind, "metadata": metadata, "spec": spec})
}

pub fn namespace(name: &str, labels: &[(&str, &str)]) -> Value {
    let labels: Value = labels.iter().copied().collect();
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}

/// A Ready node with 8 CPUs, 32 GiB and room for 110 pods. It needs no kubelet.
pub fn node(name: &str) -> NodeBuilder {
    NodeBuilder(json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
    }))
    .ready(true)
    .allocatable("cpu", "8")
    .allocatable("memory", "32Gi")
    .allocatable("pods", "110")
}

/// The nodes that the demo starts with, and that the manual's commands are run on.
pub fn demo_nodes() -> impl Iterator<Item = NodeBuilder> {
    let zones = (1..=6).zip(["a", "b", "c"].iter().cycle());
    zones.map(|(number, zone)| node(&format!("node-{number}")).zone(zone).label("node-role.kubernetes.io/worker", ""))
}

/// A pod in `default` with one container, which requests nothing.
pub fn pod(name: &str) -> PodBuilder {
    PodBuilder(json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"containers": [{"name": "main", "image": "example.com/app"}]},
    }))
}

macro_rules! builder {
    ($name:ident) => {
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $name(Value);

        impl $name {
            /// Sets any fields: see [`merge`].
            pub fn with(mut self, fields: Value) -> Self {
                merge(&mut self.0, fields);
                self
            }

            pub fn spec(self, fields: Value) -> Self {
                self.with(json!({"spec": fields}))
            }

            pub fn label(self, key: &str, value: &str) -> Self {
                self.with(json!({"metadata": {"labels": {key: value}}}))
            }

            pub fn annotation(self, key: &str, value: &str) -> Self {
                self.with(json!({"metadata": {"annotations": {key: value}}}))
            }

            pub fn json(self) -> Value {
                self.0
            }
        }

        impl From<$name> for Value {
            fn from(builder: $name) -> Self {
                builder.0
            }
        }
    };
}

builder!(NodeBuilder);
builder!(PodBuilder);

impl NodeBuilder {
    pub fn zone(self, zone: &str) -> Self {
        self.label("topology.kubernetes.io/zone", zone)
    }

    pub fn allocatable(self, resource: &str, quantity: &str) -> Self {
        let amount = json!({resource: quantity});
        self.with(json!({"status": {"allocatable": amount, "capacity": amount}}))
    }

    pub fn taint(self, key: &str, value: &str, effect: &str) -> Self {
        let mut taints = self.0["spec"]["taints"].as_array().cloned().unwrap_or_default();
        taints.push(json!({"key": key, "value": value, "effect": effect}));
        self.spec(json!({"taints": taints}))
    }

    pub fn cordoned(self) -> Self {
        self.spec(json!({"unschedulable": true}))
    }

    /// The Ready condition, as of now.
    pub fn ready(self, ready: bool) -> Self {
        let status = if ready { "True" } else { "False" };
        let now = format!("{:.0}", jiff::Timestamp::now());
        let condition = json!({"type": "Ready", "status": status, "lastTransitionTime": now});
        self.with(json!({"status": {"conditions": [condition]}}))
    }
}

impl PodBuilder {
    pub fn namespace(self, namespace: &str) -> Self {
        self.with(json!({"metadata": {"namespace": namespace}}))
    }

    /// A request, and for an extended resource the limit that must come with it.
    pub fn request(mut self, resource: &str, quantity: &str) -> Self {
        let resources = &mut self.0["spec"]["containers"][0]["resources"];
        resources["requests"][resource] = quantity.into();
        if resource.contains('/') {
            resources["limits"][resource] = quantity.into();
        }
        self
    }

    pub fn on_node(self, node: &str) -> Self {
        self.spec(json!({"nodeName": node}))
    }

    /// A Deployment, ReplicaSet, ReplicationController, StatefulSet, DaemonSet or Job of this pod's name that makes such pods.
    pub fn workload(self, kind: &str, replicas: u32) -> Value {
        let name = self.0["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let pod = self.label("workload-name", &name).0;
        let metadata = &pod["metadata"];
        let selector = json!({"matchLabels": {"workload-name": name}});
        let (version, mut spec) = match kind {
            "Job" => ("batch/v1", json!({"parallelism": replicas, "template": {"spec": {"restartPolicy": "Never"}}})),
            "DaemonSet" => ("apps/v1", json!({"selector": selector})),
            "ReplicationController" => ("v1", json!({"selector": selector["matchLabels"], "replicas": replicas})),
            _ => ("apps/v1", json!({"selector": selector, "replicas": replicas})),
        };
        let template = json!({
            "metadata": {"labels": metadata["labels"], "annotations": metadata["annotations"]},
            "spec": pod["spec"],
        });
        merge(&mut spec["template"], template);
        json!({
            "apiVersion": version, "kind": kind, "spec": spec,
            "metadata": {"name": name, "namespace": metadata["namespace"]},
        })
    }
}
