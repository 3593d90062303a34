//! The nodes that elastic pools could still take for replacements.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::filters::is_opened_on_demand;
use super::view::EvictionView;
use crate::catalog::Catalog;
use crate::k8s::{Node, PersistentVolume, SchedulingSpec};
use crate::pools::{self, AsMember, Headroom, Snapshot};

/// What an elastic pool may grow by.
pub(super) struct Growth {
    pub as_member: AsMember,
    pub candidates: BTreeSet<usize>,
    /// How many more of them it may take.
    pub left: usize,
    /// Once that is none, those that it has taken.
    pub taken: BTreeSet<usize>,
}

impl Growth {
    /// Of each elastic pool. `positions` are those of the nodes, by name.
    pub fn all(view: EvictionView, positions: &HashMap<&str, usize>) -> Vec<Self> {
        let (cluster, namespaces) = (view.cluster, view.cluster.namespaces.labels());
        let snapshot =
            Snapshot::new(cluster.nodes.iter().map(AsRef::as_ref), cluster.catalog.groups(), Some(view.usage));
        let snapshot = snapshot.with_volumes(Some(view.volumes)).with_rules(cluster.catalog, Some(&namespaces));
        let of = |Headroom { count, nodes, as_member }| Self {
            as_member,
            candidates: nodes.iter().map(|name| positions[&**name]).collect(),
            left: count,
            taken: BTreeSet::new(),
        };
        pools::headroom(snapshot, view.now).into_iter().map(of).collect()
    }

    /// Whether the node would take the pod now if it were a member.
    pub fn fits(&self, catalog: &Catalog, spec: &SchedulingSpec, volumes: &[PersistentVolume], node: &Node) -> bool {
        node.is_available() && self.as_member.fits(spec, volumes, node, &|it| is_opened_on_demand(catalog, it, node))
    }
}
