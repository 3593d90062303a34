//! The name of a resource of the API, as a value.

use std::{borrow::Cow, fmt};

use k8s_openapi::api::{
    admissionregistration::v1 as admission, apps::v1 as apps, batch, coordination, core, node, policy, scheduling,
};
use kube::core::Request;
use valet_api::v1alpha1::{ClusterPodAssignmentRule, NodeAssignmentGroup, PodAssignmentRule, PodEvictionPolicy};

type Name = fn(&()) -> Cow<'_, str>;

const DRA: &str = "resource.k8s.io/v1";

fn dra_path(namespace: Option<&str>, plural: &str) -> String {
    format!("/apis/{DRA}/{}{plural}", namespace.map(|name| format!("namespaces/{name}/")).unwrap_or_default())
}

/// Says where objects are served, and nothing of the type that they are decoded into. Displays as the plural.
#[derive(Clone, Copy)]
pub struct Resource {
    group: Name,
    api_version: Name,
    kind: Name,
    plural: Name,
    url_path: fn(&(), Option<&str>) -> String,
}

pub(crate) const REPLACING_KINDS: usize = 5;

impl Resource {
    pub const NODES: Self = Self::of::<core::v1::Node>();
    pub const PODS: Self = Self::of::<core::v1::Pod>();
    pub const NAMESPACES: Self = Self::of::<core::v1::Namespace>();
    pub const VOLUMES: Self = Self::of::<core::v1::PersistentVolume>();
    pub const VOLUME_CLAIMS: Self = Self::of::<core::v1::PersistentVolumeClaim>();
    pub const CONFIG_MAPS: Self = Self::of::<core::v1::ConfigMap>();
    pub const SECRETS: Self = Self::of::<core::v1::Secret>();
    pub const EVENTS: Self = Self::of::<core::v1::Event>();
    pub const LEASES: Self = Self::of::<coordination::v1::Lease>();
    pub const MUTATING_WEBHOOKS: Self = Self::of::<admission::MutatingWebhookConfiguration>();
    pub const VALIDATING_WEBHOOKS: Self = Self::of::<admission::ValidatingWebhookConfiguration>();
    pub const GROUPS: Self = Self::of::<NodeAssignmentGroup>();
    pub const RULES: Self = Self::of::<PodAssignmentRule>();
    pub const CLUSTER_RULES: Self = Self::of::<ClusterPodAssignmentRule>();
    pub const POLICIES: Self = Self::of::<PodEvictionPolicy>();
    pub const BUDGETS: Self = Self::of::<policy::v1::PodDisruptionBudget>();
    pub const DEPLOYMENTS: Self = Self::of::<apps::Deployment>();
    pub const PRIORITY_CLASSES: Self = Self::of::<scheduling::v1::PriorityClass>();
    pub const RUNTIME_CLASSES: Self = Self::of::<node::v1::RuntimeClass>();
    pub(crate) const DEVICE_CLAIMS: Self = Self::of_dra(
        |()| "ResourceClaim".into(),
        |()| "resourceclaims".into(),
        |(), it| dra_path(it, "resourceclaims"),
    );
    pub(crate) const DEVICE_CLAIM_TEMPLATES: Self = Self::of_dra(
        |()| "ResourceClaimTemplate".into(),
        |()| "resourceclaimtemplates".into(),
        |(), it| dra_path(it, "resourceclaimtemplates"),
    );

    /// The kinds that replace an evicted pod, in ways that valet knows.
    pub const REPLACING_OWNERS: [Self; REPLACING_KINDS] = [
        Self::DEPLOYMENTS,
        Self::of::<apps::ReplicaSet>(),
        Self::of::<core::v1::ReplicationController>(),
        Self::of::<apps::StatefulSet>(),
        Self::of::<batch::v1::Job>(),
    ];

    /// The kinds that have a template of pods.
    pub fn owners() -> impl Iterator<Item = Self> {
        Self::REPLACING_OWNERS.into_iter().chain([Self::of::<apps::DaemonSet>(), Self::of::<batch::v1::CronJob>()])
    }

    pub const fn of<K: kube::Resource<DynamicType = ()>>() -> Self {
        Self { group: K::group, api_version: K::api_version, kind: K::kind, plural: K::plural, url_path: K::url_path }
    }

    /// The oldest Kubernetes that valet supports has no types for these.
    const fn of_dra(kind: Name, plural: Name, url_path: fn(&(), Option<&str>) -> String) -> Self {
        Self { group: |()| "resource.k8s.io".into(), api_version: |()| DRA.into(), kind, plural, url_path }
    }

    pub fn api_version(self) -> Cow<'static, str> {
        (self.api_version)(&())
    }

    pub fn kind(self) -> Cow<'static, str> {
        (self.kind)(&())
    }

    pub fn plural(self) -> Cow<'static, str> {
        (self.plural)(&())
    }

    pub(crate) fn group(self) -> Cow<'static, str> {
        (self.group)(&())
    }

    /// Whether one of valet's CRDs defines the resource.
    pub(crate) fn is_valets(self) -> bool {
        self.group() == Self::GROUPS.group()
    }

    pub(crate) fn requests(self, namespace: Option<&str>) -> Request {
        Request::new((self.url_path)(&(), namespace))
    }
}

impl PartialEq for Resource {
    fn eq(&self, other: &Self) -> bool {
        self.group() == other.group() && self.plural() == other.plural()
    }
}

impl Eq for Resource {}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.plural())
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
