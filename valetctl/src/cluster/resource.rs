//! The resources that valetctl reads.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    root: &'static str,
    pub plural: &'static str,
}

const CORE: &str = "/api/v1";
const VALET: &str = "/apis/assignments.kube-valet.io/v1alpha1";

impl Resource {
    pub const NODES: Self = Self { root: CORE, plural: "nodes" };
    pub const PODS: Self = Self { root: CORE, plural: "pods" };
    pub const NAMESPACES: Self = Self { root: CORE, plural: "namespaces" };
    pub const LEASES: Self = Self { root: "/apis/coordination.k8s.io/v1", plural: "leases" };
    pub const WEBHOOKS: Self =
        Self { root: "/apis/admissionregistration.k8s.io/v1", plural: "mutatingwebhookconfigurations" };
    pub const GROUPS: Self = Self { root: VALET, plural: "nodeassignmentgroups" };
    pub const RULES: Self = Self { root: VALET, plural: "podassignmentrules" };
    pub const CLUSTER_RULES: Self = Self { root: VALET, plural: "clusterpodassignmentrules" };

    /// The kinds that own pods directly, and have their template.
    pub const OWNERS: [(&str, Self); 4] = [
        ("ReplicaSet", Self { root: "/apis/apps/v1", plural: "replicasets" }),
        ("StatefulSet", Self { root: "/apis/apps/v1", plural: "statefulsets" }),
        ("DaemonSet", Self { root: "/apis/apps/v1", plural: "daemonsets" }),
        ("Job", Self { root: "/apis/batch/v1", plural: "jobs" }),
    ];

    pub(super) fn is_valets(self) -> bool {
        self.root == VALET
    }

    pub(super) fn path(self, namespace: Option<&str>) -> String {
        match namespace {
            Some(namespace) => format!("{}/namespaces/{namespace}/{}", self.root, self.plural),
            None => format!("{}/{}", self.root, self.plural),
        }
    }
}
