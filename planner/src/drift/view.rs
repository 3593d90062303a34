//! What a pod is judged against.

use std::sync::Arc;

use crate::catalog::{Catalog, OutOfScope, Skip};
use crate::k8s::{Namespaces, Node, Owners};

#[derive(Clone, Copy)]
pub struct ClusterView<'a> {
    pub catalog: &'a Catalog,
    pub namespaces: &'a Namespaces,
    pub nodes: &'a [Arc<Node>],
    /// May lack any owner. Templates only matter for pods without the undo annotation, and for naming who added a clause.
    pub owners: &'a Owners,
}

impl ClusterView<'_> {
    /// `None` if the webhook is called for the namespace.
    pub fn out_of_scope(&self, namespace: &str) -> Option<OutOfScope> {
        self.catalog.scope.excludes(namespace, &self.namespaces.labels_of(namespace))
    }

    pub(crate) fn skips(&self, pod: &crate::k8s::Pod) -> Option<Skip> {
        let class = if self.catalog.reads_pod_identity() { pod.exact_class() } else { pod.class.clone() };
        self.catalog.scope.skips(&class.namespace, &self.namespaces.labels_of(&class.namespace), &class.labels)
    }
}
