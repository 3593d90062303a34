//! Elastic pools take free nodes for the pods that wait, and give them back when they are idle.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use jiff::Timestamp;

use super::as_member::AsMember;
use super::growth_trial::{Stage, Trial, Trials};
use super::moves::Reason;
use super::solver::Solver;
use crate::catalog::{Keys, Layout, Membership};
use crate::k8s::{
    ClusterUsage, Fit, Node, NodeSet, NodeShapes, PendingPods, PersistentVolume, Resources, Rooms, SchedulingSpec,
    Taint, Volumes,
};

/// Like pods that became unschedulable in the same second.
pub(super) struct Batch<'p> {
    pending: &'p PendingPods,
    spec: &'p SchedulingSpec,
    since: Option<Timestamp>,
    pods: usize,
    /// How many of them no pool has found room for yet.
    unplaced: usize,
    requests: Resources,
    volumes: Vec<PersistentVolume>,
    bound_claims: usize,
}

/// The largest pods first, which packs them into fewer nodes.
pub(super) fn batches<'p>(usage: &'p ClusterUsage, volumes: Option<&Volumes>, nodes: &[&Node]) -> Vec<Batch<'p>> {
    let offered = LazyCell::new(|| Resources::largest(nodes.iter().map(|node| &node.allocatable)));
    let mut batches = Vec::new();
    for (pending, spec) in
        usage.pending().filter(|it| !it.key.is_daemon).filter_map(|pending| Some((pending, pending.spec.as_deref()?)))
    {
        let claims = &pending.key.claims;
        batches.extend(pending.since.iter().map(|(&since, &pods)| Batch {
            pending,
            spec,
            since,
            pods,
            unplaced: pods,
            requests: pending.key.requests.without_extended(|name| offered.get(name).is_positive()),
            volumes: volumes.map(|volumes| volumes.limiting(claims)).unwrap_or_default(),
            bound_claims: volumes.map_or(0, |volumes| volumes.count_bound(claims)),
        }));
    }
    batches.sort_by_key(|batch| (Reverse(&batch.pending.key.requests), batch.since));
    batches
}

/// What became of a group's elastic pools in one plan.
#[derive(Default)]
pub(super) struct Elasticity {
    pub trials: Trials,
    /// For each pool by name, the pods that it has stopped growing for.
    pub futile: BTreeMap<String, usize>,
    pub again_at: Option<Timestamp>,
}

pub(super) fn resize(solver: &mut Solver, layout: &Layout, batches: &mut [Batch], earlier: &Trials) -> Elasticity {
    let mut outcome = Elasticity::default();
    let Some(usage) = solver.pods.usage else { return outcome };
    for pool in (0..layout.pools.len()).filter(|&pool| layout.pools[pool].idle_limit.is_some()) {
        let is_usable = |at: usize| solver.members[pool].contains(&at) && solver.nodes[at].is_available();
        let room = |at: usize| if is_usable(at) { usage.room(solver.nodes[at].object) } else { Resources::default() };
        let (rooms, as_member) =
            (Rooms::new((0..solver.nodes.len()).map(room)), AsMember::new(layout, Membership::Pool(pool)));
        let mut growth =
            Growth { solver, layout, usage, pool, as_member, rooms, reserved: BTreeSet::new(), free: None };
        for batch in batches.iter_mut().filter(|batch| batch.unplaced > 0) {
            growth.serve(batch, earlier, &mut outcome);
        }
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
    usage: &'p ClusterUsage,
    pool: usize,
    as_member: AsMember,
    /// What the pods that were served so far leave of each available member. Other nodes have none.
    rooms: Rooms,
    /// The members that pods are about to need.
    reserved: BTreeSet<usize>,
    /// Worked out when first needed.
    free: Option<FreeNodes<'a>>,
}

/// The nodes that a pool may grow by, best first.
struct FreeNodes<'a> {
    positions: Vec<usize>,
    shapes: NodeShapes<'a>,
    rooms: Rooms,
}

/// The nodes that one of the pods would fit as members of the pool, and only as members, whatever their room.
fn fitting(
    layout: &Layout,
    pool: usize,
    as_member: &AsMember,
    batch: &Batch,
    shapes: &NodeShapes,
    rooms: &mut Rooms,
) -> Rc<NodeSet> {
    let fits = |node: &Node| {
        let is_passing = |taint: &Taint| {
            layout.keys.is_pool_taint(taint)
                || layout.startup_taint.as_ref() == Some(&taint.key)
                || Keys::packing_group_of(taint, node).is_some()
        };
        let fit = Fit::new(batch.spec).with_volumes(&batch.volumes).ignoring_taints(&is_passing);
        let leftover = layout.pool(layout.leftover(node)).map(|default| &*default.name);
        let fits_with = |value| fit.with_label(&layout.keys.member, value).fits(node);
        as_member.allows(batch.spec, node) && fits_with(Some(&layout.pools[pool].name)) && !fits_with(leftover)
    };
    let of_default = layout.default.iter().flat_map(|default| default.selects_by());
    rooms.set(&shapes.for_all([batch.spec], &batch.volumes, of_default).choose(fits))
}

