//! Which nodes each assignment of one group should have.
//!
//! Pools take turns, highest first, until none changes. That ends, because each change leaves a pool less short at
//! the expense of lower ones only, or else smaller, or else better spread, or else saves a move.

mod economy;

use std::collections::BTreeSet;

use valet_api::TakeNodes;

use super::group::{Layout, Pool};
use super::seat::{Place, Seat};
use super::{Reason, Resources, picker::Picker, tally::Tally};

/// The state that a group's nodes should reach.
pub(super) struct Target<'a> {
    /// For each seat.
    pub fates: Vec<Fate>,
    /// For each pool, of the members that count.
    pub tallies: Vec<Tally<'a>>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Fate {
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

struct Solver<'a> {
    pools: &'a [Pool],
    seats: &'a [Seat<'a>],
    target: Target<'a>,
    /// For each pool, the members that count.
    members: Vec<BTreeSet<usize>>,
    /// Available, and in no pool.
    free: BTreeSet<usize>,
    /// For each pool, members within their grace that it gave up. It alone may have them back.
    benched: Vec<BTreeSet<usize>>,
    turn: usize,
}

pub(super) fn target<'a>(layout: &'a Layout, seats: &'a [Seat<'a>]) -> Target<'a> {
    let pools = &layout.pools[..];
    let matched = seats.iter().filter(|seat| seat.matched).count();
    let mut solver = Solver {
        pools,
        seats,
        target: Target {
            fates: vec![Fate::default(); seats.len()],
            tallies: pools.iter().map(|it| Tally::new(it, matched)).collect(),
        },
        members: vec![BTreeSet::new(); pools.len()],
        free: BTreeSet::new(),
        benched: vec![BTreeSet::new(); pools.len()],
        turn: 0,
    };
    let mut expired = vec![Vec::new(); pools.len()];
    for (at, seat) in seats.iter().enumerate().filter(|(_, seat)| seat.matched) {
        match seat.place {
            Place::Pool(pool) if seat.counts => solver.join(pool, at, None),
            Place::Pool(pool) => expired[pool].push(at),
            _ if seat.is_available() => drop(solver.free.insert(at)),
            _ => {}
        }
    }

    // Surpluses first, so that a higher pool finds what a lower one gives up anyway.
    (0..pools.len()).for_each(|pool| solver.shed(pool));
    let (mut settled_at, mut effort) = (None, economy::EFFORT);
    while settled_at.replace(solver.turn) != Some(solver.turn) {
        for pool in 0..pools.len() {
            solver.fill(pool);
            solver.shed(pool);
        }
        // Size comes before spread: a node that a lower pool needs is not free for a swap.
        if settled_at == Some(solver.turn) {
            (0..pools.len()).for_each(|pool| solver.spread(pool));
        }
        if settled_at == Some(solver.turn) {
            solver.economize(&mut effort);
        }
    }
    for (pool, expired) in expired.into_iter().enumerate() {
        solver.keep_unreplaced(pool, expired);
    }
    solver.target
}

