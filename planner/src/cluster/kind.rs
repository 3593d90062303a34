//! The kinds of Kubernetes' own that a [`ClusterState`](super::ClusterState) holds.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Namespace,
    Node,
    Deployment,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    DaemonSet,
    Job,
    CronJob,
    PodDisruptionBudget,
    PersistentVolumeClaim,
    PersistentVolume,
    StorageClass,
    CsiNode,
    CsiDriver,
    CsiStorageCapacity,
    VolumeAttachment,
    DeviceClass,
    ResourceSlice,
    ResourceClaim,
    ResourceClaimTemplate,
    Pod,
}

/// In the order of the enum, each with its API version, its name and its plural.
const KINDS: [(Kind, &str, &str, &str); 22] = [
    (Kind::Namespace, "v1", "Namespace", "namespaces"),
    (Kind::Node, "v1", "Node", "nodes"),
    (Kind::Deployment, "apps/v1", "Deployment", "deployments"),
    (Kind::ReplicaSet, "apps/v1", "ReplicaSet", "replicasets"),
    (Kind::ReplicationController, "v1", "ReplicationController", "replicationcontrollers"),
    (Kind::StatefulSet, "apps/v1", "StatefulSet", "statefulsets"),
    (Kind::DaemonSet, "apps/v1", "DaemonSet", "daemonsets"),
    (Kind::Job, "batch/v1", "Job", "jobs"),
    (Kind::CronJob, "batch/v1", "CronJob", "cronjobs"),
    (Kind::PodDisruptionBudget, "policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"),
    (Kind::PersistentVolumeClaim, "v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
    (Kind::PersistentVolume, "v1", "PersistentVolume", "persistentvolumes"),
    (Kind::StorageClass, "storage.k8s.io/v1", "StorageClass", "storageclasses"),
    (Kind::CsiNode, "storage.k8s.io/v1", "CSINode", "csinodes"),
    (Kind::CsiDriver, "storage.k8s.io/v1", "CSIDriver", "csidrivers"),
    (Kind::CsiStorageCapacity, "storage.k8s.io/v1", "CSIStorageCapacity", "csistoragecapacities"),
    (Kind::VolumeAttachment, "storage.k8s.io/v1", "VolumeAttachment", "volumeattachments"),
    (Kind::DeviceClass, "resource.k8s.io/v1", "DeviceClass", "deviceclasses"),
    (Kind::ResourceSlice, "resource.k8s.io/v1", "ResourceSlice", "resourceslices"),
    (Kind::ResourceClaim, "resource.k8s.io/v1", "ResourceClaim", "resourceclaims"),
    (Kind::ResourceClaimTemplate, "resource.k8s.io/v1", "ResourceClaimTemplate", "resourceclaimtemplates"),
    (Kind::Pod, "v1", "Pod", "pods"),
];

impl Kind {
    /// Those that replace an evicted pod, in ways that valet knows.
    pub const REPLACING_OWNERS: [Self; 5] =
        [Self::Deployment, Self::ReplicaSet, Self::ReplicationController, Self::StatefulSet, Self::Job];

    pub fn all() -> impl Iterator<Item = Self> {
        KINDS.into_iter().map(|(kind, ..)| kind)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|kind| kind.name() == name)
    }

    pub const fn api_version(self) -> &'static str {
        KINDS[self as usize].1
    }

    pub const fn name(self) -> &'static str {
        KINDS[self as usize].2
    }

    pub const fn plural(self) -> &'static str {
        KINDS[self as usize].3
    }

    /// Whether it has a template of pods.
    pub fn is_owner(self) -> bool {
        Self::REPLACING_OWNERS.contains(&self) || matches!(self, Self::DaemonSet | Self::CronJob)
    }

    /// Whether such an object can decide where the pods of another namespace go.
    pub fn bears_on_other_namespaces(self) -> bool {
        !Self::REPLACING_OWNERS.contains(&self) && !matches!(self, Self::CronJob | Self::PodDisruptionBudget)
    }

    pub fn is_namespaced(self) -> bool {
        use Kind::*;
        self.is_owner()
            || matches!(
                self,
                Pod | PodDisruptionBudget
                    | PersistentVolumeClaim
                    | CsiStorageCapacity
                    | ResourceClaim
                    | ResourceClaimTemplate
            )
    }
}

/// As a role names it.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.plural())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_finds_its_own_row() {
        assert!(Kind::all().enumerate().all(|(row, kind)| kind as usize == row));
    }
}
