//! The nodes that elastic pools could still take for replacements.

use std::collections::BTreeSet;

use super::view::EvictionView;
use crate::catalog::Catalog;
use crate::cluster::{Node, Pod};
use crate::k8s::SchedulingSpec;
use crate::pools::{self, Headroom, NewMembers, Snapshot};
use crate::scheduler::{NoFit, NodeId, Simulation};

/// What an elastic pool may grow by.
pub(super) struct Growth<'a> {
    new_members: NewMembers<'a>,
    /// By position.
    pub candidates: BTreeSet<usize>,
    /// How many more of them it may take.
    left: usize,
}

impl<'a> Growth<'a> {
    /// Of each elastic pool.
    pub fn all(view: EvictionView, simulation: &Simulation) -> Vec<Self> {
        let of = |Headroom { count, nodes, as_member }| Self {
            new_members: NewMembers::new(as_member),
            candidates: nodes.iter().filter_map(|name| Some(simulation.id_of(name)?.0)).collect(),
            left: count,
        };
        pools::headroom(Snapshot::new(view.cluster), view.now).into_iter().map(of).collect()
    }

    /// A node that would take the pod as a member.
    pub fn find(&self, simulation: &Simulation<'a>, pod: &Pod) -> Result<NodeId, NoFit> {
        let candidates = self.candidates.iter().filter(|_| self.left > 0);
        self.new_members.find(simulation, pod, candidates.map(|&position| NodeId(position)))
    }

    pub fn take(&mut self, simulation: &mut Simulation<'a>, node: NodeId) {
        self.new_members.join(simulation, node);
        self.left = self.left.saturating_sub(1);
    }

    /// Whether the node's labels and taints would allow the pod if it were a member.
    pub fn allows(&self, catalog: &Catalog, spec: &SchedulingSpec, node: &Node) -> bool {
        let is_ignored = |taint: &_| catalog.lifts_on_demand(taint, node);
        node.is_available() && self.new_members.as_member.fits(spec, &[], node, &is_ignored)
    }
}
