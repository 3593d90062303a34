//! Elastic pools take free nodes for the pods that wait, and give them back when they are idle.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::as_member::AsMember;
use super::moves::Reason;
use super::new_members::NewMembers;
use super::pending::Pending;
use super::solver::Solver;
use crate::catalog::{Layout, Membership};
use crate::cluster::{Node, Pod};
use crate::scheduler::{Fit, NoFit, NodeId, Simulation};

/// The scheduler's longest pause between two attempts at a pod.
const BACKOFF: SignedDuration = SignedDuration::from_secs(10);

/// What became of a group's elastic pools in one plan.
#[derive(Default)]
pub(super) struct Elasticity {
    /// For each pool by name, the pods that an empty member has not helped, for a reason that valet cannot see.
    pub unhelped: BTreeMap<String, usize>,
    pub again_at: Option<Timestamp>,
}

pub(super) fn resize<'p>(
    solver: &mut Solver<'_, 'p>,
    layout: &Layout,
    mut pending: Option<&mut Pending<'p>>,
) -> Elasticity {
    let mut outcome = Elasticity::default();
    if solver.pods.current.is_none() || !layout.is_elastic() {
        return outcome;
    }
    pending.iter_mut().for_each(|pending| pending.apply(solver, layout));
    for pool in (0..layout.pools.len()).filter(|&pool| layout.pools[pool].idle_limit.is_some()) {
        let new_members = NewMembers::new(AsMember::new(layout, Membership::Pool(pool)));
        let reserved = BTreeSet::new();
        let mut growth = Growth { solver, layout, pool, new_members, reserved, free: None, outcome: &mut outcome };
        pending.iter_mut().for_each(|pending| pending.serve(|simulation, pod| growth.serve(simulation, pod)));
        let again_at = growth.give_back();
        outcome.again_at = outcome.again_at.into_iter().chain(again_at).min();
    }
    outcome
}

/// What an elastic pool may still grow by.
#[derive(Clone, Debug)]
pub(crate) struct Headroom {
    /// How many of the `nodes` it may take.
    pub count: usize,
    pub nodes: Vec<String>,
    pub as_member: AsMember,
}

/// Members that the pool is about to get count as nodes that it may take.
pub(super) fn headroom(solver: &Solver, layout: &Layout) -> Vec<Headroom> {
    let of = |pool: usize| {
        let is_joining = |at: &usize| solver.nodes[*at].membership != Membership::Pool(pool);
        let joining = Vec::from_iter(solver.members[pool].iter().copied().filter(is_joining));
        let count = layout.pools[pool].max.saturating_sub(solver.size(pool).count).saturating_add(joining.len());
        let as_member = AsMember::new(layout, Membership::Pool(pool));
        let nodes = joining.into_iter().chain(free_nodes(solver, pool)).filter(|_| count > 0);
        Headroom { count, nodes: nodes.map(|at| solver.nodes[at].object.name.clone()).collect(), as_member }
    };
    (0..layout.pools.len()).filter(|&pool| layout.pools[pool].idle_limit.is_some()).map(of).collect()
}

/// The nodes that the pool may grow by, best first.
fn free_nodes(solver: &Solver, pool: usize) -> Vec<usize> {
    let is_harmless = |at: usize| {
        !solver.nodes[at].is_unwritable
            && solver.may_have(pool, at)
            && !solver.pods.must_drain(at, Membership::Pool(pool))
            && !solver.pods.harm(at, Membership::Pool(pool)).hurts_any
    };
    solver.in_taking_order(pool, solver.free.iter().copied().filter(|&at| is_harmless(at)))
}

struct Growth<'s, 'a, 'p> {
    solver: &'s mut Solver<'a, 'p>,
    layout: &'s Layout,
    pool: usize,
    new_members: NewMembers<'p>,
    /// The members that pods are about to need.
    reserved: BTreeSet<usize>,
    /// The nodes that the pool may grow by, best first. Worked out when first needed.
    free: Option<Vec<usize>>,
    outcome: &'s mut Elasticity,
}

impl<'p> Growth<'_, '_, 'p> {
    /// Places the pod on a member, or else on a node that it takes for it.
    fn serve(&mut self, simulation: &mut Simulation<'p>, pod: &Arc<Pod>) -> bool {
        let (spec, key) = (&pod.class.spec, &self.layout.keys.member);
        let is_for_pool = spec.reads_label(key) && spec.allows_label(key, &self.layout.pools[self.pool].name);
        if !is_for_pool || pod.class.has_daemon_set_owner() {
            return false;
        }
        let Some(member) = self.member_for(simulation, pod).or_else(|| self.grow(simulation, pod)) else {
            return false;
        };
        simulation.place(pod.clone(), self.id(member));
        self.reserved.insert(member);
        true
    }

