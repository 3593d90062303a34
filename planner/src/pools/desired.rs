//! Which nodes each pool of one group should have for its size.
//!
//! Pools take turns, highest first, until none changes. That ends, because each change leaves a pool less short at
//! the expense of lower ones or of nodes that another can spare, or else smaller, or else better spread, or else saves
//! a move.

use super::minimize_moves::MAX_SEARCH_STEPS;
use super::solver::Solver;

impl Solver<'_, '_> {
    pub(super) fn reach_sizes(&mut self) {
        let pools = 0..self.pools.len();
        // Surpluses first, so that a higher pool finds what a lower one gives up anyway.
        pools.clone().for_each(|pool| self.shed(pool));
        let (mut settled_at, mut effort) = (None, MAX_SEARCH_STEPS);
        while settled_at.replace(self.turn) != Some(self.turn) {
            for pool in pools.clone() {
                self.fill(pool);
                self.shed(pool);
            }
            // Size comes before spread: a node that a lower pool needs is not free for a swap.
            if settled_at == Some(self.turn) {
                pools.clone().for_each(|pool| self.spread(pool));
            }
            if settled_at == Some(self.turn) {
                self.minimize_moves(&mut effort);
            }
        }
    }
}
