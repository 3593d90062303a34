//! A PersistentVolumeClaim, and the template of one.

use std::fmt;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::volume::AccessModes;
use crate::json::or_default;
use crate::k8s::{OwnerReference, Quantity, Selector, Uid};

const MAX_NAME: usize = 253;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "RawClaim")]
pub(crate) struct Claim {
    pub spec: ClaimSpec,
    /// The volume that it is bound to, or is about to be.
    pub volume: Option<Box<str>>,
    pub is_bound: bool,
    /// Its volume is gone.
    pub is_lost: bool,
    pub is_deleted: bool,
    /// The node for which its volume is being provisioned.
    pub selected_node: Option<Box<str>>,
    /// The garbage collector deletes the claim after this pod.
    pub owning_pod: Option<Uid>,
}

/// What a claim asks of its volume.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ClaimSpec {
    /// A new claim that names none gets the default class.
    pub class: Option<Box<str>>,
    pub attributes_class: Option<Box<str>>,
    pub modes: AccessModes,
    pub size: Quantity,
    pub is_block: bool,
    /// `None` selects no volume: it was too large to keep.
    pub selector: Option<Selector>,
}

/// Of an ephemeral volume, or of a StatefulSet.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "RawClaim")]
pub(crate) struct ClaimTemplate {
    name: Box<str>,
    pub is_ephemeral: bool,
    pub spec: ClaimSpec,
}

impl ClaimTemplate {
    pub(super) fn of_ephemeral_volume(&self, volume: &str) -> Self {
        Self { name: short(volume), is_ephemeral: true, spec: self.spec.clone() }
    }

    pub(super) fn claim_name(&self, pod: &str) -> String {
        if self.is_ephemeral { format!("{pod}-{}", self.name) } else { format!("{}-{pod}", self.name) }
    }

    /// About how much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        let requirements = self.spec.selector.iter().flat_map(Selector::requirements);
        500 + requirements.map(|requirement| 200 + requirement.key.len() + requirement.values.bytes()).sum::<usize>()
    }
}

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
    #[serde(default, deserialize_with = "or_default")]
    metadata: RawMetadata,
    #[serde(default, deserialize_with = "or_default")]
    spec: RawSpec,
    status: Option<RawStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawMetadata {
    name: String,
    #[serde(deserialize_with = "or_default")]
    annotations: RawAnnotations,
    deletion_timestamp: Option<IgnoredAny>,
    owner_references: Option<Vec<OwnerReference>>,
}

#[derive(Default, Deserialize)]
struct RawAnnotations {
    #[serde(rename = "pv.kubernetes.io/bind-completed")]
    bind_completed: Option<IgnoredAny>,
    #[serde(rename = "volume.kubernetes.io/selected-node")]
    selected_node: Option<String>,
    #[serde(rename = "volume.beta.kubernetes.io/storage-class")]
    class: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawSpec {
    access_modes: AccessModes,
    resources: Option<RawResources>,
    selector: Option<Box<RawValue>>,
    storage_class_name: Option<String>,
    volume_attributes_class_name: Option<String>,
    volume_mode: Option<String>,
    volume_name: Option<String>,
}

#[derive(Deserialize)]
struct RawResources {
    requests: Option<RawRequests>,
}

#[derive(Deserialize)]
struct RawRequests {
    storage: Option<Quantity>,
}

#[derive(Deserialize)]
struct RawStatus {
    phase: Option<String>,
}

/// The API server does not limit all of a claim's names. One that is cut here names nothing either way.
fn short(name: &str) -> Box<str> {
    name[..name.floor_char_boundary(MAX_NAME + 1)].into()
}

impl RawClaim {
    fn claim_spec(&self) -> ClaimSpec {
        let spec = &self.spec;
        let requests = spec.resources.as_ref().and_then(|resources| resources.requests.as_ref());
        ClaimSpec {
            class: self.metadata.annotations.class.as_deref().or(spec.storage_class_name.as_deref()).map(short),
            attributes_class: spec.volume_attributes_class_name.as_deref().filter(|name| !name.is_empty()).map(short),
            modes: spec.access_modes,
            size: requests.and_then(|requests| requests.storage).unwrap_or_default(),
            is_block: spec.volume_mode.as_deref() == Some("Block"),
            selector: spec.selector.as_deref().map_or(Some(Selector::default()), Selector::decode_short),
        }
    }
}

impl From<RawClaim> for Claim {
    fn from(raw: RawClaim) -> Self {
        let RawMetadata { annotations, deletion_timestamp, owner_references, .. } = &raw.metadata;
        let volume = raw.spec.volume_name.as_deref().filter(|name| !name.is_empty()).map(short);
        let owning_pod = owner_references.iter().flatten().find(|owner| owner.kind == "Pod");
        Self {
            spec: raw.claim_spec(),
            is_bound: volume.is_some() && annotations.bind_completed.is_some(),
            volume,
            is_lost: raw.status.as_ref().is_some_and(|status| status.phase.as_deref() == Some("Lost")),
            is_deleted: deletion_timestamp.is_some(),
            selected_node: annotations.selected_node.as_deref().map(short),
            owning_pod: owning_pod.map(|owner| Uid::new(&owner.uid)),
        }
    }
}

impl From<RawClaim> for ClaimTemplate {
    fn from(raw: RawClaim) -> Self {
        Self { name: short(&raw.metadata.name), is_ephemeral: false, spec: raw.claim_spec() }
    }
}
