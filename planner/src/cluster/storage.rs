//! Claims, volumes and their classes, and how they lead to each other.

use std::borrow::Cow;
use std::sync::Arc;

use super::claim::{Claim, ClaimSpec, DataAtRisk};
use super::pod::Pod;
use super::storage_class::{CsiDriver, CsiNode, StorageCapacity, StorageClass, VolumeAttachment};
use super::table::Table;
use super::volume::PersistentVolume;
use crate::k8s::Key;

#[derive(Clone, Debug, Default)]
pub struct Storage {
    pub(crate) claims: Table<Claim>,
    /// Those of manifests, which are yet to be created.
    pub(super) proposed_claims: Table<Claim>,
    pub(crate) volumes: Table<PersistentVolume>,
    pub(crate) classes: Table<StorageClass>,
    pub(crate) csi_nodes: Table<CsiNode>,
    pub(crate) drivers: Table<CsiDriver>,
    pub(crate) capacities: Table<StorageCapacity>,
    pub(crate) attachments: Table<VolumeAttachment>,
}

/// One of a pod's claims, with what it leads to.
pub(crate) struct PodClaim<'a> {
    pub key: Cow<'a, Key>,
    /// `None` if it does not exist.
    pub stored: Option<&'a Claim>,
    /// `None` if it neither exists nor is about to be made.
    pub spec: Option<&'a ClaimSpec>,
    pub class: Option<&'a StorageClass>,
    pub volume: Option<&'a Arc<PersistentVolume>>,
}

impl Storage {
    pub(crate) fn claims_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = PodClaim<'a>> {
        pod.claims().map(|(key, template)| {
            let stored = self.claims.get(&key).map(Arc::as_ref);
            let proposed = self.proposed_claims.get(&key).map(Arc::as_ref);
            let spec = stored.or(proposed).map(|claim| &claim.spec).or(template.map(|template| &template.spec));
            let class = match spec.and_then(|spec| spec.class.as_deref()) {
                Some(name) => self.classes.named(name).map(Arc::as_ref),
                None => self.default_class().filter(|_| stored.is_none()),
            };
            PodClaim { volume: self.volume_of(&key), key, stored, spec, class }
        })
    }

    fn default_class(&self) -> Option<&StorageClass> {
        let defaults = self.classes.values().filter(|class| class.default_since().is_some());
        defaults.max_by_key(|class| class.default_since()).map(Arc::as_ref)
    }

    fn volume_of(&self, claim: &Key) -> Option<&Arc<PersistentVolume>> {
        self.volumes.named(self.claims.get(claim)?.volume.as_ref()?)
    }

    /// The volumes of the pod's lasting claims that not every node can reach.
    pub(crate) fn limiting(&self, pod: &Pod) -> Vec<Arc<PersistentVolume>> {
        let volumes = pod.lasting_claims().iter().filter_map(|claim| self.volume_of(claim));
        volumes.filter(|volume| volume.is_limiting()).cloned().collect()
    }

    /// Whether pods on two nodes may use all of the pod's lasting claims at once.
    pub(crate) fn are_shared(&self, pod: &Pod) -> bool {
        pod.lasting_claims().iter().all(|claim| self.volume_of(claim).is_some_and(|volume| volume.modes.is_shared()))
    }

    /// What evicting the pod would do to its claims or their volumes, if it is any harm.
    pub(crate) fn risk_of_evicting(&self, pod: &Pod) -> Option<DataAtRisk> {
        // Kubernetes protects a claim only for the pods that have a node.
        let holds_claims = pod.node.is_some();
        pod.lasting_claims().iter().find_map(|key| match (self.claims.get(key), self.volume_of(key)) {
            (Some(claim), _) if claim.owning_pod == Some(pod.uid) => {
                Some(DataAtRisk::ClaimOwnedByPod(key.name().into()))
            }
            _ if !holds_claims => None,
            (None, _) => Some(DataAtRisk::ClaimMissing),
            (Some(claim), _) if claim.is_deleted => Some(DataAtRisk::ClaimDeleted(key.name().into())),
            (_, Some(volume)) if volume.is_deleted => Some(DataAtRisk::VolumeDeleted(volume.name.to_string())),
            _ => None,
        })
    }
}
