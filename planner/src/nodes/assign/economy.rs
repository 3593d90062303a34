//! Saves the moves that choosing pool by pool wastes.
//!
//! A pool may take the one node that a choosier pool could have used, or give up a member that nobody wants while
//! keeping one that another needs. Handing nodes round in a ring mends that, and leaves each pool as large and as well
//! spread as it was. The rings worth making are the negative cycles of a graph of who could hand a node to whom.

use std::collections::BTreeMap;

use valet_api::TakeNodes;

use super::{Fate, Solver};
use crate::nodes::workload::Occupancy;
use crate::nodes::{Reason, Resources, seat::Place};

/// How many steps the search may take in one plan. It bounds the time; what it leaves undone costs only moves.
pub(super) const EFFORT: usize = 200_000;

/// One zone of one pool. None holds the free nodes.
type Holder<'a> = Option<(usize, Option<&'a str>)>;

/// A pool that is sized by count and changes in this plan, and the reasons why.
#[derive(Clone, Copy, Default)]
struct Trader {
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
    seat: Option<usize>,
}

impl<'a> Solver<'a> {
    pub(super) fn economize(&mut self, effort: &mut usize) {
        let traders = self.traders();
        while let Some((holders, edges)) = self.graph(&traders, effort)
            && let Some(ring) = negative_cycle(holders.len(), &edges, effort)
        {
            for (edge, seat) in ring.iter().filter_map(|edge| Some((edge, edge.seat?))) {
                if let Some((pool, _)) = holders[edge.from] {
                    self.leave(pool, seat, traders[&pool].left.unwrap_or(Reason::Surplus));
                }
                if let Some((pool, _)) = holders[edge.to] {
                    self.join(pool, seat, traders[&pool].joined.or(Some(Reason::Short)));
                }
            }
        }
    }

    /// Empty unless some node leaves a place, since only then is there one that moves anyway.
    fn traders(&self) -> BTreeMap<usize, Trader> {
        let (mut traders, mut any_leaves) = (BTreeMap::<_, Trader>::new(), false);
        for (seat, &Fate { pool, joined, left, .. }) in self.seats.iter().zip(&self.target.fates) {
            if !seat.matched || !seat.is_available() || moves(seat.place, pool) == 0 {
                continue;
            }
            any_leaves |= !seat.place.is_free();
            if let Some(pool) = pool {
                traders.entry(pool).or_default().joined = joined;
            }
            if let Some(pool) = seat.place.pool() {
                traders.entry(pool).or_default().left = left;
            }
        }
        traders.retain(|&pool, _| any_leaves && self.pools[pool].capacity == Resources::default());
        traders
    }

    fn graph(&self, traders: &BTreeMap<usize, Trader>, effort: &mut usize) -> Option<(Vec<Holder<'a>>, Vec<Edge>)> {
        traders.first_key_value()?;
        let members = traders.keys().flat_map(|&pool| &self.members[pool]);
        let seats: Vec<_> = self.free.iter().chain(members).filter(|&&at| self.seats[at].is_available()).collect();
        *effort = effort.checked_sub(seats.len() * traders.len())?;

        let mut best = BTreeMap::new();
        for &at in seats {
            let (seat, owner) = (&self.seats[at], self.target.fates[at].pool);
            // A pool that gives up no member anyway is not asked for one.
            if owner.is_some_and(|pool| seat.place == Place::Pool(pool) && traders[&pool].left.is_none()) {
                continue;
            }
            let holder = |pool: Option<usize>| pool.map(|pool| (pool, self.tally(pool).zone(seat.node)));
            let takers = traders.keys().copied().filter(|&pool| {
                let needs_empty = self.pools[pool].take == TakeNodes::Empty;
                seat.place == Place::Pool(pool) || !(needs_empty && seat.occupancy.has_guests)
            });
            for taker in takers.map(Some).chain([None]).filter(|&taker| taker != owner) {
                let offer = (moves(seat.place, taker) - moves(seat.place, owner), self.harm(at, taker), at);
                let known = best.entry((holder(owner), holder(taker))).or_insert(offer);
                *known = offer.min(*known);
            }
        }

        let mut holders: Vec<Holder> = best.keys().flat_map(|&(from, to)| [from, to]).collect();
        holders.sort_unstable();
        holders.dedup();
        *effort = effort.checked_sub(holders.len().pow(2))?;
        let number = |holder| holders.partition_point(|&other| other < holder);
        let edge = |((from, to), (cost, _, at))| Edge { from: number(from), to: number(to), cost, seat: Some(at) };
        let mut edges: Vec<_> = best.into_iter().map(edge).collect();
        let lanes = || holders.iter().enumerate().filter_map(|(at, holder)| Some((at, (*holder)?)));
        for (from, (pool, gains)) in lanes() {
            let level = |zone| self.tally(pool).level(zone);
            let fuller = lanes().filter(|&(_, (same, gives))| same == pool && level(gains) < level(gives));
            edges.extend(fuller.map(|(to, _)| Edge { from, to, cost: 0, seat: None }));
        }
        Some((holders, edges))
    }

    /// Orders hand-overs of equal cost as taking and giving up are ordered; one that undoes either goes the other way.
    fn harm(&self, at: usize, taker: Option<usize>) -> Result<Rank, std::cmp::Reverse<Rank>> {
        let seat = &self.seats[at];
        let pool = taker.or(self.target.fates[at].pool);
        let by_emptiness = !seat.place.is_free() || pool.is_some_and(|pool| self.pools[pool].takes_emptiest);
        let rank = (by_emptiness.then_some(seat.occupancy), at);
        if moves(seat.place, taker) == 0 { Err(std::cmp::Reverse(rank)) } else { Ok(rank) }
    }
}

type Rank = (Option<Occupancy>, usize);

/// 1 if ending up in `pool`, or free, is a move for a node that is in `place`.
fn moves(place: Place, pool: Option<usize>) -> i32 {
    i32::from(place == Place::Dropped || place.pool() != pool)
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
