//! The mark on a Deployment's pod that runs outside its ReplicaSet while its replacement starts.
//!
//! Without its `pod-template-hash` the pod is no longer its ReplicaSet's, which then makes another. The Deployment becomes its
//! owner meanwhile, so that budgets and drains still take it for a managed pod, and it goes if the Deployment does.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use valet_api::keys::REPLACED;

use crate::k8s::OwnerReference;
use crate::k8s::controllers::TEMPLATE_HASH_LABEL;

/// A longer annotation is not valet's.
const MAX_BYTES: usize = 3 << 10;

/// It holds all that is needed to give the pod back, so that anyone can do so without the record of its move.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Replaced {
    /// The policy, or the command.
    pub by: String,
    /// For the Event, once the pod is evicted.
    pub(crate) why: String,
    pub time: Timestamp,
    /// Of a move that no policy records: when it counts as abandoned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) until: Option<Timestamp>,
    pub(crate) replicas: u32,
    pub(crate) hash: String,
    pub(crate) replica_set: Named,
    pub(crate) deployment: Named,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Named {
    name: String,
    pub uid: String,
}

impl From<&OwnerReference> for Named {
    fn from(owner: &OwnerReference) -> Self {
        Self { name: owner.name.clone(), uid: owner.uid.clone() }
    }
}

impl Replaced {
    /// `owner` is the pod's controller, which is gone if the Deployment was deleted without its dependents. A template can
    /// have the annotation too, and its pods then have a ReplicaSet.
    pub(super) fn parse(annotation: &str, owner: Option<&OwnerReference>) -> Option<Self> {
        let mark: Self = serde_json::from_str(Some(annotation).filter(|text| text.len() <= MAX_BYTES)?).ok()?;
        owner.is_none_or(|owner| owner.uid == mark.deployment.uid).then_some(mark)
    }

    /// The ReplicaSet that the pod has left.
    pub(super) fn former_owner(&self) -> OwnerReference {
        let Named { name, uid } = self.replica_set.clone();
        OwnerReference { api_version: "apps/v1".into(), kind: "ReplicaSet".into(), name, uid, controller: true }
    }

    /// The label selector for the pods of that ReplicaSet.
    pub fn siblings(&self) -> String {
        format!("{TEMPLATE_HASH_LABEL}={}", self.hash)
    }

    /// The strategic merge patch that takes this version of the pod out of its ReplicaSet.
    pub fn release(&self, version: &str) -> Value {
        let Named { name, uid } = &self.deployment;
        let owner =
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "uid": uid, "controller": true});
        json!({"metadata": {
            "resourceVersion": version,
            "labels": {TEMPLATE_HASH_LABEL: null, REPLACED: "true"},
            "annotations": {REPLACED: json!(self).to_string()},
            "ownerReferences": [{"$patch": "delete", "uid": self.replica_set.uid}, owner],
        }})
    }

    /// The one that gives it back. If the ReplicaSet is gone or has too many pods by then, Kubernetes sees to that.
    pub fn give_back(&self, version: &str) -> Value {
        let Named { name, uid } = &self.replica_set;
        let owner = json!({
            "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": uid, "controller": true, "blockOwnerDeletion": true,
        });
        json!({"metadata": {
            "resourceVersion": version,
            "labels": {TEMPLATE_HASH_LABEL: self.hash, REPLACED: null},
            "annotations": {REPLACED: null},
            "ownerReferences": [{"$patch": "delete", "uid": self.deployment.uid}, owner],
        }})
    }
}