    fn member_for(&mut self, simulation: &Simulation, pod: &Pod) -> Option<usize> {
        let (filters, now) = (simulation.filters(pod), self.solver.pods.now);
        let members =
            self.solver.members[self.pool].iter().copied().filter(|&member| self.solver.nodes[member].is_available());
        let needs_it = |node: &Node| self.needs_membership(pod, node);
        match filters.first(members.clone().map(|member| self.id(member)), needs_it) {
            Ok(node) => return Some(self.await_scheduler(self.position(node), pod)),
            Err(NoFit::Fails) => return None,
            Err(NoFit::Unknown(..)) => {}
        }
        // Only the scheduler can tell, and it has said no. So only a member counts that it may not have tried as it is now,
        // or one that is empty, which no further node would beat.
        let untried = members.filter(|&member| self.settles_at(member).is_none_or(|time| time > now));
        let Err(NoFit::Unknown(node, _)) = filters.first(untried.map(|member| self.id(member)), needs_it) else {
            return None;
        };
        let member = self.position(node);
        self.outcome.again_at = self.outcome.again_at.into_iter().chain(self.settles_at(member)).min();
        Some(self.await_scheduler(member, pod))
    }

    /// Counts the pod as unhelped once the scheduler has tried it on this member, empty as that is, and still says no.
    fn await_scheduler(&mut self, member: usize, pod: &Pod) -> usize {
        let both_there =
            self.solver.pods.idle_since(member).map(|idle| idle.max(pod.unschedulable_since().unwrap_or(idle)));
        match both_there.and_then(|since| since.checked_add(BACKOFF).ok()) {
            Some(tried_by) if tried_by > self.solver.pods.now => {
                self.outcome.again_at = self.outcome.again_at.into_iter().chain([tried_by]).min();
            }
            Some(_) => *self.outcome.unhelped.entry(self.layout.pools[self.pool].name.clone()).or_default() += 1,
            None => {}
        }
        member
    }

    /// By when the scheduler will have tried every waiting pod since the member's newest pod came. `None` for an empty
    /// member, and for one that is only now joining.
    fn settles_at(&self, member: usize) -> Option<Timestamp> {
        self.solver.pods.bound(member).map(Pod::bound_at).max()?.checked_add(BACKOFF).ok()
    }

    /// Takes a free node that the pod fits, or else one that it may fit.
    fn grow(&mut self, simulation: &mut Simulation<'p>, pod: &Pod) -> Option<usize> {
        let (pool, nodes, size) = (self.pool, self.solver.nodes, self.solver.size(self.pool));
        if size.count >= self.layout.pools[pool].max {
            return None;
        }
        let mut free = self.free.get_or_insert_with(|| free_nodes(self.solver, pool)).clone();
        if self.layout.pools[pool].spread_by.is_some() {
            free.sort_by_cached_key(|&node| size.level(size.zone(nodes[node].object)));
        }
        // Whether the pod needs the membership is the same for nearly all nodes, so it is asked of the one that was found.
        let (Ok(node) | Err(NoFit::Unknown(node, _))) =
            self.new_members.find(simulation, pod, free.into_iter().map(|node| self.id(node)))
        else {
            return None;
        };
        let member = Some(self.position(node)).filter(|&member| self.needs_membership(pod, nodes[member].object))?;
        self.new_members.join(simulation, node);
        self.solver.join(pool, member, Some(Reason::Growth));
        self.free.iter_mut().for_each(|free| free.retain(|&other| other != member));
        Some(member)
    }

    /// Whether the pod could not use the node if that were left over.
    fn needs_membership(&self, pod: &Pod, node: &Node) -> bool {
        let leftover = self.layout.pool(self.layout.leftover(node)).map(|default| &*default.name);
        !Fit::new(&pod.class.spec).with_label(&self.layout.keys.member, leftover).ignoring_taints(&|_| true).fits(node)
    }

    fn id(&self, position: usize) -> NodeId {
        NodeId(self.solver.nodes[position].index)
    }

    /// Among the group's nodes.
    fn position(&self, node: NodeId) -> usize {
        self.solver.nodes.partition_point(|other| other.index < node.0)
    }

    /// Returns when the next member will have been idle for long enough.
    fn give_back(self) -> Option<Timestamp> {
        let Self { solver, pool, reserved, .. } = self;
        let (pods, limit) = (solver.pods, solver.pools[pool].idle_limit?);
        let due_at = |at: usize| pods.idle_since(at)?.checked_add(limit).ok();
        let is_idle = |at: &usize| {
            let node = &solver.nodes[*at];
            node.membership == Membership::Pool(pool)
                && !node.is_in_outage
                && !reserved.contains(at)
                && due_at(*at).is_some()
        };
        let mut idle = solver.in_leaving_order(pool, solver.members[pool].iter().copied().filter(is_idle));
        idle.sort_by_key(|&at| solver.nodes[at].is_unwritable);
        let (due, later): (Vec<_>, Vec<_>) = idle.into_iter().partition(|&at| due_at(at) <= Some(pods.now));
        for at in due {
            if solver.size(pool).can_spare(solver.nodes[at].object) {
                solver.leave(pool, at, Reason::Idle);
            }
        }
        later.into_iter().filter(|&at| solver.size(pool).can_spare(solver.nodes[at].object)).filter_map(due_at).min()
    }
}
