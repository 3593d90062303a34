//! What rules select a pod by, taken from an admission review or from a pod that exists.

use std::cell::OnceCell;

use valet_api::{Labels, keys};

use crate::k8s::{IncomingPod, PodClass, Unreadable};

/// The user that creates the pods of DaemonSets.
pub const DAEMON_SET_CONTROLLER: &str = "system:serviceaccount:kube-system:daemon-set-controller";
/// The same, where the controller manager runs without `--use-service-account-credentials`.
const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";
/// Followed by a node's name: the user that creates its mirror pods.
pub const NODE_USER_PREFIX: &str = "system:node:";
/// Of the labels and the gates that Kueue puts on its pods.
const KUEUE_PREFIX: &str = "kueue.x-k8s.io/";

/// Where a pod is being created, and by whom.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub namespace: &'a str,
    /// May be left empty while no rule reads the labels of namespaces.
    pub namespace_labels: &'a Labels,
    pub username: &'a str,
}

pub(crate) struct AdmissionAttributes<'a> {
    pub namespace: &'a str,
    pub namespace_labels: &'a Labels,
    pub labels: &'a Labels,
    /// The kind of its controlling owner, or `None`.
    pub owner_kind: &'a str,
    pub is_mirror: bool,
    pub is_daemon: bool,
    /// Its required affinity ties it to one node. Without that tie, its controller would make another pod.
    pub is_pinned: bool,
    pub has_node_name: bool,
    pub has_runtime_class: bool,
    /// Its priority is above 0.
    pub has_priority: bool,
    has_kueue_gate: bool,
    resources: ContainerResources<'a>,
}

enum ContainerResources<'a> {
    Known(&'a [String]),
    /// Few rules ask for them, so a review's containers are decoded on demand.
    Lazy(&'a IncomingPod<'a>, OnceCell<Result<Vec<String>, Unreadable>>),
}

/// The owner's kind, and whether the pod is pinned. Anyone can write an owner reference, so the kind DaemonSet counts
/// only if `is_daemon` proves it.
fn owner<'a>(kind: Option<&'a str>, api_version: Option<&str>, is_daemon: bool) -> (&'a str, bool) {
    match kind {
        Some("DaemonSet") if !is_daemon => ("None", api_version.is_some_and(|version| version != "apps/v1")),
        kind => (kind.unwrap_or("None"), is_daemon),
    }
}

impl<'a> AdmissionAttributes<'a> {
    pub fn incoming(pod: &'a IncomingPod<'a>, request: &Request<'a>) -> Self {
        static NO_LABELS: Labels = Labels::new();
        let (metadata, spec) = (pod.metadata.as_ref(), pod.spec.as_ref());
        let reference = metadata.and_then(|it| it.owner_references.iter().find(|owner| owner.controller == Some(true)));
        let kind = reference.and_then(|owner| owner.kind.as_deref());
        let is_daemon =
            kind == Some("DaemonSet") && matches!(request.username, DAEMON_SET_CONTROLLER | CONTROLLER_MANAGER);
        let (owner_kind, is_pinned) = owner(kind, reference.and_then(|owner| owner.api_version.as_deref()), is_daemon);
        // Anyone can write the mirror annotation, too.
        let claims_mirror = pod.annotations().is_some_and(|annotations| annotations.mirror.is_some());
        let is_set = |text: Option<&String>| text.is_some_and(|text| !text.is_empty());
        Self {
            namespace: request.namespace,
            namespace_labels: request.namespace_labels,
            labels: metadata.map_or(&NO_LABELS, |metadata| &metadata.labels),
            owner_kind,
            is_mirror: claims_mirror && request.username.starts_with(NODE_USER_PREFIX),
            is_daemon,
            is_pinned,
            has_node_name: is_set(spec.and_then(|spec| spec.node_name.as_ref())),
            has_runtime_class: is_set(spec.and_then(|spec| spec.runtime_class_name.as_ref())),
            has_priority: spec.is_some_and(|spec| spec.priority > Some(0)),
            has_kueue_gate: pod.gates().any(|gate| gate.starts_with(KUEUE_PREFIX)),
            resources: ContainerResources::Lazy(pod, OnceCell::new()),
        }
    }

    /// Those of a new pod that would take the place of one of this class.
    pub fn replacing(class: &'a PodClass, namespace_labels: &'a Labels) -> Self {
        let (kind, api_version) = class.owner.as_ref().map(|owner| (&*owner.kind, &*owner.api_version)).unzip();
        let (owner_kind, is_pinned) = owner(kind, api_version, class.is_daemon());
        Self {
            namespace: &class.namespace,
            namespace_labels,
            labels: &class.labels,
            owner_kind,
            is_mirror: class.is_mirror(),
            is_daemon: class.is_daemon(),
            is_pinned,
            has_node_name: class.skipped_the_scheduler(),
            has_runtime_class: class.has_runtime_class,
            has_priority: class.has_priority,
            has_kueue_gate: false,
            resources: ContainerResources::Known(&class.container_resources),
        }
    }

    pub fn has_opted_out(&self) -> bool {
        self.labels.get(keys::PROTECTED_POD_LABEL).is_some_and(|value| value == "true")
    }

    /// Not if its node is settled already, nor if Kueue has counted it against the quota of certain nodes.
    pub fn may_be_gated(&self) -> bool {
        let is_kueues = self.has_kueue_gate || self.labels.keys().any(|key| key.starts_with(KUEUE_PREFIX));
        !(self.has_node_name || self.is_pinned || self.is_mirror || is_kueues)
    }

    /// The resources that some container asks for. Empty where they cannot be read; see [`Self::check_resources`].
    pub fn resources(&self) -> &[String] {
        match &self.resources {
            ContainerResources::Known(names) => names,
            ContainerResources::Lazy(pod, read) => {
                read.get_or_init(|| pod.container_resources()).as_deref().unwrap_or_default()
            }
        }
    }

    /// Fails if a rule asked for resources that could not be read. Such a pod must not slip past that rule.
    pub fn check_resources(&self) -> Result<(), Unreadable> {
        match &self.resources {
            ContainerResources::Lazy(_, read) if let Some(Err(error)) = read.get() => Err(error.clone()),
            _ => Ok(()),
        }
    }
}
