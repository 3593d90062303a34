//! Which nodes each pool of one group should have.
//!
//! Pools take turns, highest first, until none changes. That ends, because each change leaves a pool less short at
//! the expense of lower ones only, or else smaller, or else better spread, or else saves a move.

use super::group_node::GroupNode;
use super::minimize_moves::MAX_SEARCH_STEPS;
use super::solver::{DesiredState, Solver};
use crate::catalog::Layout;

pub(super) fn desired_state<'a>(layout: &'a Layout, nodes: &'a [GroupNode<'a>]) -> DesiredState<'a> {
    let pools = &layout.pools[..];
    let (mut solver, expired) = Solver::new(pools, nodes);

    // Surpluses first, so that a higher pool finds what a lower one gives up anyway.
    (0..pools.len()).for_each(|pool| solver.shed(pool));
    let (mut settled_at, mut effort) = (None, MAX_SEARCH_STEPS);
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
            solver.minimize_moves(&mut effort);
        }
    }
    for (pool, expired) in expired.into_iter().enumerate() {
        solver.keep_unreplaced(pool, expired);
    }
    solver.target
}
