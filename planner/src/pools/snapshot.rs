//! All that a plan is made from.

use super::memory::PoolMemory;
use super::unwritable::UnwritableNodes;
use crate::catalog::{Catalog, Group};
use crate::k8s::{ClusterUsage, NamespaceLabels, Node, Volumes};

/// A cluster at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot<'a> {
    pub(super) nodes: Vec<&'a Node>,
    pub(super) groups: Vec<&'a Group>,
    pub(super) pods: Option<&'a ClusterUsage>,
    pub(super) last_known_pods: Option<&'a ClusterUsage>,
    pub(super) volumes: Option<&'a Volumes>,
    pub(super) catalog: Option<&'a Catalog>,
    pub(super) namespaces: Option<NamespaceLabels<'a>>,
    pub(super) unwritable: Option<&'a UnwritableNodes>,
    pub(super) memory: Option<&'a PoolMemory>,
    pub(super) asks_for_headroom: bool,
}

impl<'a> Snapshot<'a> {
    /// `pods` must be all of them or `None`. Without them, a group whose moves depend on pods waits.
    pub fn new(
        nodes: impl IntoIterator<Item = &'a Node>,
        groups: impl IntoIterator<Item = &'a Group>,
        pods: Option<&'a ClusterUsage>,
    ) -> Self {
        let (mut nodes, mut groups) = (Vec::from_iter(nodes), Vec::from_iter(groups));
        nodes.sort_by_key(|node| &node.name);
        groups.sort_by_key(|group| &group.name);
        Self {
            nodes,
            groups,
            pods,
            last_known_pods: None,
            volumes: None,
            catalog: None,
            namespaces: None,
            unwritable: None,
            memory: None,
            asks_for_headroom: false,
        }
    }

    /// The pods as they were before a relist. Without the current ones, they are enough to replace a member that has failed.
    pub fn with_last_known_pods(self, last_known_pods: Option<&'a ClusterUsage>) -> Self {
        Self { last_known_pods, ..self }
    }

    pub(super) fn last_known_pods(&self) -> Option<&'a ClusterUsage> {
        self.pods.or(self.last_known_pods)
    }

    /// Without them, a pod that waits with a claim may need any unavailable member of its pool.
    pub fn with_volumes(self, volumes: Option<&'a Volumes>) -> Self {
        Self { volumes, ..self }
    }

    /// Pools then choose nodes by where today's rules would put each pod, not only by what the pod has. `namespaces`
    /// are `None` until they are known.
    pub fn with_rules(self, catalog: &'a Catalog, namespaces: Option<NamespaceLabels<'a>>) -> Self {
        Self { catalog: Some(catalog), namespaces, ..self }
    }

    /// These nodes are a last resort, and the writes to them wait until they are due to be tried again.
    pub fn with_unwritable(self, unwritable: &'a UnwritableNodes) -> Self {
        Self { unwritable: Some(unwritable), ..self }
    }

    /// What the last plan left for this one.
    pub fn with_memory(self, memory: &'a PoolMemory) -> Self {
        Self { memory: Some(memory), ..self }
    }

    /// Whether some rule reads labels of namespaces that are not known yet.
    pub(super) fn lacks_namespaces(&self) -> bool {
        self.namespaces.is_none() && self.catalog.is_some_and(Catalog::reads_namespaces)
    }
}
