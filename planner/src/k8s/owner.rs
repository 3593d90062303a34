//! The workloads behind pods.

use std::collections::HashMap;
use std::fmt;

use serde::Deserialize;

use super::object_meta::OwnerReference;
use super::pod::{Pod, PodClass};
use super::scheduling::SchedulingSpec;

/// What people know a pod by: its ReplicaSet's Deployment, its Job's CronJob, its owner, or else the pod itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Workload {
    pub namespace: String,
    pub kind: String,
    pub name: String,
    /// Whether its controller replaces the pods when the template changes.
    pub rolls_out: bool,
}

/// As kubectl takes it: `deployment/web`.
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.to_lowercase(), self.name)
    }
}

/// A ReplicaSet, StatefulSet, DaemonSet or Job.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "RawOwner")]
pub struct Owner {
    uid: String,
    /// The Deployment or the CronJob above it.
    parent: Option<OwnerReference>,
    has_rolling_update: bool,
    template: SchedulingSpec,
    /// Where the template can change: the label that the pods of the present one have.
    revision: Option<(&'static str, String)>,
}

/// The owners of pods, by uid.
#[derive(Clone, Debug, Default)]
pub struct Owners(HashMap<String, Owner>);

impl Owners {
    pub fn add(&mut self, owner: Owner) {
        self.0.insert(owner.uid.clone(), owner);
    }

    pub fn workload_of(&self, pod: &Pod) -> Workload {
        let owner = self.of(&pod.class);
        let parent = owner.and_then(|owner| owner.parent.as_ref());
        let top = parent.or(pod.class.owner.as_ref());
        Workload {
            namespace: pod.class.namespace.clone(),
            kind: top.map_or("Pod", |top| &top.kind).to_owned(),
            name: top.map_or(&*pod.name, |top| &top.name).to_owned(),
            rolls_out: parent.is_some_and(|parent| parent.kind == "Deployment")
                || owner.is_some_and(|owner| owner.has_rolling_update),
        }
    }

    /// The template that the pods were made from, unless their owner is unknown or has a newer one.
    pub(crate) fn template_of(&self, class: &PodClass) -> Option<&SchedulingSpec> {
        let owner = self.of(class)?;
        let is_newer = |(key, revision): &(&str, String)| class.labels.get(*key).is_some_and(|own| own != revision);
        (!owner.revision.as_ref().is_some_and(is_newer)).then_some(&owner.template)
    }

    /// The template that their replacements would be made from.
    pub(crate) fn latest_template_of(&self, class: &PodClass) -> Option<&SchedulingSpec> {
        self.of(class).map(|owner| &owner.template)
    }

    fn of(&self, class: &PodClass) -> Option<&Owner> {
        self.0.get(&class.owner.as_ref()?.uid)
    }
}

impl Owner {
    pub(crate) fn with_template(uid: &str, template: SchedulingSpec) -> Self {
        Self { uid: uid.to_owned(), template, ..Self::default() }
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
    annotations: Option<RawAnnotations>,
    owner_references: Option<Vec<OwnerReference>>,
}

#[derive(Deserialize)]
struct RawAnnotations {
    #[serde(rename = "deprecated.daemonset.template.generation")]
    template_generation: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawSpec {
    template: RawTemplate,
    update_strategy: Option<RawStrategy>,
}

#[derive(Deserialize)]
struct RawTemplate {
    spec: SchedulingSpec,
}

#[derive(Deserialize)]
struct RawStrategy {
    r#type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawStatus {
    update_revision: Option<String>,
}

impl From<RawOwner> for Owner {
    fn from(RawOwner { metadata, spec, status }: RawOwner) -> Self {
        let parent = metadata.owner_references.into_iter().flatten().find(|owner| owner.controller);
        let of_stateful_set = status.and_then(|it| Some(("controller-revision-hash", it.update_revision?)));
        let of_daemon_set =
            metadata.annotations.and_then(|it| Some(("pod-template-generation", it.template_generation?)));
        Self {
            uid: metadata.uid,
            parent: parent.filter(|parent| parent.kind == "Deployment" || parent.kind == "CronJob"),
            has_rolling_update: spec.update_strategy.is_some_and(|it| it.r#type.as_deref() == Some("RollingUpdate")),
            template: spec.template.spec,
            revision: of_stateful_set.or(of_daemon_set),
        }
    }
}
