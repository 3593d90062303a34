//! What rules select a pod by, taken from an admission review or from a pod that exists.

use std::cell::OnceCell;

use valet_api::{Labels, keys};

use crate::cluster::PodClass;
use crate::k8s::{
    ClaimRef, Containers, DeviceClaims, DeviceClasses, IncomingPod, MIRROR_ANNOTATION, Unreadable, image,
};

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
    pub owner_name: Option<&'a str>,
    /// Its owner makes another if it is evicted, and does not count that as a failure.
    pub is_replaceable: bool,
    pub service_account: &'a str,
    pub is_mirror: bool,
    /// Kubernetes' DaemonSet controller has created it.
    pub is_daemon: bool,
    /// It says that it is of another project's DaemonSet, and is tied to a node. Anyone can create such a pod.
    pub is_foreign_daemon: bool,
    /// Its required affinity ties it to one node. Without that tie, its controller would make another pod.
    pub is_pinned: bool,
    pub has_node_name: bool,
    /// Its priority is above 0.
    pub has_priority: bool,
    has_kueue_gate: bool,
    pub device_claims: &'a [ClaimRef],
    known_claims: &'a DeviceClaims,
    containers: LazyContainers<'a>,
    image_spellings: OnceCell<Vec<String>>,
}

enum LazyContainers<'a> {
    Known(&'a Containers),
    /// Few rules ask for them, so a review's containers are decoded on demand.
    Lazy(&'a IncomingPod<'a>, OnceCell<Result<Containers, Unreadable>>),
}

fn service_account(name: Option<&String>) -> &str {
    name.map(String::as_str).filter(|name| !name.is_empty()).unwrap_or("default")
}

fn replaces_pods(kind: Option<&str>, api_version: Option<&str>) -> bool {
    matches!(api_version.zip(kind), Some(("apps/v1", "ReplicaSet" | "StatefulSet") | ("v1", "ReplicationController")))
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
    pub fn incoming(pod: &'a IncomingPod<'a>, request: &Request<'a>, known_claims: &'a DeviceClaims) -> Self {
        static NO_LABELS: Labels = Labels::new();
        let (metadata, spec) = (pod.metadata.as_ref(), pod.spec.as_ref());
        let reference = metadata.and_then(|it| it.owner_references.iter().find(|owner| owner.controller == Some(true)));
        let kind = reference.and_then(|owner| owner.kind.as_deref());
        let is_daemon =
            kind == Some("DaemonSet") && matches!(request.username, DAEMON_SET_CONTROLLER | CONTROLLER_MANAGER);
        let (owner_kind, is_pinned) = owner(kind, reference.and_then(|owner| owner.api_version.as_deref()), is_daemon);
        // Anyone can write the mirror annotation, too.
        let claims_mirror = pod.has_annotation(MIRROR_ANNOTATION);
        let has_pin = || pod.is_from_manifest || pod.scheduling_spec().is_ok_and(|spec| spec.pin().is_some());
        Self {
            namespace: request.namespace,
            namespace_labels: request.namespace_labels,
            labels: metadata.map_or(&NO_LABELS, |metadata| &metadata.labels),
            owner_kind,
            is_mirror: claims_mirror && request.username.starts_with(NODE_USER_PREFIX),
            is_daemon,
            is_pinned,
            is_foreign_daemon: is_pinned && !is_daemon && has_pin(),
            owner_name: reference.and_then(|owner| owner.name.as_deref()),
            is_replaceable: replaces_pods(kind, reference.and_then(|owner| owner.api_version.as_deref())),
            service_account: service_account(spec.and_then(|spec| spec.service_account_name.as_ref())),
            has_node_name: spec.and_then(|spec| spec.node_name.as_ref()).is_some_and(|name| !name.is_empty()),
            has_priority: spec.is_some_and(|spec| spec.priority > Some(0)),
            has_kueue_gate: pod.gates().any(|gate| gate.starts_with(KUEUE_PREFIX)),
            device_claims: pod.device_claims(),
            known_claims: pod.fetched_claims.as_ref().unwrap_or(known_claims),
            containers: LazyContainers::Lazy(pod, OnceCell::new()),
            image_spellings: OnceCell::new(),
        }
    }

    /// Those of a new pod that would take the place of one of this class.
    pub fn replacing(class: &'a PodClass, namespace_labels: &'a Labels, known_claims: &'a DeviceClaims) -> Self {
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
            is_foreign_daemon: is_pinned && !class.is_daemon() && class.pin().is_some(),
            owner_name: class.owner.as_ref().map(|owner| &*owner.name),
            is_replaceable: replaces_pods(kind, api_version),
            service_account: service_account(class.service_account.as_ref()),
            has_priority: class.priority > 0,
            has_kueue_gate: false,
            device_claims: &class.device_claims,
            known_claims,
            containers: LazyContainers::Known(&class.containers),
            image_spellings: OnceCell::new(),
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

    /// `None` if the claim is not known.
    pub fn device_classes_of(&self, claim: &ClaimRef) -> Option<&'a DeviceClasses> {
        self.known_claims.get(self.namespace, claim)
    }

    /// Empty where they cannot be read; see [`Self::check_containers`].
    pub fn containers(&self) -> &Containers {
        static NONE: Containers = Containers { resources: Vec::new(), images: Vec::new() };
        match &self.containers {
            LazyContainers::Known(containers) => containers,
            LazyContainers::Lazy(pod, read) => read.get_or_init(|| pod.containers()).as_ref().unwrap_or(&NONE),
        }
    }

    /// Every way to write the image of any of its containers.
    pub fn image_spellings(&self) -> &[String] {
        self.image_spellings
            .get_or_init(|| self.containers().images.iter().flat_map(|it| image::spellings(it)).collect())
    }

    /// Fails if a rule asked for containers that could not be read. Such a pod must not slip past that rule.
    pub fn check_containers(&self) -> Result<(), Unreadable> {
        match &self.containers {
            LazyContainers::Lazy(_, read) if let Some(Err(error)) = read.get() => Err(error.clone()),
            _ => Ok(()),
        }
    }
}
