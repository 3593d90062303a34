//! What a split is decided from, beside the pods.

use jiff::Timestamp;

use crate::catalog::Catalog;
use crate::k8s::{Node, Volumes};

#[derive(Clone, Copy)]
pub struct SplitView<'a> {
    pub catalog: &'a Catalog,
    /// In the order of their names.
    pub nodes: &'a [&'a Node],
    pub volumes: &'a Volumes,
    pub now: Timestamp,
}

impl<'a> SplitView<'a> {
    pub(super) fn node(&self, name: &str) -> Option<&'a Node> {
        Some(self.nodes[self.nodes.binary_search_by_key(&name, |node| &node.name).ok()?])
    }
}
