//! A pool swaps a member for a node that its waiting pods can use.
//!
//! Size alone does not make a pool useful: a pod may need a zone for its volume, or a label or a size that no member has.

use std::collections::BTreeSet;
use std::sync::Arc;

use valet_api::v1alpha1::TakeNodes;

use super::as_member::AsMember;
use super::dependents::GroupPods;
use super::group_node::GroupNode;
use super::moves::Reason;
use super::new_members::NewMembers;
use super::pending::Pending;
use super::solver::Solver;
use crate::catalog::{Keys, Layout, Membership};
use crate::cluster::{PersistentVolume, Pod, reach_hash};
use crate::k8s::{SchedulingSpec, Taint, stable_hash};
use crate::scheduler::{NoFit, NodeId, Simulation};

/// How many kinds of pod one plan looks at for a group. Each takes a pass over the group's nodes.
const MAX_DEMANDS: usize = 64;

/// Like pods that need a member.
struct Demand<'p> {
    spec: &'p SchedulingSpec,
    /// One of them. `None` for pods that still run, on a member that is being replaced.
    pod: Option<&'p Pod>,
    volumes: Vec<Arc<PersistentVolume>>,
    waiting: usize,
}

/// Returns how many pods wait whose volumes no member reaches, nor any node that can be had.
pub(super) fn serve<'p>(solver: &mut Solver<'_, 'p>, layout: &Layout, pending: Option<&Pending<'p>>) -> usize {
    let demands = demands(solver.pods, solver.nodes, pending.map_or(&[], Pending::pods), layout);
    if demands.is_empty() || solver.pods.current.is_none() {
        return 0;
    }
    let mut pending = pending.map(Pending::fork);
    pending.iter_mut().for_each(|pending| pending.apply(solver, layout));
    let mut swapper = Swapper {
        simulation: pending.map(|pending| pending.simulation),
        new_members: (0..layout.pools.len())
            .map(|pool| NewMembers::new(AsMember::new(layout, Membership::Pool(pool))))
            .collect(),
        reserved: BTreeSet::new(),
        solver,
        layout,
    };
    // First for all of them, so that no swap takes away the member that another is about to use.
    let unserved = Vec::from_iter(demands.iter().filter(|demand| !swapper.reserve_member(demand)));
    let mut cut_off = 0;
    for demand in unserved {
        if !swapper.reserve_member(demand) && !swapper.swap(demand) && swapper.is_cut_off(demand) {
            cut_off += demand.waiting;
        }
    }
    cut_off
}

/// Those with volumes first, and then those that have waited longest.
fn demands<'d, 'p: 'd>(
    pods: &GroupPods<'_, 'p>,
    nodes: &[GroupNode],
    pending: &'d [Arc<Pod>],
    layout: &Layout,
) -> Vec<Demand<'d>> {
    let needs_a_pool =
        |pod: &&Arc<Pod>| !pod.class.has_daemon_set_owner() && pod.class.spec.reads_label(&layout.keys.member);
    let mut pending = Vec::from_iter(pending.iter().filter(needs_a_pool));
    pending.sort_by_key(|pod| (pod.lasting_claims().is_empty(), pod.unschedulable_since()));
    let waiting = pending.into_iter().map(|pod| Demand {
        spec: &pod.class.spec,
        pod: Some(pod),
        volumes: pods.limiting(pod),
        waiting: 1,
    });
    let replaced = (0..nodes.len()).filter(|&at| nodes[at].membership.pool().is_some() && !nodes[at].counts);
    let running = replaced.flat_map(|at| pods.bound(at)).filter_map(|pod| {
        let volumes = Some(pods.limiting(pod)).filter(|volumes| !volumes.is_empty())?;
        Some(Demand { spec: &pod.class.spec, pod: None, volumes, waiting: 0 })
    });

    let (mut kinds, mut demands) = (Vec::new(), Vec::<Demand>::new());
    for demand in waiting.chain(running) {
        let kind = stable_hash((demand.spec, demand.pod.map(|pod| &pod.requests), reach_hash(&demand.volumes)));
        match kinds.iter().position(|known| *known == kind) {
            Some(known) => demands[known].waiting += demand.waiting,
            None if demands.len() == MAX_DEMANDS => break,
            None => {
                kinds.push(kind);
                demands.push(demand);
            }
        }
    }
    demands
}

