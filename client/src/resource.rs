//! The name of a resource of the API, as a value.

use std::fmt;

use k8s_openapi::api::{admissionregistration::v1 as admission, coordination, core, node, scheduling};
use kube::core::Request;
use valet_api::keys::API_VERSION;
use valet_planner::cluster::Kind;

/// Says where objects are served, and nothing of the type that they are decoded into. Displays as the plural.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    api_version: &'static str,
    kind: &'static str,
    plural: &'static str,
}

impl Resource {
    pub const NODES: Self = Self::of_kind(Kind::Node);
    pub const PODS: Self = Self::of_kind(Kind::Pod);
    pub const NAMESPACES: Self = Self::of_kind(Kind::Namespace);
    pub const CONFIG_MAPS: Self = Self::of::<core::v1::ConfigMap>();
    pub const QUOTAS: Self = Self::of::<core::v1::ResourceQuota>();
    pub const SECRETS: Self = Self::of::<core::v1::Secret>();
    pub const EVENTS: Self = Self::of::<core::v1::Event>();
    pub const LEASES: Self = Self::of::<coordination::v1::Lease>();
    pub const MUTATING_WEBHOOKS: Self = Self::of::<admission::MutatingWebhookConfiguration>();
    pub const VALIDATING_WEBHOOKS: Self = Self::of::<admission::ValidatingWebhookConfiguration>();
    pub const PRIORITY_CLASSES: Self = Self::of::<scheduling::v1::PriorityClass>();
    pub const RUNTIME_CLASSES: Self = Self::of::<node::v1::RuntimeClass>();
    pub const GROUPS: Self = Self::valets("NodeAssignmentGroup", "nodeassignmentgroups");
    pub const RULES: Self = Self::valets("PodAssignmentRule", "podassignmentrules");
    pub const CLUSTER_RULES: Self = Self::valets("ClusterPodAssignmentRule", "clusterpodassignmentrules");
    pub const POLICIES: Self = Self::valets("PodEvictionPolicy", "podevictionpolicies");

    pub const fn of<K: k8s_openapi::Resource>() -> Self {
        Self { api_version: K::API_VERSION, kind: K::KIND, plural: K::URL_PATH_SEGMENT }
    }

    pub const fn of_kind(kind: Kind) -> Self {
        Self { api_version: kind.api_version(), kind: kind.name(), plural: kind.plural() }
    }

    const fn valets(kind: &'static str, plural: &'static str) -> Self {
        Self { api_version: API_VERSION, kind, plural }
    }

    pub fn api_version(self) -> &'static str {
        self.api_version
    }

    pub fn kind(self) -> &'static str {
        self.kind
    }

    pub fn plural(self) -> &'static str {
        self.plural
    }

    /// Empty for the core group.
    pub(crate) fn group(self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// Whether one of valet's CRDs defines the resource.
    pub(crate) fn is_valets(self) -> bool {
        self.api_version == API_VERSION
    }

    pub(crate) fn requests(self, namespace: Option<&str>) -> Request {
        let root = if self.group().is_empty() { "api" } else { "apis" };
        let namespace = namespace.map(|name| format!("namespaces/{name}/")).unwrap_or_default();
        Request::new(format!("/{root}/{}/{namespace}{}", self.api_version, self.plural))
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.plural)
    }
}
