//! Dynamic resource allocation: a pod names claims or their templates, and those name the classes of devices.

use std::fmt;

use foldhash::HashMap;
use serde::Deserialize;

use super::uid::stable_hash;
use crate::json::{bounded_list, or_default};

/// How many of a pod's claims are read, and how many classes of each. A list that reaches this may go on, and so counts
/// as asking for every class.
pub(crate) const MAX_READ: usize = 33;

/// An entry of a pod's `resourceClaims`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "RawClaimRef")]
pub struct ClaimRef {
    pub is_template: bool,
    pub name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawClaimRef {
    resource_claim_name: Option<String>,
    resource_claim_template_name: Option<String>,
}

impl From<RawClaimRef> for ClaimRef {
    fn from(RawClaimRef { resource_claim_name: claim, resource_claim_template_name: template }: RawClaimRef) -> Self {
        Self { is_template: template.is_some(), name: template.or(claim).unwrap_or_default() }
    }
}

impl fmt::Display for ClaimRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_template { "ResourceClaimTemplate" } else { "ResourceClaim" };
        write!(f, "{kind} {}", crate::text::quoted(&self.name))
    }
}

/// Those that a ResourceClaim or a ResourceClaimTemplate asks for, each as the hash of its name.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "RawClaim")]
pub struct DeviceClasses(Box<[u64]>);

#[derive(Deserialize)]
struct RawClaim {
    spec: RawSpec,
}

#[derive(Deserialize)]
struct RawSpec {
    /// A template has the claim's.
    spec: Option<Box<RawSpec>>,
    #[serde(default, deserialize_with = "or_default")]
    devices: RawDevices,
}

#[derive(Default, Deserialize)]
struct RawDevices {
    #[serde(default, deserialize_with = "bounded_list")]
    requests: Vec<RawRequest>,
}

/// The class is in the request itself in `v1beta1`, and under `exactly` since.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawRequest {
    device_class_name: Option<String>,
    exactly: Option<RawChoice>,
    first_available: Option<Vec<RawChoice>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawChoice {
    device_class_name: String,
}

impl From<RawClaim> for DeviceClasses {
    fn from(RawClaim { spec }: RawClaim) -> Self {
        let names = spec.spec.as_deref().unwrap_or(&spec).devices.requests.iter().flat_map(|request| {
            let choices = request.exactly.iter().chain(request.first_available.iter().flatten());
            request.device_class_name.iter().chain(choices.map(|choice| &choice.device_class_name))
        });
        let mut seen = foldhash::HashSet::default();
        Self(names.map(stable_hash).filter(|hash| seen.insert(*hash)).take(MAX_READ).collect())
    }
}

impl DeviceClasses {
    pub(crate) fn has_any(&self, names: &[String]) -> bool {
        self.0.len() >= MAX_READ || names.iter().any(|name| self.0.contains(&stable_hash(name)))
    }
}

/// The claims and templates that are known, by a hash of their namespace, kind and name.
#[derive(Clone, Debug, Default)]
pub struct DeviceClaims(HashMap<u64, DeviceClasses>);

impl DeviceClaims {
    /// `None` forgets it.
    pub fn set(&mut self, namespace: &str, claim: &ClaimRef, classes: Option<DeviceClasses>) {
        let key = stable_hash((namespace, claim));
        drop(match classes {
            Some(classes) => self.0.insert(key, classes),
            None => self.0.remove(&key),
        });
    }

    pub(crate) fn get(&self, namespace: &str, claim: &ClaimRef) -> Option<&DeviceClasses> {
        self.0.get(&stable_hash((namespace, claim)))
    }
}
