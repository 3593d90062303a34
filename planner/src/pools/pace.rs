//! Which of a group's moves may happen now.

use std::collections::VecDeque;

use super::group_node::GroupNode;
use super::pool_size::PoolSize;
use super::solver::DesiredState;
use super::steps::Step;
use crate::catalog::Layout;
use crate::pace::MoveBudget;

/// Holds back the steps that the budget does not cover, and those that only make sense with them:
/// a pool that cannot let a node go yet does not take the node that it is swapped for. The `draining` steps wait for
/// pods, and their nodes count as gone.
pub(super) fn hold<'a>(
    steps: &mut [Step],
    draining: &[Step],
    recent: &MoveBudget,
    layout: &'a Layout,
    nodes: &[GroupNode<'a>],
    target: &DesiredState,
) {
    let budget = recent.remaining();
    if steps.iter().filter(|step| step.paced).count() <= budget {
        return;
    }
    let matched = nodes.iter().filter(|node| node.matched).count();
    let mut sizes: Vec<_> = (layout.pools.iter().map(|it| PoolSize::new(it, matched))).collect();
    for node in nodes.iter().filter(|node| node.counts) {
        if let Some(pool) = node.membership.pool() {
            sizes[pool].add(node.object);
        }
    }
    for (pool, node) in draining.iter().filter_map(|step| Some((step.leaves()?, &nodes[step.node]))) {
        if node.counts {
            sizes[pool].remove(node.object);
        }
    }
    for (at, _) in layout.pools.iter().enumerate().filter(|(_, pool)| pool.idle_limit.is_some()) {
        sizes[at].wanted = sizes[at].wanted.max(target.sizes[at].count);
    }
    let mut arrivals = vec![VecDeque::new(); sizes.len()];
    for (at, step) in steps.iter_mut().enumerate() {
        step.held = true;
        if let Some(pool) = step.joins() {
            arrivals[pool].push_back(at);
        }
    }
    let mut pacer = Pacer { steps, nodes, target, sizes, arrivals, budget };

    (0..layout.pools.len()).for_each(|pool| pacer.refill(pool));
    // Then whatever joins no pool; last, moves between full pools that wait for one another.
    for between_pools in [false, true] {
        for at in 0..pacer.steps.len() {
            let step = &pacer.steps[at];
            let source = step.leaves().filter(|_| nodes[step.node].counts);
            let due = match step.joins() {
                Some(_) => between_pools && source.is_some(),
                None => !between_pools,
            };
            // Half a swap would leave the pool short for a minute, unless the limit allows no more.
            let half =
                pacer.budget == 1 && recent.limit > 1 && source.is_some_and(|pool| pacer.needs_paced_replacement(pool));
            if due
                && !half
                && pacer.admit(at)
                && let Some(pool) = source
            {
                pacer.refill(pool);
            }
        }
    }
}

struct Pacer<'a, 'b> {
    steps: &'b mut [Step],
    nodes: &'b [GroupNode<'a>],
    target: &'b DesiredState<'b>,
    /// Each pool as it will be after the steps admitted so far.
    sizes: Vec<PoolSize<'a>>,
    /// For each pool, the steps into it that have not been considered.
    arrivals: Vec<VecDeque<usize>>,
    budget: usize,
}

impl Pacer<'_, '_> {
    fn admit(&mut self, at: usize) -> bool {
        let step = &mut self.steps[at];
        if !step.held || (step.paced && self.budget == 0) {
            return false;
        }
        step.held = false;
        self.budget -= usize::from(step.paced);
        let node = &self.nodes[step.node];
        if let Some(pool) = step.leaves().filter(|_| node.counts) {
            self.sizes[pool].remove(node.object);
        }
        if let Some(pool) = step.joins() {
            self.sizes[pool].add(node.object);
        }
        true
    }

    /// Admits moves into the pool while it has room, and into the pools that those leave.
    fn refill(&mut self, pool: usize) {
        let mut pools = VecDeque::from([pool]);
        while let Some(pool) = pools.pop_front() {
            while self.sizes[pool].is_short()
                && let Some(at) = self.arrivals[pool].pop_front()
            {
                if self.admit(at) {
                    pools.extend(self.steps[at].leaves());
                }
            }
        }
    }

    fn needs_paced_replacement(&self, pool: usize) -> bool {
        self.sizes[pool].count <= self.target.sizes[pool].count
            && (self.arrivals[pool].front()).is_some_and(|&at| self.steps[at].paced)
    }
}
