//! Where a volume can be used.

use serde::Deserialize;

use super::requirement::{Required, Term};

/// A PersistentVolume, and the nodes that can reach it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "RawVolume")]
pub struct PersistentVolume {
    pub name: String,
    /// A node must match one of these. With none, any node will do.
    pub(super) terms: Vec<Term>,
}

#[derive(Deserialize)]
struct RawVolume {
    metadata: RawMetadata,
    spec: RawSpec,
}

#[derive(Deserialize)]
struct RawMetadata {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawSpec {
    node_affinity: Option<RawAffinity>,
}

#[derive(Deserialize)]
struct RawAffinity {
    required: Option<Required>,
}

impl From<RawVolume> for PersistentVolume {
    fn from(raw: RawVolume) -> Self {
        let required = raw.spec.node_affinity.and_then(|affinity| affinity.required);
        Self { name: raw.metadata.name, terms: required.unwrap_or_default().terms }
    }
}
