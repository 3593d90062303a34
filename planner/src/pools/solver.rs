//! The changes by which one group's pools approach their sizes: fill, shed and spread.

use std::collections::BTreeSet;

use valet_api::v1alpha1::TakeNodes;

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

/// What it costs to have a node in a pool.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cost {
    Stays,
    MovesAnyway,
    Moves,
}

pub(super) struct Solver<'a> {
    pub pools: &'a [Pool],
    pub nodes: &'a [GroupNode<'a>],
    pub target: DesiredState<'a>,
    /// For each pool, the members that count.
    pub members: Vec<BTreeSet<usize>>,
    /// Available, and in no pool.
    pub free: BTreeSet<usize>,
    /// For each pool, members within their grace that it gave up. Only that pool may take them back.
    given_up: Vec<BTreeSet<usize>>,
    pub turn: usize,
}

impl<'a> Solver<'a> {
    /// Starts from the memberships that the nodes have. Also returns each pool's members whose grace has ended.
    pub fn new(pools: &'a [Pool], nodes: &'a [GroupNode<'a>]) -> (Self, Vec<Vec<usize>>) {
        let matched = nodes.iter().filter(|node| node.matched).count();
        let mut solver = Self {
            pools,
            nodes,
            target: DesiredState {
                memberships: vec![DesiredMembership::default(); nodes.len()],
                sizes: pools.iter().map(|it| PoolSize::new(it, matched)).collect(),
            },
            members: vec![BTreeSet::new(); pools.len()],
            free: BTreeSet::new(),
            given_up: vec![BTreeSet::new(); pools.len()],
            turn: 0,
        };
        let mut expired = vec![Vec::new(); pools.len()];
        for (at, node) in nodes.iter().enumerate().filter(|(_, node)| node.matched) {
            match node.membership {
                Membership::Pool(pool) if node.counts => solver.join(pool, at, None),
                Membership::Pool(pool) => expired[pool].push(at),
                _ if node.is_available() => drop(solver.free.insert(at)),
                _ => {}
            }
        }
        (solver, expired)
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

    fn cost(&self, pool: usize, node: usize) -> Cost {
        match self.nodes[node].membership {
            membership if membership == Membership::Pool(pool) => Cost::Stays,
            membership if membership.is_free() => Cost::Moves,
            _ => Cost::MovesAnyway,
        }
    }

    /// The nodes that the pool may take without taking them from another pool.
    fn on_offer(&self, pool: usize) -> impl Iterator<Item = usize> {
        let only_empty = self.pools[pool].take == TakeNodes::Empty;
        (self.free.iter().chain(&self.given_up[pool]).copied()).filter(move |&node| {
            !(only_empty && self.nodes[node].occupancy.has_workload_pods) || self.cost(pool, node) == Cost::Stays
        })
    }

    fn in_taking_order(&self, pool: usize, nodes: impl Iterator<Item = usize>) -> Vec<usize> {
        let careful = self.pools[pool].takes_emptiest;
        let mut nodes: Vec<_> = nodes.collect();
        nodes.sort_by_cached_key(|&at| {
            let node = &self.nodes[at];
            let occupancy = careful.then_some(node.occupancy);
            (self.cost(pool, at), !node.is_available(), occupancy, at)
        });
        nodes
    }

    fn in_leaving_order(&self, pool: usize, nodes: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut nodes: Vec<_> = nodes.collect();
        nodes.sort_by_cached_key(|&at| {
            let node = &self.nodes[at];
            let cost = std::cmp::Reverse(self.cost(pool, at));
            (cost, node.is_available(), node.occupancy, at)
        });
        nodes
    }

    fn picker(&self, pool: usize, nodes: &[usize]) -> ZonePicker<'a> {
        let zone = |at: usize| self.size(pool).zone(self.nodes[at].object);
        ZonePicker::new(nodes.iter().map(|&at| (at, zone(at))))
    }

    fn givers(&self, pool: usize) -> ZonePicker<'a> {
        let members = self.members[pool].iter().copied();
        self.picker(pool, &self.in_leaving_order(pool, members))
    }

    pub fn fill(&mut self, pool: usize) {
        if self.size(pool).is_short() {
            self.take(pool, self.on_offer(pool).collect());
        }
        for lower in (pool + 1..self.pools.len()).rev() {
            if self.pools[pool].take != TakeNodes::Any || !self.size(pool).is_short() {
                return;
            }
            let members = self.members[lower].iter().copied();
            self.take(pool, members.filter(|&at| self.nodes[at].is_available()).collect());
        }
    }

    fn take(&mut self, pool: usize, nodes: Vec<usize>) {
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
                    Some(owner) => {
                        self.leave(owner, node, Reason::TakenByHigher);
                        self.join(pool, node, Some(Reason::TakenByHigher));
                    }
                    None => self.join(pool, node, Some(Reason::Short)),
                }
            }
        }
    }

    /// Gives up what is surplus, and then whatever is still above the maximum.
    pub fn shed(&mut self, pool: usize) {
        for forced in [false, true] {
            let over = |size: &PoolSize| match forced {
                true => size.is_over_max(),
                false => size.count > size.wanted,
            };
            if !over(self.size(pool)) {
                return;
            }
            let mut givers = self.givers(pool);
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
        if self.pools[pool].spread_by.is_none() {
            return;
        }
        let nodes = self.nodes;
        let level = |size: &PoolSize<'a>, at: usize| size.level(size.zone(nodes[at].object));
        let size = self.size(pool);
        let Some(highest) = self.members[pool].iter().map(|&at| level(size, at)).max() else {
            return;
        };
        let sparse = (self.on_offer(pool)).filter(|&at| level(size, at) + 2 <= highest);
        let sparse = self.in_taking_order(pool, sparse);
        if sparse.is_empty() {
            return;
        }
        // Spares a search through all of them for each member that none could replace.
        let mut largest = Resources::default();
        (sparse.iter()).for_each(|&at| largest.raise_to(&nodes[at].object.allocatable));

        let (mut takers, mut givers) = (self.picker(pool, &sparse), self.givers(pool));
        while let Some(old) = givers.pick(|zone| -self.size(pool).level(zone)) {
            let size = self.size(pool);
            let covers = |offered| size.can_trade(nodes[old].object, offered);
            if covers(&largest)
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
    pub fn keep_unreplaced(&mut self, pool: usize, expired: Vec<usize>) {
        let mut size = self.size(pool).clone();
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