impl Growth<'_, '_, '_> {
    fn serve(&mut self, batch: &mut Batch, earlier: &Trials, outcome: &mut Elasticity) {
        let (name, now, nodes) = (&self.layout.pools[self.pool].name, self.solver.pods.now, self.solver.nodes);
        let key = &self.layout.keys.member;
        if !batch.spec.reads_label(key) || !batch.spec.allows_label(key, name) {
            return;
        }
        let id = (name.clone(), batch.pending.key.clone(), batch.since);
        let fitting =
            fitting(self.layout, self.pool, &self.as_member, batch, self.solver.pods.shapes(), &mut self.rooms);
        let member_named = |name: &str| {
            let at = nodes.binary_search_by(|node| (*node.object.name).cmp(name)).ok()?;
            (self.solver.members[self.pool].contains(&at) && nodes[at].is_available()).then_some(at)
        };
        let fits = |at: usize| fitting.contains(at) && self.usage.room(nodes[at].object).covers(&batch.requests);
        let has_room = |name: &str| member_named(name).is_some_and(fits);
        let mut stage = earlier.get(&id).and_then(|trial| trial.next(batch.pods, batch.bound_claims, has_room, now));

        if stage == Some(Stage::Futile) {
            *outcome.futile.entry(name.clone()).or_default() += batch.unplaced;
        } else {
            if let Some(Stage::Grown { node, .. }) = &stage {
                self.reserved.extend(member_named(node));
            }
            if stage.as_ref().is_some_and(|it| matches!(it, Stage::Fitting { until } if *until <= now)) {
                let is_empty = |at: &usize| !nodes[*at].occupancy.has_workload_pods;
                let empty = self.rooms.all(&fitting, 0, &batch.requests).find(is_empty);
                if let Some(at) = empty.or_else(|| self.grow(batch)) {
                    self.reserved.insert(at);
                    stage = Some(Stage::grown(&nodes[at].object.name, true, now));
                }
            }
            let unplaced = batch.unplaced;
            let mut from = 0;
            while batch.unplaced > 0
                && let Some(at) = self.rooms.next(&fitting, from, &batch.requests)
            {
                self.place(batch, at);
                from = at;
            }
            stage = match stage {
                Some(Stage::Fitting { .. }) | None if batch.unplaced == unplaced => None,
                stage => stage.or_else(|| Some(Stage::fitting(now))),
            };
            while batch.unplaced > 0
                && let Some(at) = self.grow(batch)
            {
                self.place(batch, at);
                stage = Some(Stage::grown(&nodes[at].object.name, false, now));
            }
        }
        if let Some(stage) = stage {
            outcome.again_at = outcome.again_at.into_iter().chain(stage.ends_at().filter(|end| *end > now)).min();
            outcome.trials.insert(id, Trial { stage, pods: batch.pods, bound_claims: batch.bound_claims });
        }
    }

    /// Sets room aside on a member for as many of the pods as fit.
    fn place(&mut self, batch: &mut Batch, at: usize) {
        self.reserved.insert(at);
        while batch.unplaced > 0 && self.rooms.of(at).covers(&batch.requests) {
            self.rooms.take(at, &batch.requests);
            batch.unplaced -= 1;
        }
    }

    /// Takes a free node that one of the pods fits.
    fn grow(&mut self, batch: &Batch) -> Option<usize> {
        let (pool, nodes, size) = (self.pool, self.solver.nodes, self.solver.size(self.pool));
        if size.count >= self.layout.pools[pool].max {
            return None;
        }
        let FreeNodes { positions, shapes, rooms } = self.free.get_or_insert_with(|| {
            let positions = free_nodes(self.solver, pool);
            let objects = || positions.iter().map(|&at| nodes[at].object);
            let (shapes, rooms) = (NodeShapes::new(objects()), Rooms::new(objects().map(|it| self.usage.room(it))));
            FreeNodes { positions, shapes, rooms }
        });
        let fitting = fitting(self.layout, pool, &self.as_member, batch, shapes, rooms);
        let best = match self.layout.pools[pool].spread_by {
            Some(_) => (rooms.all(&fitting, 0, &batch.requests))
                .min_by_key(|&free| size.level(size.zone(nodes[positions[free]].object))),
            None => rooms.next(&fitting, 0, &batch.requests),
        }?;
        self.solver.join(pool, positions[best], Some(Reason::Growth));
        self.rooms.give(positions[best], &rooms.take_all(best));
        Some(positions[best])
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
