//! Which node a pod would fit if that joined a pool.

use std::cell::{LazyCell, RefCell};

use foldhash::HashMap;

use super::as_member::AsMember;
use crate::cluster::Pod;
use crate::scheduler::{NoFit, NodeId, NodeInfo, Simulation, Verdict};

pub(crate) struct NewMembers<'a> {
    pub as_member: AsMember,
    /// Each node that has been tried, with the pool's label and the DaemonSet pods that come with it.
    tried: RefCell<HashMap<NodeId, Option<NodeInfo<'a>>>>,
}

impl<'a> NewMembers<'a> {
    pub fn new(as_member: AsMember) -> Self {
        Self { as_member, tried: RefCell::default() }
    }

    /// The first of the `candidates` that would take the pod as a member.
    pub fn find(
        &self,
        simulation: &Simulation<'a>,
        pod: &Pod,
        candidates: impl IntoIterator<Item = NodeId>,
    ) -> Result<NodeId, NoFit> {
        let (filters, mut otherwise) = (LazyCell::new(|| simulation.filters(pod)), NoFit::Fails);
        let may_use =
            LazyCell::new(|| simulation.may_use_labelled(pod, &self.as_member.key, self.as_member.value.as_deref()));
        for node in candidates.into_iter().filter(|&node| may_use(node)) {
            let relabel = || simulation.as_relabelled(node, self.as_member.applied_to(&simulation.info(node)?.node));
            // This rules out most nodes cheaply. Only a fork shows what the new member does to the pod's spread.
            match self
                .tried
                .borrow_mut()
                .entry(node)
                .or_insert_with(relabel)
                .as_ref()
                .map(|info| filters.quick_verdict(info))
            {
                Some(Verdict::Fits) => {}
                Some(Verdict::Unknown(_)) if otherwise == NoFit::Fails => {}
                _ => continue,
            }
            let mut grown = simulation.fork();
            self.join(&mut grown, node);
            match grown.filters(pod).first([node], |_| true) {
                Err(NoFit::Fails) => {}
                Err(unknown) => otherwise = unknown,
                found => return found,
            }
        }
        Err(otherwise)
    }

    pub fn join(&self, simulation: &mut Simulation<'a>, node: NodeId) {
        if let Some(member) = simulation.info(node).map(|info| self.as_member.applied_to(&info.node)) {
            simulation.relabel(node, member);
        }
    }
}
