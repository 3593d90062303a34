//! A PersistentVolume, and where it can be used.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use valet_api::Labels;

use super::claim::ClaimSpec;
use super::node::{HOSTNAME, Node};
use super::storage_class::csi_driver_of;
use crate::json::or_default;
use crate::k8s::{Key, NodeLabels, Operator, Quantity, Required, Requirement, Term, names, stable_hash};

/// On a volume, each of these limits it to the nodes that have the same.
pub(crate) const TOPOLOGY_LABELS: [&str; 4] = [
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
];

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "RawVolume")]
pub struct PersistentVolume {
    pub(crate) name: Box<str>,
    /// A node must match one of these. With none, any node will do.
    pub(crate) terms: Box<[Term]>,
    labels: Labels,
    /// The claim that it is bound to, or is set aside for.
    pub(crate) claim: Option<Key>,
    pub(crate) modes: AccessModes,
    pub(crate) capacity: Quantity,
    class: Box<str>,
    attributes_class: Option<Box<str>>,
    is_block: bool,
    is_available: bool,
    pub(crate) is_deleted: bool,
    /// Its CSI driver, and a hash of the handle by which that knows it.
    pub(crate) handle: Option<(Box<str>, u64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Option<Vec<String>>")]
pub(crate) struct AccessModes(u8);

impl AccessModes {
    const NAMES: [&str; 4] = ["ReadWriteOnce", "ReadWriteOncePod", "ReadOnlyMany", "ReadWriteMany"];
    const ONCE: u8 = 0b1;
    const ONCE_POD: u8 = 0b10;

    pub fn is_for_one_pod(self) -> bool {
        self.0 & Self::ONCE_POD != 0
    }

    /// It is ReadWriteOnce and nothing else.
    pub fn is_for_one_node(self) -> bool {
        self.0 == Self::ONCE
    }

    /// It has a mode, and neither ReadWriteOnce nor ReadWriteOncePod.
    pub fn is_shared(self) -> bool {
        self.0 != 0 && self.0 & (Self::ONCE | Self::ONCE_POD) == 0
    }

    fn includes(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl From<Option<Vec<String>>> for AccessModes {
    fn from(modes: Option<Vec<String>>) -> Self {
        let bits = modes.into_iter().flatten().filter_map(|mode| Self::NAMES.iter().position(|name| *name == mode));
        Self(bits.fold(0, |all, bit| all | 1 << bit))
    }
}

impl PersistentVolume {
    pub(crate) fn is_reached_from(&self, node: &Node) -> bool {
        self.has_affinity_to(node.into()) && self.is_in_zone_of(node)
    }

    pub(crate) fn has_affinity_to(&self, node: NodeLabels) -> bool {
        self.terms.is_empty() || self.terms.iter().any(|term| term.matches(node))
    }

    /// A node with no zone or region at all is taken to be in a cluster of one zone.
    pub(crate) fn is_in_zone_of(&self, node: &Node) -> bool {
        let has_one_of = |(key, zones): (&str, &str)| {
            let own = node.label(key).or_else(|| node.label(names::current(key)));
            own.is_some_and(|own| zones.split("__").any(|zone| zone == own))
        };
        self.zones().all(has_one_of) || TOPOLOGY_LABELS.iter().all(|key| node.label(key).is_none())
    }

    /// Its labels of zone and region. A value lists several with `__` between them.
    fn zones(&self) -> impl Iterator<Item = (&str, &str)> {
        TOPOLOGY_LABELS.into_iter().filter_map(|key| Some((key, &**self.labels.get(key)?)))
    }

    /// The keys of the node's labels that [`Self::is_in_zone_of`] reads.
    pub(crate) fn zone_keys(&self) -> &'static [&'static str] {
        if self.zones().next().is_some() { &TOPOLOGY_LABELS } else { &[] }
    }

    /// Whether some node might not reach it.
    pub(crate) fn is_limiting(&self) -> bool {
        !self.terms.is_empty() || self.zones().next().is_some()
    }

    /// Whether the scheduler could bind the claim to it, for a node that reaches it.
    pub(crate) fn suits(&self, key: &Key, claim: &ClaimSpec, class: &str) -> bool {
        let is_free_for_it = self.is_available
            && self.modes.includes(claim.modes)
            && claim.selector.as_ref().is_some_and(|selector| selector.matches(&self.labels));
        *self.class == *class
            && self.claim.as_ref().map_or(is_free_for_it, |own| own == key)
            && self.capacity >= claim.size
            && (self.is_block, &self.attributes_class) == (claim.is_block, &claim.attributes_class)
            && !self.is_deleted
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
pub(crate) fn reach_hash(volumes: &[Arc<PersistentVolume>]) -> u64 {
    stable_hash(Vec::from_iter(volumes.iter().map(|volume| (&volume.terms, Vec::from_iter(volume.zones())))))
}

#[derive(Deserialize)]
struct RawVolume {
    metadata: RawMetadata,
    spec: RawSpec,
    status: Option<RawStatus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawMetadata {
    name: Box<str>,
    #[serde(default, deserialize_with = "or_default")]
    labels: Labels,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawSpec {
    node_affinity: Option<RawAffinity>,
    claim_ref: Option<RawClaim>,
    access_modes: AccessModes,
    capacity: Option<RawCapacity>,
    storage_class_name: Box<str>,
    volume_attributes_class_name: Option<Box<str>>,
    volume_mode: Option<String>,
    csi: Option<RawCsi>,
    aws_elastic_block_store: Option<IgnoredAny>,
    gce_persistent_disk: Option<IgnoredAny>,
    azure_disk: Option<IgnoredAny>,
    cinder: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct RawAffinity {
    required: Option<Required>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawClaim {
    namespace: String,
    name: String,
}

#[derive(Deserialize)]
struct RawCapacity {
    storage: Option<Quantity>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawCsi {
    driver: Box<str>,
    volume_handle: String,
}

#[derive(Deserialize)]
struct RawStatus {
    phase: Option<String>,
}

impl RawSpec {
    /// The plugin of Kubernetes' own that it is written for, if a CSI driver has taken over from that.
    fn migrated_plugin(&self) -> Option<&'static str> {
        let plugins = [
            (self.aws_elastic_block_store, "kubernetes.io/aws-ebs"),
            (self.gce_persistent_disk, "kubernetes.io/gce-pd"),
            (self.azure_disk, "kubernetes.io/azure-disk"),
            (self.cinder, "kubernetes.io/cinder"),
        ];
        plugins.into_iter().find_map(|(source, plugin)| source.map(|_| plugin))
    }
}

impl From<RawVolume> for PersistentVolume {
    fn from(RawVolume { metadata, spec, status }: RawVolume) -> Self {
        let phase = status.and_then(|status| status.phase).unwrap_or_default();
        let migrated = spec.migrated_plugin().map(|plugin| (csi_driver_of(plugin).into(), stable_hash(&metadata.name)));
        // A volume whose claim was deleted still names it, and a new claim may have that name.
        let claim = spec.claim_ref.filter(|_| phase != "Released" && phase != "Failed");
        Self {
            terms: spec.node_affinity.and_then(|affinity| affinity.required).unwrap_or_default().terms.into(),
            claim: claim.map(|claim| Key::new(Some(&claim.namespace), &claim.name)),
            modes: spec.access_modes,
            capacity: spec.capacity.and_then(|capacity| capacity.storage).unwrap_or_default(),
            class: spec.storage_class_name,
            attributes_class: spec.volume_attributes_class_name,
            is_block: spec.volume_mode.as_deref() == Some("Block"),
            is_available: phase == "Available",
            is_deleted: metadata.deletion_timestamp.is_some(),
            handle: spec.csi.map(|csi| (csi.driver, stable_hash(csi.volume_handle))).or(migrated),
            labels: metadata.labels,
            name: metadata.name,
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
