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
use super::solver::Solver;
use crate::catalog::{Keys, Layout, Membership};
use crate::k8s::{ClusterUsage, PersistentVolume, Resources, SchedulingSpec, Taint, reach_hash, stable_hash};

/// How many kinds of pod one plan looks at for a group. Each takes a pass over the group's nodes.
const MAX_DEMANDS: usize = 64;

/// Like pods that need a member.
struct Demand<'p> {
    spec: &'p SchedulingSpec,
    /// `None` for a pod that still runs, on a member that is being replaced.
    requests: Option<&'p Resources>,
    volumes: Vec<PersistentVolume>,
    waiting: usize,
}

/// Returns how many pods wait whose volumes no member reaches, nor any node that can be had.
pub(super) fn serve(solver: &mut Solver, layout: &Layout) -> usize {
    let Some(usage) = solver.pods.usage else { return 0 };
    let demands = demands(solver.pods, solver.nodes, usage, layout);
    if demands.is_empty() {
        return 0;
    }
    let mut swapper = Swapper {
        rooms: solver.nodes.iter().map(|node| usage.room(node.object)).collect(),
        as_member: (0..layout.pools.len()).map(|pool| AsMember::new(layout, Membership::Pool(pool))).collect(),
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
fn demands<'p>(
    pods: &GroupPods<'_, 'p>,
    nodes: &[GroupNode],
    usage: &'p ClusterUsage,
    layout: &Layout,
) -> Vec<Demand<'p>> {
    let mut pending = Vec::from_iter(usage.pending().filter(|pending| !pending.key.is_daemon));
    pending.sort_by_key(|pending| (pending.key.claims.is_empty(), pending.since.keys().next().copied()));
    let waiting = pending.into_iter().filter_map(|pending| {
        let spec = pending.spec.as_deref().filter(|spec| spec.reads_label(&layout.keys.member))?;
        // A pod with a claim may need any zone, until its volume is known.
        let volumes =
            if pending.key.claims.is_empty() { Vec::new() } else { pods.volumes?.limiting(&pending.key.claims) };
        Some(Demand { spec, requests: Some(&pending.key.requests), volumes, waiting: pending.since.values().sum() })
    });
    let replaced = (0..nodes.len()).filter(|&at| nodes[at].membership.pool().is_some() && !nodes[at].counts);
    let running = replaced.flat_map(|at| pods.bound(at)).filter_map(|pod| {
        let volumes = Some(pods.limiting(pod)).filter(|volumes| !volumes.is_empty())?;
        Some(Demand { spec: Arc::as_ref(&pod.class()?.spec), requests: None, volumes, waiting: 0 })
    });

    let (mut kinds, mut demands) = (Vec::new(), Vec::<Demand>::new());
    for demand in waiting.chain(running) {
        let kind = stable_hash((demand.spec, demand.requests, reach_hash(&demand.volumes)));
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
    /// For each node.
    rooms: Vec<Resources>,
    /// For each pool.
    as_member: Vec<AsMember>,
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
        self.as_member[pool].fits(demand.spec, &demand.volumes, node, &is_passing)
    }

    fn can_take(&self, demand: &Demand, pool: usize, at: usize) -> bool {
        self.solver.nodes[at].is_available()
            && demand.requests.is_none_or(|requests| self.rooms[at].covers(requests))
            && self.suits(demand, pool, at)
    }

    /// Whether some member can take the pods.
    fn reserve_member(&mut self, demand: &Demand) -> bool {
        let member = self
            .pools_for(demand)
            .into_iter()
            .find_map(|pool| self.solver.members[pool].iter().copied().find(|&at| self.can_take(demand, pool, at)));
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
        self.candidates(demand, pool, is_urgent).into_iter().find_map(|new| {
            let can_go = |old: &&usize| {
                size.can_trade(nodes[**old].object, &nodes[new].object.allocatable) && keeps_spread(**old, new)
            };
            Some((*spare.iter().find(can_go)?, new))
        })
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

    /// The nodes that could take the pods only as members of the pool, best first.
    fn candidates(&self, demand: &Demand, pool: usize, is_urgent: bool) -> Vec<usize> {
        let (solver, to) = (&*self.solver, Membership::Pool(pool));
        let is_of_use = |at: &usize| {
            let node = &solver.nodes[*at];
            !node.is_unwritable
                && !self.reserved.contains(at)
                && solver.may_have(pool, *at)
                && self.can_take(demand, pool, *at)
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
