//! The changes by which one group's pools approach their sizes: fill, shed and spread.

use std::collections::BTreeSet;

use valet_api::v1alpha1::TakeNodes;

use super::autoscaled::AutoscaledNodes;
use super::dependents::GroupPods;
use super::group_node::GroupNode;
use super::moves::Reason;
use super::picker::ZonePicker;
use super::pool_size::PoolSize;
use crate::catalog::{Membership, Pool};
use crate::k8s::Resources;

/// The state that a group's nodes should reach.
pub(super) struct DesiredState<'a> {
    /// For each node.
    pub memberships: Vec<DesiredMembership>,
    /// For each pool, of the members that count.
    pub sizes: Vec<PoolSize<'a>>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct DesiredMembership {
    pub pool: Option<usize>,
    /// Why it last joined a pool, and why it last left one.
    pub joined: Option<Reason>,
    pub left: Option<Reason>,
    /// When that was decided. Carried out in this order, part of a plan is a step toward all of it.
    pub turn: usize,
}

pub(super) struct Solver<'a, 'p> {
    pub pools: &'a [Pool],
    pub nodes: &'a [GroupNode<'a>],
    pub pods: &'a GroupPods<'a, 'p>,
    autoscaled: &'a AutoscaledNodes<'p>,
    pub target: DesiredState<'a>,
    /// For each pool, the members that count.
    pub members: Vec<BTreeSet<usize>>,
    /// Available, and in no pool.
    pub free: BTreeSet<usize>,
    /// For each pool, members within their grace that it gave up. Only that pool may take them back.
    given_up: Vec<BTreeSet<usize>>,
    /// For each pool, the members whose grace has ended.
    expired: Vec<Vec<usize>>,
    pub turn: usize,
}