impl<'a> Solver<'a> {
    fn tally(&self, pool: usize) -> &Tally<'a> {
        &self.target.tallies[pool]
    }

    fn join(&mut self, pool: usize, seat: usize, joined: Option<Reason>) {
        self.free.remove(&seat);
        self.benched[pool].remove(&seat);
        self.members[pool].insert(seat);
        self.target.tallies[pool].add(self.seats[seat].node);
        self.turn += 1;
        let fate = &mut self.target.fates[seat];
        (fate.pool, fate.joined, fate.turn) = (Some(pool), joined, self.turn);
    }

    fn leave(&mut self, pool: usize, seat: usize, reason: Reason) {
        self.members[pool].remove(&seat);
        self.target.tallies[pool].remove(self.seats[seat].node);
        match self.seats[seat].is_available() {
            true => self.free.insert(seat),
            false => self.benched[pool].insert(seat),
        };
        self.turn += 1;
        let fate = &mut self.target.fates[seat];
        (fate.pool, fate.left, fate.turn) = (None, Some(reason), self.turn);
    }

    fn cost(&self, pool: usize, seat: usize) -> Cost {
        match self.seats[seat].place {
            place if place == Place::Pool(pool) => Cost::Stays,
            place if place.is_free() => Cost::Moves,
            _ => Cost::MovesAnyway,
        }
    }

    /// The nodes that the pool may take without robbing another.
    fn on_offer(&self, pool: usize) -> impl Iterator<Item = usize> {
        let only_empty = self.pools[pool].take == TakeNodes::Empty;
        (self.free.iter().chain(&self.benched[pool]).copied()).filter(move |&seat| {
            !(only_empty && self.seats[seat].occupancy.has_guests) || self.cost(pool, seat) == Cost::Stays
        })
    }

    fn in_taking_order(&self, pool: usize, seats: impl Iterator<Item = usize>) -> Vec<usize> {
        let careful = self.pools[pool].takes_emptiest;
        let mut seats: Vec<_> = seats.collect();
        seats.sort_by_cached_key(|&at| {
            let seat = &self.seats[at];
            let occupancy = careful.then_some(seat.occupancy);
            (self.cost(pool, at), !seat.is_available(), occupancy, at)
        });
        seats
    }

    fn in_leaving_order(&self, pool: usize, seats: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut seats: Vec<_> = seats.collect();
        seats.sort_by_cached_key(|&at| {
            let seat = &self.seats[at];
            let cost = std::cmp::Reverse(self.cost(pool, at));
            (cost, seat.is_available(), seat.occupancy, at)
        });
        seats
    }

    fn picker(&self, pool: usize, seats: &[usize]) -> Picker<'a> {
        let zone = |at: usize| self.tally(pool).zone(self.seats[at].node);
        Picker::new(seats.iter().map(|&at| (at, zone(at))))
    }

    fn givers(&self, pool: usize) -> Picker<'a> {
        let members = self.members[pool].iter().copied();
        self.picker(pool, &self.in_leaving_order(pool, members))
    }

    fn fill(&mut self, pool: usize) {
        if self.tally(pool).is_short() {
            self.take(pool, self.on_offer(pool).collect());
        }
        for lower in (pool + 1..self.pools.len()).rev() {
            if self.pools[pool].take != TakeNodes::Any || !self.tally(pool).is_short() {
                return;
            }
            let members = self.members[lower].iter().copied();
            self.take(pool, members.filter(|&at| self.seats[at].is_available()).collect());
        }
    }

    fn take(&mut self, pool: usize, seats: Vec<usize>) {
        let seats = self.in_taking_order(pool, seats.into_iter());
        // Capacity first: nodes taken only for the count might be surplus once it is covered.
        for for_capacity in [true, false] {
            let needs = |tally: &Tally| match for_capacity {
                true => tally.lacks_capacity(),
                false => tally.count < tally.wanted,
            };
            if !needs(self.tally(pool)) {
                continue;
            }
            let mut picker = self.picker(pool, &seats);
            while needs(self.tally(pool))
                && let Some(seat) = picker.pick(|zone| self.tally(pool).level(zone))
            {
                if for_capacity && !self.tally(pool).gains_capacity_from(self.seats[seat].node) {
                    continue;
                }
                match self.target.fates[seat].pool {
                    Some(owner) if owner == pool => {}
                    Some(owner) => {
                        self.leave(owner, seat, Reason::TakenByHigher);
                        self.join(pool, seat, Some(Reason::TakenByHigher));
                    }
                    None => self.join(pool, seat, Some(Reason::Short)),
                }
            }
        }
    }

    /// Gives up what is surplus, and then whatever is still above the maximum.
    fn shed(&mut self, pool: usize) {
        for forced in [false, true] {
            let over = |tally: &Tally| match forced {
                true => tally.is_over_max(),
                false => tally.count > tally.wanted,
            };
            if !over(self.tally(pool)) {
                return;
            }
            let mut givers = self.givers(pool);
            while over(self.tally(pool))
                && let Some(seat) = givers.pick(|zone| -self.tally(pool).level(zone))
            {
                if forced || self.tally(pool).can_spare(self.seats[seat].node) {
                    self.leave(pool, seat, Reason::Surplus);
                }
            }
        }
    }

    /// Swaps members of crowded zones for free nodes of zones that have at least two fewer.
    fn spread(&mut self, pool: usize) {
        if self.pools[pool].spread_by.is_none() {
            return;
        }
        let seats = self.seats;
        let level = |tally: &Tally<'a>, at: usize| tally.level(tally.zone(seats[at].node));
        let tally = self.tally(pool);
        let Some(highest) = self.members[pool].iter().map(|&at| level(tally, at)).max() else {
            return;
        };
        let sparse = (self.on_offer(pool)).filter(|&at| level(tally, at) + 2 <= highest);
        let sparse = self.in_taking_order(pool, sparse);
        if sparse.is_empty() {
            return;
        }
        // Spares a search through all of them for each member that none could replace.
        let mut largest = Resources::default();
        (sparse.iter()).for_each(|&at| largest.raise_to(&seats[at].node.allocatable));

        let (mut takers, mut givers) = (self.picker(pool, &sparse), self.givers(pool));
        while let Some(old) = givers.pick(|zone| -self.tally(pool).level(zone)) {
            let tally = self.tally(pool);
            let covers = |offered| tally.can_trade(seats[old].node, offered);
            if covers(&largest)
                && let Some(new) = takers.pick_where(
                    |zone| tally.level(zone),
                    level(tally, old) - 2,
                    |at| covers(&seats[at].node.allocatable),
                )
            {
                self.leave(pool, old, Reason::Spread);
                self.join(pool, new, Some(Reason::Spread));
            }
        }
    }

    /// Members whose grace has ended keep their places as far as nothing has replaced them.
    fn keep_unreplaced(&mut self, pool: usize, expired: Vec<usize>) {
        let mut tally = self.tally(pool).clone();
        let expired = self.in_leaving_order(pool, expired.into_iter());
        for &at in &expired {
            tally.add(self.seats[at].node);
            self.target.fates[at].pool = Some(pool);
        }
        for forced in [false, true] {
            for &at in &expired {
                let (seat, fate) = (&self.seats[at], &mut self.target.fates[at]);
                let goes = tally.can_spare(seat.node) || (forced && tally.is_over_max());
                if fate.pool.is_some() && goes {
                    tally.remove(seat.node);
                    (fate.pool, fate.left) = (None, seat.absence.map(|it| it.cause));
                }
            }
        }
    }
}
