//! All that a plan is made from.

use super::memory::PoolMemory;
use super::unwritable::UnwritableNodes;
use crate::catalog::Group;
use crate::cluster::{ClusterState, Node, Pods};

/// A cluster at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot<'a> {
    pub(super) state: &'a ClusterState,
    pub(super) nodes: Vec<&'a Node>,
    pub(super) groups: Vec<&'a Group>,
    /// Without them, a group whose moves depend on pods waits.
    pub(super) pods: Option<&'a Pods>,
    /// The pods as they were before a relist are enough to replace a member that has failed.
    pub(super) last_known_pods: Option<&'a Pods>,
    pub(super) unwritable: Option<&'a UnwritableNodes>,
    pub(super) memory: Option<&'a PoolMemory>,
    pub(super) asks_for_headroom: bool,
}

impl<'a> Snapshot<'a> {
    pub fn new(state: &'a ClusterState) -> Self {
        Self {
            state,
            nodes: state.nodes.iter().map(AsRef::as_ref).collect(),
            groups: state.catalog.groups().collect(),
            pods: state.current_pods(),
            last_known_pods: state.last_known_pods(),
            unwritable: None,
            memory: None,
            asks_for_headroom: false,
        }
    }

    /// In place of the cluster's.
    pub fn with_nodes(self, nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        let mut nodes = Vec::from_iter(nodes);
        nodes.sort_by_key(|node| &node.name);
        Self { nodes, ..self }
    }

    /// In place of the catalog's.
    pub fn with_groups(self, groups: impl IntoIterator<Item = &'a Group>) -> Self {
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|group| &group.name);
        Self { groups, ..self }
    }

    /// These nodes are a last resort, and the writes to them wait until they are due to be tried again.
    pub fn with_unwritable(self, unwritable: &'a UnwritableNodes) -> Self {
        Self { unwritable: Some(unwritable), ..self }
    }

    /// What the last plan left for this one.
    pub fn with_memory(self, memory: &'a PoolMemory) -> Self {
        Self { memory: Some(memory), ..self }
    }
}
