//! Draws pods that use every filter, each seldom enough that some nodes are left.

use serde_json::{Value, json};
use valet_planner::k8s::REQUIRED;

use crate::world::{CLAIMS, DEVICE_CLAIMS, HOST, NAMESPACES, WAITING_CLASSES, ZONE, ZONES, node_name};
use valet_tests::Dice;

/// Marks a pod whose devices are more than a count of one class, so that valet may call a node unknown.
pub const SUBTLE: &str = "example.com/subtle";
/// This one has a selector of its own.
pub const SUBTLE_CLAIM: usize = 0;
const APPS: [&str; 5] = ["web", "db", "cache", "queue", "batch"];
const TOPOLOGY_KEYS: [&str; 4] = [HOST, HOST, ZONE, "rack"];

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Bound,
    Nominated,
    Incoming,
}

pub fn draw(dice: &mut Dice, name: &str, role: Role, is_recent: bool) -> Value {
    let priorities = match role {
        Role::Bound => ["low", "normal", "high"],
        Role::Nominated => ["normal", "high", "highest"],
        Role::Incoming => ["normal", "high", "high"],
    };
    let terms = |dice: &mut Dice| json!({REQUIRED: dice.list(1..=2, pod_term)});
    let mut spec = json!({
        "containers": Vec::from_iter((0..dice.number(1..=2)).map(|number| container(dice, &format!("c{number}"), number, true))),
        "initContainers": Vec::from_iter((2..dice.pick(&[2, 2, 2, 3, 4])).map(|number| init_container(dice, number, is_recent))),
        "priorityClassName": dice.pick(&priorities),
        "runtimeClassName": dice.maybe(10, |_| "vm"),
        "nodeSelector": dice.maybe(15, |dice| json!({"disk": dice.pick(&["ssd", "hdd"])})),
        "tolerations": dice.maybe(50, |dice| dice.list(1..=2, toleration)),
        "affinity": {
            "nodeAffinity": dice.maybe(25, |dice| json!({REQUIRED: {"nodeSelectorTerms": dice.list(1..=2, node_term)}})),
            "podAffinity": dice.maybe(15, terms),
            "podAntiAffinity": dice.maybe(if role == Role::Incoming { 20 } else { 10 }, terms),
        },
        "topologySpreadConstraints": dice.maybe(30, spread),
        "volumes": dice.maybe(if role == Role::Incoming { 45 } else { 35 }, |dice| volumes(dice, role)),
    });
    if is_recent && dice.chance(8) {
        spec["resources"] = json!({"requests": {"cpu": dice.pick(&["4", "5"])}});
    }
    let mut labels = json!({"app": dice.pick(&APPS), "revision": dice.pick(&["1", "2"])});
    if dice.chance(50) {
        labels["tier"] = dice.pick(&["front", "back"]).into();
    }
    let mut pod = json!({
        "apiVersion": "v1", "kind": "Pod", "spec": spec,
        "metadata": {"namespace": dice.pick(&NAMESPACES), "name": name, "labels": labels},
    });
    if is_recent && role == Role::Incoming && dice.chance(15) {
        add_device_claims(dice, &mut pod);
    }
    pod
}

/// Its `number` keeps its host port from clashing with the pod's others.
fn container(dice: &mut Dice, name: &str, number: usize, may_bind: bool) -> Value {
    let mut requests =
        json!({"cpu": format!("{}m", 100 * dice.number(0..=8)), "memory": format!("{}Mi", 256 * dice.number(0..=6))});
    let mut limits = json!({});
    if dice.chance(6) {
        limits["example.com/gpu"] = dice.number(1..=2).into();
    }
    if dice.chance(8) {
        requests["ephemeral-storage"] = format!("{}Gi", dice.number(1..=8)).into();
    }
    let port = |dice: &mut Dice| {
        let address = dice.pick(&["", "", "0.0.0.0", "10.0.0.1", "10.0.0.2"]);
        json!([{"containerPort": 80 + number, "hostPort": 80 + number % 2, "protocol": dice.pick(&[["TCP", "SCTP"], ["UDP", "UDP"]][number / 2]), "hostIP": address}])
    };
    let ports = dice.maybe(if may_bind { 20 } else { 0 }, port);
    json!({"name": name, "image": "app", "resources": {"requests": requests, "limits": limits}, "ports": ports})
}

fn init_container(dice: &mut Dice, number: usize, is_recent: bool) -> Value {
    let is_sidecar = dice.chance(50);
    let mut container = container(dice, &format!("c{number}"), number, is_recent || !is_sidecar);
    if is_sidecar {
        container["restartPolicy"] = "Always".into();
    }
    container
}

fn toleration(dice: &mut Dice) -> Value {
    let key = dice.pick(&["dedicated", "flaky", "node.kubernetes.io/unschedulable", ""]);
    let effect = dice.pick(&["", "", "NoSchedule", "NoExecute"]);
    match key.is_empty() || dice.chance(50) {
        true => json!({"key": key, "operator": "Exists", "effect": effect}),
        false => json!({"key": key, "value": dice.pick(&["", "yes"]), "effect": effect}),
    }
}

