//! The order in which a pool takes nodes, and gives them up.

use std::cmp::Reverse;

use super::dependents::Dependents;
use super::solver::Solver;
use crate::catalog::Membership;
use crate::cluster::Occupancy;

/// The lowest is taken first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TakingRank {
    Own(Reverse<LeavingRank>),
    Other {
        has_foreign_taint: bool,
        tied: usize,
        starts_draining: bool,
        misplaced: isize,
        is_staying: bool,
        occupancy: Option<Occupancy>,
        at: usize,
    },
}

/// The lowest is given up first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LeavingRank {
    is_old: bool,
    tied: usize,
    is_needed: bool,
    /// A member that has begun to leave goes on leaving, unless another could go at once.
    is_staying: bool,
    dependents: Dependents,
    /// A node that stood in during an outage goes before the member that has come back.
    is_just_back: bool,
    occupancy: Occupancy,
    at: usize,
}

/// What it costs to have a node in a pool.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cost {
    Stays,
    MovesAnyway,
    Moves,
    /// It cannot leave its own pool until some pods are gone.
    Drains,
}

impl Solver<'_, '_> {
    pub fn cost(&self, pool: usize, node: usize) -> Cost {
        match self.nodes[node].membership {
            membership if membership == Membership::Pool(pool) => Cost::Stays,
            _ if self.pods.must_drain(node, Membership::Pool(pool)) => Cost::Drains,
            membership if membership.is_free() => Cost::Moves,
            _ => Cost::MovesAnyway,
        }
    }

    /// Whether putting the node into the pool needs a write to a node that refuses them.
    pub fn is_refused(&self, pool: usize, at: usize) -> bool {
        self.nodes[at].is_unwritable && self.cost(pool, at) != Cost::Stays
    }

    /// Orders nodes that cost the same by the harm of taking them.
    pub fn taking_rank(&self, pool: usize, at: usize) -> TakingRank {
        let (node, dependents) = (&self.nodes[at], self.pods.dependents(at));
        if self.cost(pool, at) == Cost::Stays {
            // Of its own members, the pool takes back first the one that it would give up last.
            return TakingRank::Own(Reverse(self.leaving_rank(at)));
        }
        TakingRank::Other {
            has_foreign_taint: node.has_foreign_taint,
            tied: dependents.tied,
            starts_draining: self.pods.must_drain(at, Membership::Pool(pool)) && !node.is_leaving,
            misplaced: self.pods.harm(at, Membership::Pool(pool)).misplaced,
            is_staying: !node.is_leaving,
            occupancy: self.pools[pool].takes_emptiest.then_some(node.occupancy),
            at,
        }
    }

    /// Orders a pool's members by the harm of giving them up.
    pub fn leaving_rank(&self, at: usize) -> LeavingRank {
        let (node, dependents) = (&self.nodes[at], self.pods.dependents(at));
        LeavingRank {
            is_old: !node.is_new,
            tied: dependents.tied,
            is_needed: dependents.pods > 0,
            is_staying: !node.is_leaving,
            dependents,
            is_just_back: node.is_just_back,
            occupancy: node.occupancy,
            at,
        }
    }

    pub fn in_taking_order(&self, pool: usize, nodes: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut nodes: Vec<_> = nodes.collect();
        nodes.sort_by_cached_key(|&at| {
            (self.cost(pool, at), !self.nodes[at].is_available(), self.taking_rank(pool, at))
        });
        nodes
    }

    pub fn in_leaving_order(&self, pool: usize, nodes: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut nodes: Vec<_> = nodes.collect();
        nodes.sort_by_cached_key(|&at| {
            (Reverse(self.cost(pool, at)), self.nodes[at].is_available(), self.leaving_rank(at))
        });
        nodes
    }
}
