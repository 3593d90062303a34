//! Saves the moves that choosing pool by pool wastes.
//!
//! A pool may take the one node that a more restricted pool could have used, or give up a member that no pool wants
//! while keeping one that another needs. Passing nodes around a cycle of pools corrects that, and leaves each pool as
//! large and as well spread as it was. The cycles that save moves are the negative cycles of a graph in which an edge
//! says that one pool could pass a node to another.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::moves::Reason;
use super::ranking::{LeavingRank, TakingRank};
use super::solver::{DesiredMembership, Solver};
use crate::catalog::Membership;
use crate::k8s::Resources;

/// How many steps the search may take in one plan. It bounds the time; what it leaves undone costs only moves.
pub(super) const MAX_SEARCH_STEPS: usize = 200_000;

/// One zone of one pool. None holds the free nodes.
type PoolZone<'a> = Option<(usize, Option<&'a str>)>;

/// A pool that is sized by count and changes in this plan, and the reasons why.
#[derive(Clone, Copy, Default)]
struct ChangingPool {
    joined: Option<Reason>,
    left: Option<Reason>,
}

#[derive(Clone, Copy)]
struct Edge {
    from: usize,
    to: usize,
    /// In moves.
    cost: i32,
    /// None within a pool: it gains in one zone, and gives in a fuller one.
    node: Option<usize>,
}

impl<'a> Solver<'a, '_> {
    pub(super) fn minimize_moves(&mut self, effort: &mut usize) {
        let changing = self.changing();
        while let Some((pool_zones, edges)) = self.graph(&changing, effort)
            && let Some(cycle) = negative_cycle(pool_zones.len(), &edges, effort)
        {
            for (edge, node) in cycle.iter().filter_map(|edge| Some((edge, edge.node?))) {
                if let Some((pool, _)) = pool_zones[edge.from] {
                    self.leave(pool, node, changing[&pool].left.unwrap_or(Reason::Surplus));
                }
                if let Some((pool, _)) = pool_zones[edge.to] {
                    self.join(pool, node, changing[&pool].joined.or(Some(Reason::Short)));
                }
            }
        }
    }

    /// Empty unless some node leaves its pool: only a node that moves anyway can save the move of another.
    fn changing(&self) -> BTreeMap<usize, ChangingPool> {
        let (mut changing, mut any_leaves) = (BTreeMap::<_, ChangingPool>::new(), false);
        for (node, &DesiredMembership { pool, joined, left, .. }) in self.nodes.iter().zip(&self.target.memberships) {
            if !node.matched || !node.is_available() || moves(node.membership, pool) == 0 {
                continue;
            }
            any_leaves |= !node.membership.is_free();
            if let Some(pool) = pool {
                changing.entry(pool).or_default().joined = joined;
            }
            if let Some(pool) = node.membership.pool() {
                changing.entry(pool).or_default().left = left;
            }
        }
        changing.retain(|&pool, _| any_leaves && self.pools[pool].capacity == Resources::default());
        changing
    }

    fn graph(
        &self,
        changing: &BTreeMap<usize, ChangingPool>,
        effort: &mut usize,
    ) -> Option<(Vec<PoolZone<'a>>, Vec<Edge>)> {
        changing.first_key_value()?;
        let members = changing.keys().flat_map(|&pool| &self.members[pool]);
        let nodes: Vec<_> = self.free.iter().chain(members).filter(|&&at| self.is_tradable(at)).collect();
        *effort = effort.checked_sub(nodes.len() * changing.len())?;

        let mut best = BTreeMap::new();
        for &at in nodes {
            let (node, owner) = (&self.nodes[at], self.target.memberships[at].pool);
            // A pool that gives up no member anyway is not asked for one.
            if owner.is_some_and(|pool| node.membership == Membership::Pool(pool) && changing[&pool].left.is_none()) {
                continue;
            }
            let pool_zone = |pool: Option<usize>| pool.map(|pool| (pool, self.size(pool).zone(node.object)));
            let takers = changing.keys().copied().filter(|&pool| self.may_have(pool, at));
            for taker in takers.map(Some).chain([None]).filter(|&taker| taker != owner) {
                let offer = (moves(node.membership, taker) - moves(node.membership, owner), self.harm(at, taker), at);
                let known = best.entry((pool_zone(owner), pool_zone(taker))).or_insert(offer);
                *known = offer.min(*known);
            }
        }

        let mut pool_zones: Vec<PoolZone> = best.keys().flat_map(|&(from, to)| [from, to]).collect();
        pool_zones.sort_unstable();
        pool_zones.dedup();
        *effort = effort.checked_sub(pool_zones.len().pow(2))?;
        let number = |pool_zone| pool_zones.partition_point(|&other| other < pool_zone);
        let edge = |((from, to), (cost, _, at))| Edge { from: number(from), to: number(to), cost, node: Some(at) };
        let mut edges: Vec<_> = best.into_iter().map(edge).collect();
        let zones = || pool_zones.iter().enumerate().filter_map(|(at, pool_zone)| Some((at, (*pool_zone)?)));
        for (from, (pool, gains)) in zones() {
            let level = |zone| self.size(pool).level(zone);
            let fuller = zones().filter(|&(_, (same, gives))| same == pool && level(gains) < level(gives));
            edges.extend(fuller.map(|(to, _)| Edge { from, to, cost: 0, node: None }));
        }
        Some((pool_zones, edges))
    }

    /// Ranks edges of equal cost in the order in which the solver takes and gives up nodes. An edge that undoes one of
    /// its choices ranks in reverse, so that the last choice is undone first.
    fn harm(&self, at: usize, taker: Option<usize>) -> Result<Rank, Reverse<Rank>> {
        let node = &self.nodes[at];
        let rank = match taker.or(self.target.memberships[at].pool) {
            Some(pool) if node.membership.is_free() => Rank::Taking(self.taking_rank(pool, at)),
            _ => Rank::Leaving(self.leaving_rank(at)),
        };
        if moves(node.membership, taker) == 0 { Err(Reverse(rank)) } else { Ok(rank) }
    }

    /// Saving a move is not worth a wait, or a pod that is cut off from its volume.
    fn is_tradable(&self, at: usize) -> bool {
        let node = &self.nodes[at];
        node.is_available()
            && !node.is_unwritable
            && !self.pods.must_drain(at, node.leftover)
            && self.pods.dependents(at).tied == 0
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Taking(TakingRank),
    Leaving(LeavingRank),
}

/// 1 if ending up in `pool`, or free, is a move for a node with this `membership`.
fn moves(membership: Membership, pool: Option<usize>) -> i32 {
    i32::from(membership == Membership::Dropped || membership.pool() != pool)
}

/// Bellman and Ford's search, from every vertex at once.
fn negative_cycle(vertices: usize, edges: &[Edge], effort: &mut usize) -> Option<Vec<Edge>> {
    let (mut cost, mut via) = (vec![0; vertices], vec![None; vertices]);
    let mut improved = None;
    for _ in 0..vertices {
        *effort = effort.checked_sub(edges.len())?;
        improved = None;
        for edge in edges {
            if cost[edge.from] + edge.cost < cost[edge.to] {
                (cost[edge.to], via[edge.to], improved) = (cost[edge.from] + edge.cost, Some(*edge), Some(edge.to));
            }
        }
        improved?;
    }
    // What still improves after so many rounds hangs off a cycle, and that many steps back lead into it.
    let start = (0..vertices).try_fold(improved?, |vertex, _| Some(via[vertex]?.from))?;
    let back = |edge: &Edge| via[edge.from].filter(|_| edge.from != start);
    Some(std::iter::successors(via[start], back).collect())
}
