//! Where a volume can be used.

use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::interner::Interner;
use super::node::{HOSTNAME, Node};
use super::requirement::{Operator, Required, Requirement, Term};
use super::uid::stable_hash;

/// A PersistentVolume, and the nodes that can reach it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "RawVolume")]
pub struct PersistentVolume {
    pub name: Arc<str>,
    /// A node must match one of these. With none, any node will do.
    pub(super) terms: Arc<[Term]>,
    /// The claim that it is bound to.
    claim: Option<ClaimId>,
    /// It offers neither ReadWriteOnce nor ReadWriteOncePod, so no claim that is bound to it asks for those.
    is_shared: bool,
    is_deleted: bool,
}

impl PersistentVolume {
    pub(crate) fn is_reached_from(&self, node: &Node) -> bool {
        self.terms.is_empty() || self.terms.iter().any(|term| term.matches(node.into()))
    }

    /// Whether it asks for the node by its hostname, or by its name under any key, as CSI drivers of local disks do. No
    /// other node is then taken to reach it.
    pub(crate) fn is_local_to(&self, node: &Node) -> bool {
        let names_it = |it: &Requirement| {
            let own = if it.key == HOSTNAME { node.label(HOSTNAME) } else { Some(&*node.name) };
            it.operator == Operator::In && it.values.single().is_some_and(|value| Some(value) == own)
        };
        !self.terms.is_empty() && self.terms.iter().all(|term| term.requirements().any(names_it))
    }
}

/// The same for lists of volumes that the same nodes reach, such as those of one zone.
pub(crate) fn reach_hash(volumes: &[PersistentVolume]) -> u64 {
    stable_hash(Vec::from_iter(volumes.iter().map(|volume| &volume.terms)))
}

/// A hash of a PersistentVolumeClaim's namespace and name, which is the same in every process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ClaimId(u64);

impl ClaimId {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self(stable_hash((namespace, name)))
    }
}

/// The volumes that are bound, by their claims.
#[derive(Clone, Debug, Default)]
pub struct Volumes {
    by_claim: HashMap<ClaimId, Arc<PersistentVolume>>,
    terms: Interner<[Term]>,
}

impl Volumes {
    /// An equal volume that shares its terms with those seen before, such as the others of its zone.
    pub fn share(&mut self, mut volume: PersistentVolume) -> Arc<PersistentVolume> {
        self.terms.share(&mut volume.terms);
        Arc::new(volume)
    }

    pub fn add(&mut self, volume: &Arc<PersistentVolume>) {
        self.by_claim.extend(volume.claim.map(|claim| (claim, volume.clone())));
    }

    pub fn remove(&mut self, volume: &PersistentVolume) {
        if let Some(claim) =
            volume.claim.filter(|claim| self.by_claim.get(claim).is_some_and(|it| it.name == volume.name))
        {
            self.by_claim.remove(&claim);
        }
    }

    /// The volumes of these claims that not every node can reach.
    pub(crate) fn limiting(&self, claims: &[ClaimId]) -> Vec<PersistentVolume> {
        let bound = claims.iter().filter_map(|claim| self.by_claim.get(claim).map(Arc::as_ref));
        bound.filter(|it| !it.terms.is_empty()).cloned().collect()
    }

    /// Whether pods on two nodes may use all of these claims at once.
    pub(crate) fn are_shared(&self, claims: &[ClaimId]) -> bool {
        claims.iter().all(|claim| self.by_claim.get(claim).is_some_and(|volume| volume.is_shared))
    }

    /// A volume of these claims that is being deleted.
    pub(crate) fn deleted(&self, claims: &[ClaimId]) -> Option<&PersistentVolume> {
        claims.iter().filter_map(|claim| self.by_claim.get(claim).map(Arc::as_ref)).find(|volume| volume.is_deleted)
    }

    pub(crate) fn count_bound(&self, claims: &[ClaimId]) -> usize {
        claims.iter().filter(|claim| self.by_claim.contains_key(claim)).count()
    }
}

#[derive(Deserialize)]
struct RawVolume {
    metadata: RawMetadata,
    spec: RawSpec,
    status: Option<RawStatus>,
}

#[derive(Deserialize)]
struct RawStatus {
    phase: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawClaim {
    namespace: String,
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawMetadata {
    name: String,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawSpec {
    node_affinity: Option<RawAffinity>,
    claim_ref: Option<RawClaim>,
    access_modes: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct RawAffinity {
    required: Option<Required>,
}

impl From<RawVolume> for PersistentVolume {
    fn from(raw: RawVolume) -> Self {
        let required = raw.spec.node_affinity.and_then(|affinity| affinity.required);
        // A volume whose claim was deleted still names it, and a new claim may have that name.
        let is_released = matches!(raw.status.and_then(|status| status.phase).as_deref(), Some("Released" | "Failed"));
        let claim =
            raw.spec.claim_ref.filter(|_| !is_released).map(|claim| ClaimId::new(&claim.namespace, &claim.name));
        let is_shared = raw.spec.access_modes.is_some_and(|modes| modes.iter().all(|mode| mode.ends_with("Many")));
        Self {
            name: raw.metadata.name.into(),
            terms: required.unwrap_or_default().terms.into(),
            claim,
            is_shared,
            is_deleted: raw.metadata.deletion_timestamp.is_some(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_volume_is_local_only_if_every_term_asks_for_the_one_node() {
        let node = Node::new("n1.internal", [(HOSTNAME.into(), "n1".into())].into(), Vec::new());
        let term = |key: &str, operator: &str, values: &[&str]| json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
        for (terms, is_local) in [
            (vec![term(HOSTNAME, "In", &["n1"])], true),
            (vec![term("example.com/node", "In", &["n1.internal"])], true),
            (vec![term(HOSTNAME, "In", &["n2"])], false),
            (vec![term(HOSTNAME, "In", &["n1", "n2"])], false),
            (vec![term(HOSTNAME, "NotIn", &["n1"])], false),
            (vec![term(HOSTNAME, "In", &["n1"]), term("zone", "In", &["a"])], false),
            (vec![], false),
        ] {
            let spec = json!({"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}});
            let volume: PersistentVolume = from_value(json!({"metadata": {"name": "data"}, "spec": spec})).unwrap();
            assert_eq!(volume.is_local_to(&node), is_local, "{spec}");
        }
    }
}
