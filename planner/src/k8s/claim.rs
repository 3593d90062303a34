//! Whether a PersistentVolumeClaim outlasts the pod that uses it.

use std::fmt;

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::object_meta::OwnerReference;
use super::pod::Pod;
use super::uid::Uid;
use super::volume::ClaimId;

/// A PersistentVolumeClaim. Its metadata is enough to decode it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "RawClaim")]
pub struct Claim {
    id: ClaimId,
    name: Box<str>,
    is_deleted: bool,
    /// The garbage collector deletes the claim after this pod.
    owning_pod: Option<Uid>,
}

/// The claims of a cluster, or of one namespace.
#[derive(Clone, Debug, Default)]
pub struct Claims(HashMap<ClaimId, Claim>);

/// Why a pod's replacement might not get the pod's data.
#[derive(Clone, Debug, PartialEq)]
pub enum DataAtRisk {
    /// Only its running pods hold this claim back.
    ClaimDeleted(String),
    ClaimOwnedByPod(String),
    ClaimMissing,
    /// The volume stays while it is bound, but may not be attached to another node.
    VolumeDeleted(String),
    ClaimsUnreadable,
}

impl Claims {
    pub fn add(&mut self, claim: Claim) {
        self.0.insert(claim.id, claim);
    }

    pub fn remove(&mut self, claim: &Claim) {
        self.0.remove(&claim.id);
    }

    /// What evicting the pod would do to its claims, if it is any harm.
    pub(crate) fn risk_of_evicting(&self, pod: &Pod) -> Option<DataAtRisk> {
        // Kubernetes protects a claim only for the pods that have a node.
        let holds_claims = pod.node.is_some();
        pod.lasting_claims().iter().find_map(|id| match self.0.get(id) {
            Some(claim) if claim.owning_pod == Some(pod.uid) => {
                Some(DataAtRisk::ClaimOwnedByPod(claim.name.to_string()))
            }
            Some(claim) if claim.is_deleted && holds_claims => Some(DataAtRisk::ClaimDeleted(claim.name.to_string())),
            None if holds_claims => Some(DataAtRisk::ClaimMissing),
            _ => None,
        })
    }
}

impl fmt::Display for DataAtRisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ClaimDeleted(name) => {
                write!(f, "its claim {name} is being deleted, so the volume would be released once the pod is gone")
            }
            Self::ClaimOwnedByPod(name) => write!(f, "the pod owns its claim {name}, which would be deleted with it"),
            Self::ClaimMissing => f.write_str("one of its claims is gone, so a replacement could not start"),
            Self::VolumeDeleted(name) => {
                write!(f, "its volume {name} is being deleted, so a replacement might not be able to attach it")
            }
            Self::ClaimsUnreadable => f.write_str("its claims cannot be listed, so its data may not outlast it"),
        }
    }
}

#[derive(Deserialize)]
struct RawClaim {
    metadata: RawMetadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawMetadata {
    namespace: String,
    name: String,
    deletion_timestamp: Option<IgnoredAny>,
    owner_references: Option<Vec<OwnerReference>>,
}

impl From<RawClaim> for Claim {
    fn from(RawClaim { metadata }: RawClaim) -> Self {
        let owning_pod = metadata.owner_references.iter().flatten().find(|owner| owner.kind == "Pod");
        Self {
            id: ClaimId::new(&metadata.namespace, &metadata.name),
            is_deleted: metadata.deletion_timestamp.is_some(),
            owning_pod: owning_pod.map(|owner| Uid::new(&owner.uid)),
            name: metadata.name.into(),
        }
    }
}
