//! Asks the API server about a replacement before any move begins, since only it knows all of admission.

use serde::Deserialize;
use serde_json::{Value, json};
use valet_api::keys::SUBSET_LABEL;

use super::quota;
use crate::cluster::{Kind, Owners, Pod};
use crate::drift::Replacement;
use crate::k8s::controllers::{POD_IDENTITY_LABELS, REVISION_LABEL};
use crate::k8s::{SchedulingSpec, Uid};
use crate::text;

#[derive(Clone, Debug)]
pub struct DryRun {
    /// The one that is to be replaced.
    pub pod: Pod,
    /// The kind and the name of the owner whose template the replacement is made from.
    pub owner: Option<(Kind, String)>,
    pub(super) subject: Uid,
    pub(super) rules_hash: u64,
    /// The pod's scheduling fields as they were before valet's admission.
    incoming: SchedulingSpec,
}

#[derive(Clone, Debug)]
pub enum DryRunAnswer {
    Accepted(Box<Pod>),
    /// A quota refuses it now, and would not once the old pod has gone.
    NeedsOldPodsQuota,
    Refused(String),
    /// The right to create pods is withheld, so the replacement is judged from its template.
    NotAllowed,
}

impl DryRunAnswer {
    /// `old` is the stored pod, and `quotas` are those of its namespace.
    pub fn of_refusal(answer: &str, old: &Value, quotas: &[Value]) -> Self {
        if quota::is_over_quota(answer) && quota::fits_in_place(answer, old, quotas) {
            return Self::NeedsOldPodsQuota;
        }
        // The pod's name is drawn anew each time, and would change the status for nothing.
        let answer = answer.split_once("\" is forbidden: ").map_or(answer, |(_, cause)| cause);
        Self::Refused(text::line(answer, 300))
    }

    pub fn of_pod(admitted: &Value) -> Self {
        match Pod::deserialize(admitted) {
            Ok(pod) => Self::Accepted(Box::new(pod)),
            Err(error) => Self::Refused(text::line(&format!("the admitted pod cannot be read: {error}"), 300)),
        }
    }
}

/// What an answer holds for: all pods of the owner, unless they differ.
pub(super) fn subject_of(pod: &Pod, owners: &Owners) -> Uid {
    let has_template = owners.of(&pod.class).is_some();
    let owner = pod.class.owner.as_ref().filter(|_| has_template && pod.ordinal().is_none());
    owner.map_or(pod.uid, |owner| Uid::new(&owner.uid))
}

impl DryRun {
    pub(super) fn new(pod: &Pod, replacement: &Replacement) -> Self {
        let owners = &replacement.cluster.owners;
        Self {
            pod: pod.clone(),
            owner: owners.of(&pod.class).map(|owner| (owner.kind, owner.name.to_string())),
            subject: subject_of(pod, owners),
            rules_hash: replacement.rules_hash(),
            incoming: replacement.incoming.clone(),
        }
    }

    /// The pod to create, from the stored pod and the stored owner.
    pub fn manifest(&self, old: &Value, owner: Option<&Value>) -> Value {
        let mut pod = owner.map_or_else(|| self.like(old), |owner| from_template(old, owner));
        let reference = self.pod.class.owner.as_ref().map(|owner| {
            json!({"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid, "controller": true})
        });
        let metadata = json!({
            // Its own name is taken.
            "generateName": format!("{}-", reference.as_ref().map_or("pod", |owner| owner["name"].as_str().unwrap_or_default())),
            "labels": pod["metadata"]["labels"], "annotations": pod["metadata"]["annotations"],
            "ownerReferences": Vec::from_iter(reference),
        });
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod["spec"].take()})
    }

    /// The pod itself, without what admission and the scheduler have given it.
    fn like(&self, old: &Value) -> Value {
        let (mut pod, incoming) = (old.clone(), &self.incoming);
        let spec = &mut pod["spec"];
        for given in ["nodeName", "ephemeralContainers", "priority", "preemptionPolicy", "overhead"] {
            spec[given].take();
        }
        spec["nodeSelector"] = json!(incoming.node_selector);
        spec["affinity"] = json!(incoming.affinity);
        spec["tolerations"] = json!(incoming.tolerations);
        spec["topologySpreadConstraints"] = json!(incoming.spread);
        spec["schedulerName"] = json!(incoming.scheduler_name);
        spec["priorityClassName"] = json!(incoming.priority_class_name);
        spec["runtimeClassName"] = json!(incoming.runtime_class_name);
        pod["metadata"]["labels"].as_object_mut().map(|labels| labels.remove(SUBSET_LABEL));
        pod
    }
}

/// With the labels and the claims that its controller would add.
fn from_template(old: &Value, owner: &Value) -> Value {
    let mut pod = owner["spec"]["template"].clone();
    for key in POD_IDENTITY_LABELS.into_iter().chain([REVISION_LABEL]) {
        if let Some(value) = old["metadata"]["labels"].get(key) {
            pod["metadata"]["labels"][key] = value.clone();
        }
    }
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let claims = list(&owner["spec"]["volumeClaimTemplates"]);
    let is_claim = |volume: &Value| claims.iter().any(|claim| claim["metadata"]["name"] == volume["name"]);
    let of_claims = list(&old["spec"]["volumes"]).into_iter().filter(is_claim);
    let others = list(&pod["spec"]["volumes"]).into_iter().filter(|volume| !is_claim(volume));
    pod["spec"]["volumes"] = of_claims.chain(others).collect();
    pod
}