impl<'a, 'p> Solver<'a, 'p> {
    /// Starts from the memberships that the nodes have.
    pub fn new(
        pools: &'a [Pool],
        nodes: &'a [GroupNode<'a>],
        pods: &'a GroupPods<'a, 'p>,
        autoscaled: &'a AutoscaledNodes<'p>,
    ) -> Self {
        let matched = nodes.iter().filter(|node| node.matched).count();
        let mut solver = Self {
            pools,
            nodes,
            pods,
            autoscaled,
            expired: vec![Vec::new(); pools.len()],
            target: DesiredState {
                memberships: vec![DesiredMembership::default(); nodes.len()],
                sizes: pools.iter().map(|it| PoolSize::new(it, matched)).collect(),
            },
            members: vec![BTreeSet::new(); pools.len()],
            free: BTreeSet::new(),
            given_up: vec![BTreeSet::new(); pools.len()],
            turn: 0,
        };
        for (at, node) in nodes.iter().enumerate().filter(|(_, node)| node.matched) {
            match node.membership {
                Membership::Pool(pool) if node.counts => solver.join(pool, at, None),
                Membership::Pool(pool) if node.is_selected => solver.expired[pool].push(at),
                Membership::Pool(_) => {
                    solver.target.memberships[at].left = Some(Reason::NotSelected);
                    solver.free.extend(node.is_available().then_some(at));
                }
                _ if node.is_available() => drop(solver.free.insert(at)),
                _ => {}
            }
        }
        solver
    }

    pub fn size(&self, pool: usize) -> &PoolSize<'a> {
        &self.target.sizes[pool]
    }

    pub fn join(&mut self, pool: usize, node: usize, joined: Option<Reason>) {
        self.free.remove(&node);
        self.given_up[pool].remove(&node);
        self.members[pool].insert(node);
        self.target.sizes[pool].add(self.nodes[node].object);
        self.turn += 1;
        let desired = &mut self.target.memberships[node];
        (desired.pool, desired.joined, desired.turn) = (Some(pool), joined, self.turn);
    }

    pub fn leave(&mut self, pool: usize, node: usize, reason: Reason) {
        self.members[pool].remove(&node);
        self.target.sizes[pool].remove(self.nodes[node].object);
        match self.nodes[node].is_available() {
            true => self.free.insert(node),
            false => self.given_up[pool].insert(node),
        };
        self.turn += 1;
        let desired = &mut self.target.memberships[node];
        (desired.pool, desired.left, desired.turn) = (None, Some(reason), self.turn);
    }

    /// Whether the pool's `targetSelector`, `takeNodes: Empty` and the autoscalers allow the node.
    pub fn may_have(&self, pool: usize, at: usize) -> bool {
        let (node, needs_empty) = (&self.nodes[at], self.pools[pool].take == TakeNodes::Empty);
        self.pools[pool].selects(node.object)
            && !self.autoscaled.keeps_out(Membership::Pool(pool), node.object)
            && (node.membership == Membership::Pool(pool) || !(needs_empty && node.occupancy.has_workload_pods))
    }

    /// The nodes that the pool may take without taking them from another pool.
    fn on_offer(&self, pool: usize) -> impl Iterator<Item = usize> {
        self.free.iter().chain(&self.given_up[pool]).copied().filter(move |&at| self.may_have(pool, at))
    }

    fn picker(&self, pool: usize, nodes: &[usize]) -> ZonePicker<'a> {
        let zone = |at: usize| self.size(pool).zone(self.nodes[at].object);
        ZonePicker::new(nodes.iter().map(|&at| (at, zone(at))))
    }

    /// The members that can be given up without a write to a node that refuses them, or else the others.
    fn givers(&self, pool: usize, refusing: bool) -> ZonePicker<'a> {
        let refuses = |at: usize| self.nodes[at].is_unwritable && self.nodes[at].membership == Membership::Pool(pool);
        let members = self.members[pool].iter().copied().filter(|&at| refuses(at) == refusing);
        self.picker(pool, &self.in_leaving_order(pool, members))
    }

    pub fn fill(&mut self, pool: usize) {
        // A node that refuses writes is a last resort.
        for refusing in [false, true] {
            if !self.size(pool).is_short() {
                return;
            }
            self.take(
                pool,
                self.on_offer(pool).filter(|&at| self.is_refused(pool, at) == refusing).collect(),
                Reason::Short,
            );
            let elastic =
                (0..self.pools.len()).rev().filter(|&other| other != pool && self.pools[other].idle_limit.is_some());
            // Only free nodes stand in for the members in a wide outage, so that all is as it was when they return.
            let is_in_outage = self.expired[pool].iter().any(|&at| self.nodes[at].is_in_outage);
            let takes_any = self.pools[pool].take == TakeNodes::Any && !is_in_outage;
            let lower = (pool + 1..self.pools.len()).rev().filter(|_| takes_any);
            let donors = elastic.map(|it| (it, Reason::Reclaimed)).chain(lower.map(|it| (it, Reason::TakenByHigher)));
            for (donor, reason) in Vec::from_iter(donors) {
                let has_spare = self.size(donor).count > self.size(donor).wanted;
                if self.size(pool).is_short() && (has_spare || reason != Reason::Reclaimed) {
                    let is_within_reach = |at: usize| self.nodes[at].is_available() && self.may_have(pool, at);
                    let members = self.members[donor].iter().copied();
                    self.take(
                        pool,
                        members.filter(|&at| is_within_reach(at) && self.is_refused(pool, at) == refusing).collect(),
                        reason,
                    );
                }
            }
        }
    }

    fn take(&mut self, pool: usize, nodes: Vec<usize>, reason: Reason) {
        let nodes = self.in_taking_order(pool, nodes.into_iter());
        // Capacity first: nodes taken only for the count might be surplus once it is covered.
        for for_capacity in [true, false] {
            let needs = |size: &PoolSize| match for_capacity {
                true => size.lacks_capacity(),
                false => size.count < size.wanted,
            };
            if !needs(self.size(pool)) {
                continue;
            }
            let mut picker = self.picker(pool, &nodes);
            while needs(self.size(pool))
                && let Some(node) = picker.pick(|zone| self.size(pool).level(zone))
            {
                if for_capacity && !self.size(pool).gains_capacity_from(self.nodes[node].object) {
                    continue;
                }
                match self.target.memberships[node].pool {
                    Some(owner) if owner == pool => {}
                    Some(owner)
                        if reason == Reason::Reclaimed && !self.size(owner).can_spare(self.nodes[node].object) => {}
                    Some(owner) => {
                        self.leave(owner, node, reason);
                        self.join(pool, node, Some(reason));
                    }
                    None => self.join(pool, node, Some(reason)),
                }
            }
        }
    }

    /// Gives up what is surplus, and then whatever is still above the maximum. An elastic pool keeps its surplus.
    pub fn shed(&mut self, pool: usize) {
        let is_elastic = self.pools[pool].idle_limit.is_some();
        for (forced, refusing) in [(false, false), (false, true), (true, false), (true, true)] {
            let over = |size: &PoolSize| match forced || is_elastic {
                true => size.is_over_max(),
                false => size.count > size.wanted,
            };
            if !over(self.size(pool)) {
                return;
            }
            let mut givers = self.givers(pool, refusing);
            while over(self.size(pool))
                && let Some(node) = givers.pick(|zone| -self.size(pool).level(zone))
            {
                if forced || self.size(pool).can_spare(self.nodes[node].object) {
                    self.leave(pool, node, Reason::Surplus);
                }
            }
        }
    }

    /// Swaps members of crowded zones for free nodes of zones that have at least two fewer.
    pub fn spread(&mut self, pool: usize) {
        // Above its size, an elastic pool has the nodes that its pods asked for, in whichever zone.
        let has_grown = self.pools[pool].idle_limit.is_some() && self.size(pool).count > self.size(pool).wanted;
        if self.pools[pool].spread_by.is_none() || has_grown {
            return;
        }
        let nodes = self.nodes;
        let level = |size: &PoolSize<'a>, at: usize| size.level(size.zone(nodes[at].object));
        let size = self.size(pool);
        let Some(highest) = self.members[pool].iter().map(|&at| level(size, at)).max() else {
            return;
        };
        let sparse = (self.on_offer(pool)).filter(|&at| level(size, at) + 2 <= highest && !self.is_refused(pool, at));
        let sparse = self.in_taking_order(pool, sparse);
        if sparse.is_empty() {
            return;
        }
        // Spares a search through all of them for each member that none could replace.
        let mut largest = Resources::default();
        (sparse.iter()).for_each(|&at| largest.raise_to(&nodes[at].object.allocatable));

        let (mut takers, mut givers) = (self.picker(pool, &sparse), self.givers(pool, false));
        while let Some(old) = givers.pick(|zone| -self.size(pool).level(zone)) {
            let size = self.size(pool);
            let covers = |offered| size.can_trade(nodes[old].object, offered);
            if self.pods.dependents(old).tied == 0
                && covers(&largest)
                && let Some(new) = takers.pick_where(
                    |zone| size.level(zone),
                    level(size, old) - 2,
                    |at| covers(&nodes[at].object.allocatable),
                )
            {
                self.leave(pool, old, Reason::Spread);
                self.join(pool, new, Some(Reason::Spread));
            }
        }
    }

    /// Members whose grace has ended stay in the pool until something replaces them.
    pub fn keep_unreplaced(&mut self, pool: usize) {
        let (mut size, expired) = (self.size(pool).clone(), std::mem::take(&mut self.expired[pool]));
        let expired = self.in_leaving_order(pool, expired.into_iter());
        for &at in &expired {
            size.add(self.nodes[at].object);
            self.target.memberships[at].pool = Some(pool);
        }
        for forced in [false, true] {
            for &at in &expired {
                let (node, desired) = (&self.nodes[at], &mut self.target.memberships[at]);
                let goes = size.can_spare(node.object) || (forced && size.is_over_max());
                if desired.pool.is_some() && goes {
                    size.remove(node.object);
                    (desired.pool, desired.left) = (None, node.unavailability.map(|it| it.cause.into()));
                }
            }
        }
    }
}
