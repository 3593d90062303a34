//! A node as one group sees it.

use jiff::Timestamp;

use super::node::Absence;
use super::workload::Occupancy;
use super::{Node, Workload, group::Layout};

/// Where a node is in a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// It has no label.
    Nowhere,
    Default,
    /// By the assignment's position, which is its priority.
    Pool(usize),
    /// Its label names an assignment that the group does not have.
    Dropped,
}

impl Place {
    pub fn pool(self) -> Option<usize> {
        match self {
            Self::Pool(pool) => Some(pool),
            _ => None,
        }
    }

    pub fn is_free(self) -> bool {
        matches!(self, Self::Nowhere | Self::Default)
    }
}

pub(super) struct Seat<'a> {
    /// The node's position among all nodes.
    pub index: usize,
    pub node: &'a Node,
    /// False for a node that has left the group and still has its label or a taint.
    pub matched: bool,
    /// What its label says.
    pub place: Place,
    pub absence: Option<Absence>,
    /// Whether it counts toward a pool's size: it is available or within its grace.
    pub counts: bool,
    pub occupancy: Occupancy,
}

impl Seat<'_> {
    pub fn is_available(&self) -> bool {
        self.absence.is_none()
    }
}

/// The nodes that are in the group or bear its marks, in the order of `nodes`.
pub(super) fn seats<'a>(layout: &Layout, nodes: &[&'a Node], pods: Option<&Workload>, now: Timestamp) -> Vec<Seat<'a>> {
    let seat = |(index, &node): (usize, &&'a Node)| {
        let matched = layout.matches(node);
        if !matched && !layout.keys.mark(node) {
            return None;
        }
        let absence = node.absence(layout.graces, now);
        Some(Seat {
            index,
            node,
            matched,
            place: layout.place_of(node),
            absence,
            counts: matched && absence.is_none_or(|absence| absence.grace_ends > now),
            occupancy: pods.map(|pods| pods.occupancy(node)).unwrap_or_default(),
        })
    };
    nodes.iter().enumerate().filter_map(seat).collect()
}
