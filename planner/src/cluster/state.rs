//! All that valet knows of a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;

use super::devices::Devices;
use super::disruption_budget::DisruptionBudget;
use super::kind::Kind;
use super::namespace::Namespaces;
use super::node::Node;
use super::owner::Workload;
use super::owners::Owners;
use super::pod::Pod;
use super::pods::Pods;
use super::storage::Storage;
use super::table::{Change, Store, Table};
use crate::catalog::{Catalog, OutOfScope, Scope, Skip};
use crate::k8s::{ClaimRef, Key, OwnerReference, Uid};

/// References can form a circle. No real chain of owners is this long.
const MOST_OWNERS: usize = 8;

/// Lists, watches and tests all fill it through [`Self::set`]. A clone shares every record.
#[derive(Clone, Debug, Default)]
pub struct ClusterState {
    pub catalog: Catalog,
    pub namespaces: Namespaces,
    /// By name.
    pub nodes: Vec<Arc<Node>>,
    pub pods: Pods,
    pub owners: Owners,
    pub budgets: Table<DisruptionBudget>,
    pub storage: Storage,
    pub devices: Devices,
    /// The kinds of which it may lack objects.
    pub gaps: BTreeMap<Kind, Gap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    NotListed,
    /// A watch was cut off, so the objects are as they were before that.
    Relisting,
    /// Only those of one namespace have been read.
    OtherNamespaces,
    /// They may not be listed, or the cluster has no such API.
    Unavailable,
}

impl ClusterState {
    /// A cluster with no objects, and the chart's default scope.
    pub fn empty() -> Self {
        let mut cluster = Self::default();
        cluster.catalog.scope = Scope::chart_default();
        cluster
    }

    /// The same, of which nothing has been read yet.
    pub fn unlisted() -> Self {
        Self { gaps: Kind::all().map(|kind| (kind, Gap::NotListed)).collect(), ..Self::empty() }
    }

    /// Stores an object from its JSON, in place of the one of that key. `None` removes it.
    pub fn set(&mut self, kind: Kind, key: &Key, json: Option<&str>) -> serde_json::Result<Change> {
        if let Kind::ResourceClaim | Kind::ResourceClaimTemplate = kind {
            let claim = ClaimRef { is_template: kind == Kind::ResourceClaimTemplate, name: key.name().to_owned() };
            let classes = json.map(serde_json::from_str).transpose()?;
            self.catalog.device_claims.set(key.namespace().unwrap_or_default(), &claim, classes);
        }
        let change = self.store(kind).set(key, json)?;
        Ok(if kind == Kind::PodDisruptionBudget { change.min(Change::Detail) } else { change })
    }