struct Swapper<'s, 'a, 'p> {
    solver: &'s mut Solver<'a, 'p>,
    layout: &'s Layout,
    /// `None` if no pod is Pending.
    simulation: Option<Simulation<'p>>,
    /// For each pool.
    new_members: Vec<NewMembers<'p>>,
    /// The members that waiting pods are about to use.
    reserved: BTreeSet<usize>,
}

impl Swapper<'_, '_, '_> {
    /// The pools that the pods may use.
    fn pools_for(&self, demand: &Demand) -> Vec<usize> {
        let allows = |pool: &usize| demand.spec.allows_label(&self.layout.keys.member, &self.layout.pools[*pool].name);
        (0..self.layout.pools.len()).filter(allows).collect()
    }

    /// Whether the node's labels, taints and volumes would suit the pods if it were in the pool.
    fn suits(&self, demand: &Demand, pool: usize, at: usize) -> bool {
        let node = self.solver.nodes[at].object;
        let is_passing = |taint: &Taint| {
            self.layout.keys.is_pool_taint(taint)
                || self.layout.startup_taint.as_ref() == Some(&taint.key)
                || Keys::packing_group_of(taint, node).is_some()
        };
        self.new_members[pool].as_member.fits(demand.spec, &demand.volumes, node, &is_passing)
    }

    /// The first of the nodes that is available, and that the pods would fit or may fit if it were in the pool.
    fn first_to_take(&self, demand: &Demand, pool: usize, among: impl IntoIterator<Item = usize>) -> Option<usize> {
        let nodes = self.solver.nodes;
        let mut suitable = among.into_iter().filter(|&at| nodes[at].is_available() && self.suits(demand, pool, at));
        let Some((pod, simulation)) = demand.pod.zip(self.simulation.as_ref()) else { return suitable.next() };
        match self.new_members[pool].find(simulation, pod, suitable.map(|at| NodeId(nodes[at].index))) {
            Ok(node) | Err(NoFit::Unknown(node, _)) => Some(nodes.partition_point(|other| other.index < node.0)),
            Err(NoFit::Fails) => None,
        }
    }

    /// Whether some member can take the pods.
    fn reserve_member(&mut self, demand: &Demand) -> bool {
        let of_pool = |pool: usize| self.first_to_take(demand, pool, self.solver.members[pool].iter().copied());
        let member = self.pools_for(demand).into_iter().find_map(of_pool);
        self.reserved.extend(member);
        member.is_some()
    }

    /// Whether the pods have volumes that no member reaches. A member within its grace may yet come back.
    fn is_cut_off(&self, demand: &Demand) -> bool {
        let nodes = self.solver.nodes;
        let reaches = |at: usize| demand.volumes.iter().all(|volume| volume.is_reached_from(nodes[at].object));
        let pools = self.pools_for(demand);
        !demand.volumes.is_empty()
            && !pools.is_empty()
            && !pools.iter().flat_map(|&pool| &self.solver.members[pool]).any(|&at| reaches(at))
    }

    fn swap(&mut self, demand: &Demand) -> bool {
        // Pods that are cut off from their data have no other remedy, so their swap may cost other pods a move.
        let is_urgent = demand.waiting > 0 && self.is_cut_off(demand);
        for pool in self.pools_for(demand) {
            let Some((old, new)) = self.find_swap(demand, pool, is_urgent) else { continue };
            let donor = self.solver.target.memberships[new].pool;
            self.solver.leave(pool, old, Reason::WaitingPods);
            donor.into_iter().for_each(|donor| self.solver.leave(donor, new, Reason::WaitingPods));
            self.solver.join(pool, new, Some(Reason::WaitingPods));
            donor.into_iter().for_each(|donor| self.solver.fill(donor));
            self.reserved.insert(new);
            if let Some(simulation) = &mut self.simulation {
                self.new_members[pool].join(simulation, NodeId(self.solver.nodes[new].index));
            }
            return true;
        }
        false
    }

    /// A member to give up, and the node to take for it.
    fn find_swap(&self, demand: &Demand, pool: usize, is_urgent: bool) -> Option<(usize, usize)> {
        let (solver, nodes, size) = (&*self.solver, self.solver.nodes, self.solver.size(pool));
        let spare = self.spare_members(demand, pool, is_urgent);
        if spare.is_empty() {
            return None;
        }
        let level = |at: usize| size.level(size.zone(nodes[at].object));
        // Otherwise `spreadBy` would undo the swap. It leaves alone a member that a volume needs.
        let keeps_spread = |old: usize, new: usize| {
            solver.pools[pool].spread_by.is_none()
                || !demand.volumes.is_empty()
                || level(new) < level(old)
                || size.zone(nodes[old].object) == size.zone(nodes[new].object)
        };
        let old_for = |new: usize| {
            let can_go = |old: &usize| {
                size.can_trade(nodes[*old].object, &nodes[new].object.allocatable) && keeps_spread(*old, new)
            };
            spare.iter().copied().find(can_go)
        };
        let candidates = self.candidates(demand, pool, is_urgent).into_iter().filter(|&new| old_for(new).is_some());
        let new = self.first_to_take(demand, pool, candidates)?;
        Some((old_for(new)?, new))
    }

    /// In the order in which the pool would give them up.
    fn spare_members(&self, demand: &Demand, pool: usize, is_urgent: bool) -> Vec<usize> {
        let solver = &*self.solver;
        let is_spare = |at: &usize| {
            let (node, dependents) = (&solver.nodes[*at], solver.pods.dependents(*at));
            let is_joining = node.membership != Membership::Pool(pool);
            let may_go = match demand.waiting {
                0 => false,
                _ if is_urgent => dependents.tied == 0,
                _ => dependents.pods == 0 && !dependents.is_recent,
            };
            !self.reserved.contains(at) && (is_joining || (may_go && node.is_available() && !node.is_unwritable))
        };
        solver.in_leaving_order(pool, solver.members[pool].iter().copied().filter(is_spare))
    }

    /// The nodes that would suit the pods only as members of the pool, best first.
    fn candidates(&self, demand: &Demand, pool: usize, is_urgent: bool) -> Vec<usize> {
        let (solver, to) = (&*self.solver, Membership::Pool(pool));
        let is_of_use = |at: &usize| {
            let node = &solver.nodes[*at];
            !node.is_unwritable
                && !self.reserved.contains(at)
                && solver.may_have(pool, *at)
                && self.suits(demand, pool, *at)
                && !AsMember::new(self.layout, node.leftover).allows(demand.spec, node.object)
        };
        let may_be_taken = |at: &usize| match is_urgent {
            true => solver.pods.dependents(*at).tied == 0 || solver.nodes[*at].membership == to,
            false => !solver.pods.must_drain(*at, to) && !solver.pods.harm(*at, to).hurts_any,
        };
        let takes_lower = is_urgent && solver.pools[pool].take == TakeNodes::Any;
        let lower = solver.members[pool + 1..].iter().rev().filter(|_| takes_lower);
        let sources = std::iter::once(&solver.free).chain(lower);
        let usable = |source: &BTreeSet<usize>| {
            solver.in_taking_order(pool, source.iter().copied().filter(is_of_use).filter(may_be_taken))
        };
        sources.flat_map(usable).collect()
    }
}
