//! The net difference between a group's nodes and their target.

use std::collections::BTreeSet;

use super::group_node::GroupNode;
use super::moves::Reason;
use super::solver::DesiredState;
use crate::catalog::{Group, Layout, Membership};

/// A change to one node's label or taint in one group.
pub(super) struct Step {
    pub node: usize,
    pub from: Membership,
    pub to: Membership,
    pub reason: Reason,
    /// Whether it can hurt running pods, and so counts toward `maxMovesPerMinute`.
    pub paced: bool,
    pub held: bool,
    /// The pool that the node may leave only once the nodes that join it have been written.
    pub replaced_in: Option<usize>,
}

impl Step {
    fn new(layout: &Layout, at: usize, node: &GroupNode, to: Membership, reason: Reason) -> Self {
        let from = node.membership;
        let evicts = layout.taint(to).is_some_and(|(value, effect)| {
            let key = &layout.keys.member;
            effect == "NoExecute" && !node.object.taints.iter().any(|it| it.is(key, value, effect))
        });
        let leaves_pool = from != to && (!from.is_free() || !node.is_selected);
        let paced = (evicts || leaves_pool) && !node.is_new;
        Self { node: at, from, to, reason, paced, held: false, replaced_in: None }
    }

    /// The step that sets the taint right for the node's present label, if it is wrong.
    pub fn retaint(layout: &Layout, at: usize, node: &GroupNode) -> Option<Self> {
        let right = (layout.keys).has_member_taint(node.object, layout.taint(node.membership));
        (!right).then(|| Self::new(layout, at, node, node.membership, Reason::Retainted))
    }

    pub fn joins(&self) -> Option<usize> {
        self.to.pool().filter(|_| self.from != self.to)
    }

    /// Whether it fills one of the pools in which a member has `failed`, and can hurt no pod that has come unseen: it
    /// evicts none, and takes no node from another pool.
    pub fn is_safe_failover(&self, layout: &Layout, failed: &BTreeSet<usize>) -> bool {
        let is_harmless = self.from.is_free() && layout.taint(self.to).is_none_or(|(_, effect)| effect != "NoExecute");
        is_harmless && self.reason == Reason::Short && self.joins().is_some_and(|pool| failed.contains(&pool))
    }

    pub fn leaves(&self) -> Option<usize> {
        self.from.pool().filter(|_| self.from != self.to)
    }
}

/// In the order in which they were decided, with nodes that refuse writes last.
pub(super) fn steps(group: &Group, nodes: &[GroupNode], target: &DesiredState) -> Vec<Step> {
    let layout = &group.layout;
    let unmatched = if group.meta.is_deleted { Reason::GroupDeleted } else { Reason::LeftGroup };
    let step = |(at, node): (usize, &GroupNode)| {
        let (desired, leftover) = (&target.memberships[at], node.leftover);
        let (to, reason) = match (desired.pool, node.membership) {
            _ if !node.matched => (Membership::Unassigned, Some(unmatched)),
            (Some(pool), _) => (Membership::Pool(pool), desired.joined),
            (None, Membership::Pool(_)) => (leftover, desired.left),
            (None, Membership::Dropped) => (leftover, Some(Reason::AssignmentDropped)),
            (None, _) if !node.is_selected => (leftover, Some(Reason::NotSelected)),
            (None, _) => (leftover, Some(Reason::LeftOver)),
        };
        match reason {
            Some(reason) if to != node.membership => {
                let replaced_in =
                    node.membership.pool().filter(|_| desired.left.is_some_and(Reason::needs_replacement));
                Some(Step { replaced_in, ..Step::new(layout, at, node, to, reason) })
            }
            _ => Step::retaint(layout, at, node),
        }
    };
    let mut steps: Vec<_> = nodes.iter().enumerate().filter_map(step).collect();
    steps.sort_by_key(|step| (nodes[step.node].is_unwritable, target.memberships[step.node].turn));
    steps
}

/// A node that has to wait for its move stays a proper member meanwhile, with its taint.
pub(super) fn repairs(layout: &Layout, nodes: &[GroupNode], steps: &[Step]) -> Vec<Step> {
    (steps.iter())
        .filter(|step| step.held && step.from != step.to && layout.pool(step.from).is_some())
        .filter_map(|step| Step::retaint(layout, step.node, &nodes[step.node]))
        .filter(|repair| !repair.paced)
        .collect()
}

/// Whether knowing the pods could have changed these steps.
pub(super) fn depend_on_pods(layout: &Layout, nodes: &[GroupNode], target: &DesiredState, steps: &[Step]) -> bool {
    steps.iter().any(|step| {
        let taken_by_emptiness = step.joins().is_some_and(|pool| layout.pools[pool].takes_emptiest);
        let given_up_by_emptiness = step.leaves().is_some_and(|pool| {
            let left = target.memberships[step.node].left;
            nodes[step.node].is_available()
                && matches!(left, Some(Reason::Surplus | Reason::Spread))
                && target.sizes[pool].count > 0
        });
        // Its PackLeft state comes in the same write as its label.
        let packed = layout.pool(step.to).is_some_and(|pool| pool.packing.is_some());
        step.reason == Reason::Reclaimed || taken_by_emptiness || given_up_by_emptiness || packed
    })
}
