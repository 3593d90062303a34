//! What the person who looks at a page may list.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default)]
pub struct Viewer {
    /// `None` under `valetctl ui`.
    pub name: Option<String>,
    /// Nodes, groups and cluster rules.
    pub cluster: bool,
    pub policies: bool,
    pub namespace_objects: bool,
    pub everywhere: NamespaceRights,
    /// Those that have been asked about.
    pub namespaces: BTreeMap<String, NamespaceRights>,
    /// The cluster has too many namespaces to ask about each.
    pub is_partly_known: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NamespaceRights {
    pub pods: bool,
    pub rules: bool,
}

impl Viewer {
    pub fn of_everything() -> Self {
        let everywhere = NamespaceRights { pods: true, rules: true };
        Self { cluster: true, policies: true, namespace_objects: true, everywhere, ..Self::default() }
    }

    pub fn sees_pods_in(&self, namespace: &str) -> bool {
        self.everywhere.pods || self.namespaces.get(namespace).is_some_and(|it| it.pods)
    }

    pub fn sees_rules_in(&self, namespace: &str) -> bool {
        self.everywhere.rules || self.namespaces.get(namespace).is_some_and(|it| it.rules)
    }

    /// A policy's status names pods of any namespace.
    pub fn sees_policies(&self) -> bool {
        self.policies && self.everywhere.pods
    }

    /// These are the rights that `valetctl plan` needs.
    pub fn sees_everything(&self) -> bool {
        self.cluster && self.namespace_objects && self.everywhere.pods && self.everywhere.rules
    }
}
