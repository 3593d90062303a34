//! Rules, pods and nodes of the size that production has.

use serde_json::{Value, json};

pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub const ZONE: &str = "topology.kubernetes.io/zone";

/// The label value that rule `i` selects, and the instance type that it forbids.
pub fn team(i: usize) -> (String, String) {
    (format!("team-{i}"), format!("m{i}.large"))
}

/// The spec of a rule that keeps one team's pods off one type of node.
pub fn rule(i: usize) -> Value {
    let (team, forbidden) = team(i);
    let scheduling = json!({"nodeAntiAffinity": [{"key": INSTANCE_TYPE, "values": [forbidden]}]});
    json!({"targetLabels": {"team": team}, "scheduling": scheduling})
}

/// A Deployment's pod with two required terms. `size` multiplies its labels, containers, terms and tolerations.
pub fn pod(team: &str, size: usize) -> Value {
    let term = |i| json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": [format!("zone-{i}")]}]});
    let toleration = |i| json!({"key": format!("example.com/batch-{i}"), "operator": "Exists", "effect": "NoSchedule"});
    let pairs = |prefix: &str, count| -> Value {
        (0..count * size).map(|i| (format!("example.com/{prefix}-{i}"), format!("value-{i}"))).collect()
    };
    let mut labels = pairs("label", 4);
    labels["team"] = team.into();
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "name": "checkout-6d4cf56db6-x7k2p", "labels": labels, "annotations": pairs("note", 2),
            "ownerReferences": [{
                "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "checkout-6d4cf56db6", "controller": true,
                "uid": "0b1f7a52-3c1e-4f0a-9d55-6f1f0c9e2a41",
            }],
        },
        "spec": {
            "containers": Vec::from_iter((0..size).map(container)),
            "volumes": [{"name": "config", "configMap": {"name": "checkout"}}],
            "tolerations": Vec::from_iter((0..size).map(toleration)),
            "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
                "nodeSelectorTerms": Vec::from_iter((0..2 * size).map(term)),
            }}},
        },
    })
}

fn container(i: usize) -> Value {
    let variable = |i| json!({"name": format!("SETTING_{i}"), "value": format!("https://service-{i}.example.com")});
    json!({
        "name": format!("app-{i}"), "image": "registry.example.com/shop/checkout:1.42.0",
        "env": Vec::from_iter((0..5).map(variable)),
        "ports": [{"name": format!("http-{i}"), "containerPort": 8080 + i}],
        "resources": {"requests": {"cpu": "250m", "memory": "512Mi"}, "limits": {"memory": "4Gi"}},
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": 8080 + i}},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/checkout"}],
    })
}

/// A cloud's node in one of three zones, without the list of its images.
pub fn node(name: &str, i: usize) -> Value {
    let zone = format!("zone-{}", i % 3);
    let resources = json!({
        "cpu": "31850m", "memory": "124Gi", "pods": "110", "ephemeral-storage": "95551679124",
        "hugepages-1Gi": "0", "hugepages-2Mi": "0",
    });
    let condition = |(kind, status)| {
        json!({
            "type": kind, "status": status, "reason": format!("Kubelet{kind}"), "message": "kubelet is posting status",
            "lastHeartbeatTime": "2025-01-01T00:00:00Z", "lastTransitionTime": "2025-01-01T00:00:00Z",
        })
    };
    let conditions =
        [("MemoryPressure", "False"), ("DiskPressure", "False"), ("PIDPressure", "False"), ("Ready", "True")];
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {
                "kubernetes.io/hostname": name, "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux",
                "beta.kubernetes.io/arch": "amd64", "beta.kubernetes.io/os": "linux",
                INSTANCE_TYPE: "m6i.8xlarge", "beta.kubernetes.io/instance-type": "m6i.8xlarge",
                ZONE: zone, "failure-domain.beta.kubernetes.io/zone": zone, "topology.csi.example.com/zone": zone,
                "topology.kubernetes.io/region": "region-1", "failure-domain.beta.kubernetes.io/region": "region-1",
                "cloud.example.com/capacity-type": "on-demand", "cloud.example.com/node-group": "general-purpose",
                "cloud.example.com/node-image": "image-0c55b159cbfafe1f0", "cloud.example.com/instance-cpu": "32",
                "cloud.example.com/instance-family": "m6i", "cloud.example.com/instance-memory": "131072",
                "cloud.example.com/launch-template": "template-0e06d290751193123", "node-role.kubernetes.io/worker": "",
            },
            "annotations": {
                "node.alpha.kubernetes.io/ttl": "0", "volumes.kubernetes.io/controller-managed-attach-detach": "true",
                "csi.volume.kubernetes.io/nodeid": json!({"csi.example.com": name}).to_string(),
            },
        },
        "spec": {"providerID": format!("cloud:///{zone}/{name}")},
        "status": {
            "capacity": resources, "allocatable": resources, "conditions": conditions.map(condition),
            "addresses": [{"type": "InternalIP", "address": "10.0.0.1"}, {"type": "Hostname", "address": name}],
        },
    })
}

/// The spec of a group with a fixed pool of so many percent, an elastic one, and PackLeft for the rest.
pub fn pools(percent: usize, nodes: usize) -> Value {
    let burst = json!({"name": "burst", "numDesired": 1, "maxDesired": nodes / 5, "elastic": {"idleSeconds": 600}});
    json!({
        "assignments": [{"name": "batch", "percentDesired": percent}, burst],
        "defaultAssignment": {"name": "rest", "schedulingMode": "PackLeft"},
    })
}

/// A rule's `scheduling` that keeps pods out of one of the three zones.
pub fn evacuation() -> Value {
    json!({"nodeAntiAffinity": [{"key": ZONE, "values": ["zone-0"]}]})
}

/// A rule's `scheduling` that splits pods evenly over the zones.
pub fn split() -> Value {
    let subset = |zone| json!({"name": zone, "nodeSelector": {ZONE: zone}, "weight": 1});
    json!({"split": {"subsets": (["zone-0", "zone-1", "zone-2"].map(subset))}})
}

/// Bound to the claim of that name. Only nodes with this label can reach it.
pub fn volume(namespace: &str, name: &str, key: &str, value: &str) -> Value {
    let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
    json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
        "spec": {
            "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "local": {"path": "/data"},
            "claimRef": {"namespace": namespace, "name": name}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        },
    })
}