    /// The same, under the key that the object has.
    pub fn add(&mut self, kind: Kind, json: &str) -> serde_json::Result<Change> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        #[derive(Deserialize)]
        struct Metadata {
            namespace: Option<String>,
            name: String,
        }
        let Object { metadata } = serde_json::from_str(json)?;
        let namespace = kind.is_namespaced().then(|| metadata.namespace.unwrap_or_default());
        self.set(kind, &Key::new(namespace.as_deref(), &metadata.name), Some(json))
    }

    /// Takes a manifest's claim or class as if it had been applied. One that exists stays, since its spec cannot change.
    pub fn propose(&mut self, kind: Kind, key: &Key, json: &str) -> serde_json::Result<Change> {
        match kind {
            Kind::PersistentVolumeClaim => self.storage.proposed_claims.set(key, Some(json)),
            Kind::ResourceClaim if self.devices.claims.get(key).is_some() => Ok(Change::Nothing),
            Kind::ResourceClaim | Kind::ResourceClaimTemplate | Kind::StorageClass | Kind::DeviceClass => {
                self.set(kind, key, Some(json))
            }
            _ => Ok(Change::Nothing),
        }
    }

    /// Removes the objects of a kind that fail the test.
    pub fn retain(&mut self, kind: Kind, stays: impl Fn(&Key) -> bool) {
        for key in self.store(kind).keys().into_iter().filter(|key| !stays(key)) {
            self.remove(kind, &key);
        }
    }

    pub fn remove(&mut self, kind: Kind, key: &Key) -> Change {
        // Nothing is decoded, so nothing can fail.
        self.set(kind, key, None).unwrap_or(Change::Nothing)
    }

    fn store(&mut self, kind: Kind) -> &mut dyn Store {
        let (storage, devices) = (&mut self.storage, &mut self.devices);
        match kind {
            Kind::Namespace => &mut self.namespaces,
            Kind::Node => &mut self.nodes,
            Kind::Pod => &mut self.pods,
            Kind::Deployment
            | Kind::ReplicaSet
            | Kind::ReplicationController
            | Kind::StatefulSet
            | Kind::DaemonSet
            | Kind::Job
            | Kind::CronJob => self.owners.of_kind(kind),
            Kind::PodDisruptionBudget => &mut self.budgets,
            Kind::PersistentVolumeClaim => &mut storage.claims,
            Kind::PersistentVolume => &mut storage.volumes,
            Kind::StorageClass => &mut storage.classes,
            Kind::CsiNode => &mut storage.csi_nodes,
            Kind::CsiDriver => &mut storage.drivers,
            Kind::CsiStorageCapacity => &mut storage.capacities,
            Kind::VolumeAttachment => &mut storage.attachments,
            Kind::DeviceClass => &mut devices.classes,
            Kind::ResourceSlice => &mut devices.slices,
            Kind::ResourceClaim => &mut devices.claims,
            Kind::ResourceClaimTemplate => &mut devices.templates,
        }
    }

    /// Whether it has none of the kind's objects because they could not be read, or have not been yet.
    pub fn lacks(&self, kind: Kind) -> bool {
        matches!(self.gaps.get(&kind), Some(Gap::NotListed | Gap::Unavailable))
    }

    /// The first of these kinds whose objects have not been read in every namespace.
    pub(crate) fn partly_read(&self, kinds: &[Kind]) -> Option<Kind> {
        kinds.iter().copied().find(|kind| self.gaps.get(kind).is_some_and(|gap| *gap != Gap::Relisting))
    }

    /// Whether a list of some kind is under way, or has yet to begin.
    pub fn is_listing(&self) -> bool {
        self.gaps.values().any(|gap| matches!(gap, Gap::NotListed | Gap::Relisting))
    }

    /// The pods, unless some may have come unseen, or what they are judged with has yet to be listed.
    pub fn current_pods(&self) -> Option<&Pods> {
        self.last_known_pods().filter(|_| self.gaps.get(&Kind::Pod) != Some(&Gap::Relisting))
    }

    /// The same as far as they are known, also while they are listed again.
    pub(crate) fn last_known_pods(&self) -> Option<&Pods> {
        (!self.lacks(Kind::Pod) && !self.gaps.values().any(|gap| *gap == Gap::NotListed)).then_some(&self.pods)
    }

    /// A kind that it lacks, and without which no move is safe.
    pub fn lacks_for_moves(&self) -> Option<Kind> {
        let others = [Kind::Pod, Kind::Namespace, Kind::PersistentVolume, Kind::PodDisruptionBudget];
        Kind::REPLACING_OWNERS.into_iter().chain(others).find(|kind| self.lacks(*kind))
    }

    pub(crate) fn node(&self, name: &str) -> Option<&Node> {
        Some(&self.nodes[self.nodes.binary_search_by_key(&name, |node| &node.name).ok()?])
    }

    /// `None` if the webhook is called for the namespace.
    pub fn out_of_scope(&self, namespace: &str) -> Option<OutOfScope> {
        self.catalog.scope.excludes(namespace, &self.namespaces.labels_of(namespace))
    }

    pub(crate) fn skips(&self, pod: &Pod) -> Option<Skip> {
        let class = if self.catalog.reads_pod_identity() { pod.exact_class() } else { pod.class.clone() };
        self.catalog.scope.skips(&class.namespace, &self.namespaces.labels_of(&class.namespace), &class.labels)
    }

    /// The pod's controlling owner, that one's, and so on, as far as the references show.
    pub fn owners_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a OwnerReference> {
        let namespace = &*pod.class.namespace;
        let above = move |owner: &&'a OwnerReference| match &*owner.kind {
            // A LeaderWorkerSet's workers belong to their leader.
            "Pod" => self.pods.get(namespace, &owner.name)?.class.owner.as_ref(),
            _ => self.owners.get(namespace, Uid::new(&owner.uid))?.controller.as_deref(),
        };
        std::iter::successors(pod.class.owner.as_ref(), above).take(MOST_OWNERS)
    }

    pub fn workload_of(&self, pod: &Pod) -> Workload {
        let (kind, name) = self.owners_of(pod).last().map_or(("Pod", &*pod.name), |top| (&top.kind, &top.name));
        Workload { namespace: pod.class.namespace.clone(), kind: kind.to_owned(), name: name.to_owned() }
    }
}

impl Store for Vec<Arc<Node>> {
    fn set(&mut self, key: &Key, json: Option<&str>) -> serde_json::Result<Change> {
        let new: Option<Node> = json.map(serde_json::from_str).transpose()?;
        let first = self.partition_point(|node| *node.name < *key.name());
        let is_known = self.get(first).is_some_and(|node| node.name == key.name());
        self.splice(first..first + usize::from(is_known), new.map(Arc::new));
        Ok(Change::Placement)
    }

    fn keys(&self) -> Vec<Key> {
        self.iter().map(|node| Key::new(None, &node.name)).collect()
    }
}
