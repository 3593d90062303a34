//! What the API server, other webhooks and old manifests bring to a merge, and the generator does not.

use serde_json::{Value, json};
use valet_planner::Labels;

/// One bit for each.
#[derive(Clone, Copy)]
pub struct Oddities(pub u8);

impl Oddities {
    pub const FOREIGN_GATE: u8 = 1;
    pub const COPY_OF_A_SPLIT_POD: u8 = 2;
    pub const NODE_NAME: u8 = 4;
    pub const LABEL_WITH_TWO_NAMES: u8 = 8;
    pub const DEFAULT_TOLERATIONS: u8 = 16;
    pub const UNKNOWN_FIELDS: u8 = 32;
    pub const OTHER_OWNER: u8 = 64;
    pub const EARLIER_REVIEW: u8 = 128;

    const ZONES: [&str; 2] = ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"];

    pub fn has(self, oddity: u8) -> bool {
        self.0 & oddity != 0
    }

    pub fn pod(self, pod: Value) -> Value {
        let mut pod = self.reword(pod);
        if self.has(Self::FOREIGN_GATE) {
            push(&mut pod["spec"]["schedulingGates"], json!({"name": "example.com/quota"}));
        }
        if self.has(Self::COPY_OF_A_SPLIT_POD) {
            push(&mut pod["spec"]["schedulingGates"], json!({"name": "kube-valet.io/split"}));
            pod["metadata"]["labels"]["kube-valet.io/subset"] = "subset-0".into();
        }
        let spec = &mut pod["spec"];
        if self.has(Self::NODE_NAME) {
            spec["nodeName"] = "node-0".into();
        }
        if self.has(Self::LABEL_WITH_TWO_NAMES) && spec["nodeSelector"][Self::ZONES[0]].is_string() {
            spec["nodeSelector"][Self::ZONES[1]] = "a".into();
        }
        if self.has(Self::DEFAULT_TOLERATIONS) {
            for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
                let default =
                    json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
                push(&mut spec["tolerations"], default);
            }
        }
        if self.has(Self::UNKNOWN_FIELDS) {
            let node = "/affinity/nodeAffinity";
            let term = format!("{node}/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0");
            for path in ["/affinity", node, &format!("{term}/matchExpressions/0"), "/tolerations/0"] {
                if let Some(object) = spec.pointer_mut(path) {
                    object["future"] = json!({"list": ["text", 1]});
                }
            }
        }
        if self.has(Self::OTHER_OWNER) {
            spec["nodeSelector"]["owner"] = "b".into();
        }
        pod
    }

    /// A pod or a rule, with the generator's keys and times exchanged for those that the planner treats apart.
    pub fn reword(self, object: Value) -> Value {
        let changes = [
            (Self::LABEL_WITH_TWO_NAMES, "\"zone\"", format!("\"{}\"", Self::ZONES[0])),
            (Self::LABEL_WITH_TWO_NAMES, "example.com/disk", Self::ZONES[1].into()),
            (Self::DEFAULT_TOLERATIONS, "Seconds\":60", "Seconds\":300".into()),
        ];
        if !changes.iter().any(|change| self.has(change.0)) {
            return object;
        }
        let wanted = changes.iter().filter(|change| self.has(change.0));
        let text = wanted.fold(object.to_string(), |text, (_, old, new)| text.replace(old, new));
        serde_json::from_str(&text).expect("JSON")
    }

    pub fn node(self, mut labels: Labels) -> Labels {
        if let Some(zone) = labels.get("zone").cloned() {
            labels.extend(Self::ZONES.map(|key| (key.into(), zone.clone())));
        }
        labels.insert("owner".into(), if self.has(Self::OTHER_OWNER) { "b" } else { "a" }.into());
        labels
    }
}

fn push(list: &mut Value, entry: Value) {
    match list {
        Value::Array(entries) => entries.push(entry),
        _ => *list = json!([entry]),
    }
}