fn node_term(dice: &mut Dice) -> Value {
    let expression = |dice: &mut Dice| match dice.number(1..=4) {
        1 => json!({"key": ZONE, "operator": dice.pick(&["In", "NotIn"]), "values": dice.some(&ZONES)}),
        2 => json!({"key": dice.pick(&["disk", "rack", ZONE]), "operator": dice.pick(&["Exists", "DoesNotExist"])}),
        3 => json!({"key": "rack", "operator": dice.pick(&["Gt", "Lt"]), "values": [dice.number(1..=4).to_string()]}),
        _ => {
            json!({"key": HOST, "operator": dice.pick(&["In", "NotIn"]), "values": [node_name(dice), node_name(dice)]})
        }
    };
    let field = |dice: &mut Dice| json!([{"key": "metadata.name", "operator": dice.pick(&["In", "NotIn"]), "values": [node_name(dice)]}]);
    json!({"matchExpressions": dice.maybe(90, |dice| dice.list(1..=2, expression)), "matchFields": dice.maybe(15, field)})
}

fn pod_selector(dice: &mut Dice) -> Value {
    match dice.number(1..=10) {
        ..=6 => json!({"matchLabels": {"app": dice.pick(&APPS)}}),
        7 => {
            json!({"matchExpressions": [{"key": "app", "operator": dice.pick(&["In", "NotIn"]), "values": dice.some(&APPS)}]})
        }
        8 => json!({"matchExpressions": [{"key": "tier", "operator": dice.pick(&["Exists", "DoesNotExist"])}]}),
        _ => json!({"matchLabels": {"tier": dice.pick(&["front", "back"])}}),
    }
}

fn pod_term(dice: &mut Dice) -> Value {
    let mut term = json!({
        "topologyKey": dice.pick(&TOPOLOGY_KEYS),
        "labelSelector": dice.maybe(96, |dice| if dice.chance(4) { json!({}) } else { pod_selector(dice) }),
        "namespaces": dice.maybe(20, |dice| dice.some(&NAMESPACES)),
        "namespaceSelector": dice.maybe(20, |dice| json!({"matchLabels": dice.maybe(70, |dice| json!({"team": dice.pick(&["x", "y"])}))})),
    });
    if term["labelSelector"].is_object() && dice.chance(15) {
        term[dice.pick(&["matchLabelKeys", "mismatchLabelKeys"])] = json!(["revision"]);
    }
    term
}

fn spread(dice: &mut Dice) -> Vec<Value> {
    let keys = dice.some(&[HOST, ZONE, "rack"]);
    let constraint = |key| {
        let is_hard = dice.chance(85);
        json!({
            "topologyKey": key, "maxSkew": dice.pick(&[1, 1, 2]), "labelSelector": pod_selector(dice),
            "whenUnsatisfiable": if is_hard { "DoNotSchedule" } else { "ScheduleAnyway" },
            "minDomains": dice.maybe(if is_hard { 20 } else { 0 }, |dice| dice.number(2..=5)),
            "nodeAffinityPolicy": dice.maybe(30, |dice| dice.pick(&["Honor", "Ignore"])),
            "nodeTaintsPolicy": dice.maybe(40, |dice| dice.pick(&["Honor", "Ignore"])),
            "matchLabelKeys": dice.maybe(15, |_| ["revision"]),
        })
    };
    keys.into_iter().map(constraint).collect()
}

/// Of a claim that waits for its pod.
pub fn claim_spec(dice: &mut Dice) -> Value {
    json!({
        "storageClassName": dice.pick(&WAITING_CLASSES), "accessModes": [dice.pick(&["ReadWriteOnce", "ReadWriteMany"])],
        "resources": {"requests": {"storage": format!("{}Gi", dice.number(1..=4))}},
        "selector": dice.maybe(10, |dice| json!({"matchLabels": {"tier": dice.pick(&["fast", "slow"])}})),
    })
}

fn volumes(dice: &mut Dice, role: Role) -> Vec<Value> {
    let numbers = dice.some(&Vec::from_iter(0..CLAIMS));
    let volume = |number: usize| match role == Role::Incoming && dice.chance(20) {
        true => json!({"name": format!("v{number}"), "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec(dice)}}}),
        false => {
            json!({"name": format!("v{number}"), "persistentVolumeClaim": {"claimName": format!("claim-{number}")}})
        }
    };
    numbers.into_iter().map(volume).collect()
}

fn add_device_claims(dice: &mut Dice, pod: &mut Value) {
    let numbers = dice.some(&Vec::from_iter(0..DEVICE_CLAIMS));
    if numbers.len() > 1 || numbers.contains(&SUBTLE_CLAIM) {
        pod["metadata"]["annotations"] = json!({SUBTLE: ""});
    }
    let claim = |number| json!({"name": format!("g{number}"), (dice.pick(&["resourceClaimName", "resourceClaimTemplateName"])): format!("gpus-{number}")});
    pod["spec"]["resourceClaims"] = numbers.into_iter().map(claim).collect();
}
