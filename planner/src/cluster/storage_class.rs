//! The kinds of `storage.k8s.io`: where volumes can be made, and how many a node can attach.

use serde::Deserialize;
use valet_api::Labels;
use valet_api::v1alpha1::LabelSelector;

use super::node::Node;
use crate::json::or_default;
use crate::k8s::{Quantity, Selector};

/// The CSI driver that does a provisioner's work. Those of four clouds have taken over from Kubernetes' own plugins.
pub(super) fn csi_driver_of(provisioner: &str) -> &str {
    match provisioner {
        "kubernetes.io/aws-ebs" => "ebs.csi.aws.com",
        "kubernetes.io/gce-pd" => "pd.csi.storage.gke.io",
        "kubernetes.io/azure-disk" => "disk.csi.azure.com",
        "kubernetes.io/cinder" => "cinder.csi.openstack.org",
        other => other,
    }
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StorageClass {
    metadata: ClassMetadata,
    pub provisioner: String,
    volume_binding_mode: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    allowed_topologies: Vec<TopologyTerm>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClassMetadata {
    name: String,
    creation_timestamp: Option<String>,
    annotations: Option<ClassAnnotations>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct ClassAnnotations {
    #[serde(rename = "storageclass.kubernetes.io/is-default-class")]
    is_default: Option<String>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct TopologyTerm {
    #[serde(default)]
    match_label_expressions: Vec<TopologyRequirement>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct TopologyRequirement {
    key: String,
    values: Vec<String>,
}

impl StorageClass {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn driver(&self) -> &str {
        csi_driver_of(&self.provisioner)
    }

    /// For a class that is marked as the default, when it was created. Of several, the newest counts.
    pub(super) fn default_since(&self) -> Option<&str> {
        let is_default = self.metadata.annotations.as_ref()?.is_default.as_deref() == Some("true");
        is_default.then(|| self.metadata.creation_timestamp.as_deref().unwrap_or_default())
    }

    /// Whether its claims get their volume only once their pod has a node.
    pub fn waits_for_pod(&self) -> bool {
        self.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer")
    }

    pub fn can_provision_for(&self, node: &Node) -> bool {
        let is_met = |wanted: &TopologyRequirement| {
            node.label(&wanted.key).is_some_and(|own| wanted.values.iter().any(|value| value == own))
        };
        let matches = |term: &TopologyTerm| {
            !term.match_label_expressions.is_empty() && term.match_label_expressions.iter().all(is_met)
        };
        self.provisioner != "kubernetes.io/no-provisioner"
            && (self.allowed_topologies.is_empty() || self.allowed_topologies.iter().any(matches))
    }
}

#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct CsiDriver {
    spec: DriverSpec,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct DriverSpec {
    storage_capacity: Option<bool>,
}

impl CsiDriver {
    /// Whether the scheduler heeds its [`StorageCapacity`] objects.
    pub fn reports_capacity(&self) -> bool {
        self.spec.storage_capacity == Some(true)
    }
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(from = "RawCapacity")]
pub(crate) struct StorageCapacity {
    pub class: String,
    pub largest_volume: Option<Quantity>,
    /// `None` selects no node.
    pub nodes: Option<Selector>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawCapacity {
    storage_class_name: String,
    capacity: Option<Quantity>,
    maximum_volume_size: Option<Quantity>,
    node_topology: Option<LabelSelector>,
}

impl From<RawCapacity> for StorageCapacity {
    fn from(raw: RawCapacity) -> Self {
        Self {
            class: raw.storage_class_name,
            largest_volume: raw.maximum_volume_size.or(raw.capacity),
            nodes: raw.node_topology.map(|selector| Selector::compile(&Labels::new(), Some(&selector))),
        }
    }
}

#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct CsiNode {
    spec: NodeSpec,
}

#[derive(Debug, PartialEq, Deserialize)]
struct NodeSpec {
    #[serde(default, deserialize_with = "or_default")]
    drivers: Vec<NodeDriver>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct NodeDriver {
    name: String,
    allocatable: Option<Allocatable>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Allocatable {
    count: Option<usize>,
}

impl CsiNode {
    /// How many of the driver's volumes the node can attach.
    pub fn limit_of(&self, driver: &str) -> Option<usize> {
        self.spec.drivers.iter().find(|known| known.name == driver)?.allocatable.as_ref()?.count
    }
}

#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct VolumeAttachment {
    spec: AttachmentSpec,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct AttachmentSpec {
    node_name: String,
    source: AttachmentSource,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct AttachmentSource {
    persistent_volume_name: Option<String>,
}

impl VolumeAttachment {
    /// The names of the node and of the volume.
    pub fn ends(&self) -> Option<(&str, &str)> {
        Some((&self.spec.node_name, self.spec.source.persistent_volume_name.as_ref()?))
    }
}
