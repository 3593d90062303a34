//! What makes pods, and the workload that people know them by.

use std::fmt;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::kind::Kind;
use super::owner_state::{OwnerState, RawSpec, RawStatus};
use super::pod::{Pod, PodClass};
use crate::k8s::controllers::{GENERATION_LABEL, REVISION_LABEL};
use crate::k8s::{OwnerReference, Uid};

/// A pod's topmost controlling owner, or else the pod itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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
#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    pub(crate) kind: Kind,
    pub(crate) namespace: Box<str>,
    pub(crate) name: Box<str>,
    pub(super) uid: Uid,
    pub(super) controller: Option<Box<OwnerReference>>,
    /// `None` if it is unreadable, or if no pod will be made of it.
    pub(super) template: Option<Box<PodTemplate>>,
    pub(crate) first_ordinal: u32,
    pub(crate) state: OwnerState,
    /// Why it cannot create a pod, if its status says so.
    pub(crate) refusal: Option<Box<str>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct PodTemplate {
    pub pod: Pod,
    /// Of a StatefulSet or a DaemonSet: the label that the pods of this version have.
    revision: Option<(&'static str, String)>,
}

impl Owner {
    pub fn decode(kind: Kind, json: &str) -> serde_json::Result<Self> {
        let RawOwner { metadata, spec, status } = serde_json::from_str(json)?;
        let status = status.unwrap_or_default();
        let controller = metadata.owner_references.into_iter().flatten().find(|owner| owner.controller);
        let mut owner = Self {
            kind,
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name,
            uid: Uid::new(&metadata.uid),
            controller: controller.filter(OwnerReference::is_plausible).map(Box::new),
            template: None,
            refusal: status.refusal(),
            first_ordinal: spec.first_ordinal(),
            state: spec.state(metadata.generation, metadata.deletion_timestamp.is_some(), &status),
        };
        if owner.may_make_pods() {
            let of_stateful_set = status.update_revision.map(|revision| (REVISION_LABEL, revision));
            let generation = metadata.annotations.and_then(|annotations| annotations.template_generation);
            let revision = of_stateful_set.or(generation.map(|generation| (GENERATION_LABEL, generation)));
            let revision = revision.filter(|(_, value)| value.len() <= 63);
            owner.template = spec.into_template(&owner.namespace).map(|pod| Box::new(PodTemplate { pod, revision }));
        }
        Ok(owner)
    }

    /// Whether its template is worth keeping. Most ReplicaSets are old revisions, and a Deployment's are in them.
    fn may_make_pods(&self) -> bool {
        let is_old_revision = self.controller.is_some() && self.state.replicas == 0 && !self.state.has_pods;
        !self.state.is_over && !is_old_revision && (self.kind != Kind::Deployment || self.may_be_idle())
    }

    /// Whether it may have no pod now and make some later, with no controller above it to answer for them.
    pub(crate) fn may_be_idle(&self) -> bool {
        self.kind != Kind::DaemonSet && self.controller.is_none() && !self.state.has_pods && !self.state.is_over
    }

    pub fn kind_and_name(&self) -> (Kind, &str) {
        (self.kind, &self.name)
    }

    pub(crate) fn uid(&self) -> Uid {
        self.uid
    }

    pub(crate) fn workload(&self) -> Workload {
        Workload { namespace: self.namespace.to_string(), kind: self.kind.name().into(), name: self.name.to_string() }
    }

    /// What its next pod is made from.
    pub(crate) fn template(&self) -> Option<&Pod> {
        Some(&self.template.as_ref()?.pod).filter(|pod| !pod.class.is_stripped)
    }

    /// Whether its pods of this class were made from the template as it is now. `None` if that cannot be told.
    pub(crate) fn has_made(&self, class: &PodClass) -> Option<bool> {
        match &self.template.as_ref()?.revision {
            Some((key, revision)) => Some(class.labels.get(*key)? == revision),
            // A Job's template cannot change, and a Deployment makes a new ReplicaSet for each.
            None => (self.kind == Kind::Job || self.controller.is_some()).then_some(true),
        }
    }

    /// Whether nothing that decides on an eviction differs.
    pub(crate) fn is_still(&self, earlier: &Self) -> bool {
        (self.uid, self.state) == (earlier.uid, earlier.state)
    }
}

#[derive(Deserialize)]
struct RawOwner {
    metadata: RawMetadata,
    spec: RawSpec,
    status: Option<RawStatus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawMetadata {
    uid: String,
    namespace: Option<Box<str>>,
    name: Box<str>,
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
