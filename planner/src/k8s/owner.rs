//! The workloads behind pods.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::object_meta::OwnerReference;
use super::owner_state::{OwnerState, RawSpec, RawStatus};
use super::pod::{Pod, PodClass};
use super::scheduling::SchedulingSpec;
use super::uid::Uid;

/// What people know a pod by: its ReplicaSet's Deployment, its Job's CronJob, its owner, or else the pod itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Workload {
    pub namespace: String,
    pub kind: String,
    pub name: String,
}

/// As kubectl takes it: `deployment/web`.
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.to_lowercase(), self.name)
    }
}

/// A Deployment, ReplicaSet, ReplicationController, StatefulSet, DaemonSet, Job or CronJob.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "RawOwner<SchedulingSpec>")]
pub struct Owner {
    uid: Uid,
    namespace: Option<Box<str>>,
    /// The Deployment or the CronJob above it.
    parent: Option<Box<OwnerReference>>,
    has_controller: bool,
    template: Option<Box<Template>>,
    pub(crate) state: OwnerState,
}

#[derive(Clone, Debug, PartialEq)]
struct Template {
    spec: SchedulingSpec,
    /// Where the template can change: the label that the pods of the present one have.
    revision: Option<(&'static str, String)>,
}

/// An [`Owner`] without its template, whose size a tenant chooses.
#[derive(Deserialize)]
#[serde(from = "RawOwner<IgnoredAny>")]
pub struct BoundedOwner(pub Owner);

/// The owners of pods, by uid.
#[derive(Clone, Debug, Default)]
pub struct Owners(HashMap<Uid, Arc<Owner>>);

impl Owners {
    pub fn add(&mut self, owner: impl Into<Arc<Owner>>) {
        let owner = owner.into();
        self.0.insert(owner.uid, owner);
    }

    pub fn remove(&mut self, owner: &Owner) {
        self.0.remove(&owner.uid);
    }

    pub fn workload_of(&self, pod: &Pod) -> Workload {
        let top = self.parent_of(&pod.class).or(pod.class.owner.as_ref());
        Workload {
            namespace: pod.class.namespace.clone(),
            kind: top.map_or("Pod", |top| &top.kind).to_owned(),
            name: top.map_or(&*pod.name, |top| &top.name).to_owned(),
        }
    }

    /// What keeps up the number of such pods: their Deployment, or else their owner.
    pub(crate) fn controller_of<'a>(&'a self, class: &'a PodClass) -> Option<&'a OwnerReference> {
        self.parent_of(class).filter(|parent| parent.kind == "Deployment").or(class.owner.as_ref())
    }

    /// Anyone can write a reference to an owner in another namespace, which Kubernetes does not follow.
    pub(crate) fn get(&self, namespace: &str, uid: Uid) -> Option<&Owner> {
        self.0.get(&uid).map(Arc::as_ref).filter(|owner| owner.namespace.as_deref().is_none_or(|own| own == namespace))
    }

    /// The template that the pods were made from, unless their owner is unknown or has a newer one.
    pub(crate) fn template_of(&self, class: &PodClass) -> Option<&SchedulingSpec> {
        let template = self.of(class)?.template.as_ref()?;
        let is_newer = |(key, revision): &(&str, String)| class.labels.get(*key).is_some_and(|own| own != revision);
        (!template.revision.as_ref().is_some_and(is_newer)).then_some(&template.spec)
    }

    /// The template that their replacements would be made from.
    pub(crate) fn latest_template_of(&self, class: &PodClass) -> Option<&SchedulingSpec> {
        Some(&self.of(class)?.template.as_ref()?.spec)
    }

    fn parent_of(&self, class: &PodClass) -> Option<&OwnerReference> {
        self.of(class)?.parent.as_deref()
    }

    fn of(&self, class: &PodClass) -> Option<&Owner> {
        self.get(&class.namespace, Uid::new(&class.owner.as_ref()?.uid))
    }
}

impl Owner {
    /// Whether it may have no pod now and make some later, with no controller above it to answer for them.
    pub fn may_be_idle(&self) -> bool {
        !self.has_controller && !self.state.has_pods && !self.state.is_over
    }

    /// Whether nothing that decides on an eviction differs.
    pub(crate) fn is_still(&self, earlier: &Self) -> bool {
        (self.uid, self.state) == (earlier.uid, earlier.state)
    }
}

#[derive(Deserialize)]
struct RawOwner<T> {
    metadata: RawMetadata,
    spec: RawSpec<T>,
    status: Option<RawStatus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawMetadata {
    uid: String,
    namespace: Option<Box<str>>,
    generation: Option<i64>,
    deletion_timestamp: Option<IgnoredAny>,
    annotations: Option<RawAnnotations>,
    owner_references: Option<Vec<OwnerReference>>,
}

#[derive(Deserialize)]
struct RawAnnotations {
    #[serde(rename = "deprecated.daemonset.template.generation")]
    template_generation: Option<String>,
}

impl<T> RawOwner<T> {
    fn without_template(&self) -> Owner {
        let Self { metadata, spec, status } = self;
        let controller = metadata.owner_references.iter().flatten().find(|owner| owner.controller);
        // The API server limits no field of a reference, but no real Deployment or CronJob has longer ones.
        let is_parent = |it: &&OwnerReference| {
            matches!((&*it.api_version, &*it.kind), ("apps/v1", "Deployment") | ("batch/v1", "CronJob"))
                && it.name.len().max(it.uid.len()) <= 253
        };
        let is_deleted = metadata.deletion_timestamp.is_some();
        Owner {
            uid: Uid::new(&metadata.uid),
            namespace: metadata.namespace.clone(),
            parent: controller.filter(is_parent).cloned().map(Box::new),
            has_controller: controller.is_some(),
            template: None,
            state: spec.state(metadata.generation, is_deleted, status.as_ref().unwrap_or(&RawStatus::default())),
        }
    }
}

impl From<RawOwner<IgnoredAny>> for BoundedOwner {
    fn from(raw: RawOwner<IgnoredAny>) -> Self {
        Self(raw.without_template())
    }
}

impl From<RawOwner<SchedulingSpec>> for Owner {
    fn from(raw: RawOwner<SchedulingSpec>) -> Self {
        let owner = raw.without_template();
        let of_stateful_set = raw.status.and_then(|it| Some(("controller-revision-hash", it.update_revision?)));
        let of_daemon_set =
            raw.metadata.annotations.and_then(|it| Some(("pod-template-generation", it.template_generation?)));
        let revision = of_stateful_set.or(of_daemon_set);
        Self { template: raw.spec.template.map(|it| Box::new(Template { spec: it.spec, revision })), ..owner }
    }
}
