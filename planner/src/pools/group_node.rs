//! A node as one group sees it.

use jiff::Timestamp;

use crate::catalog::{Layout, Membership};
use crate::k8s::{ClusterUsage, Node, Occupancy, Unavailability};

pub(super) struct GroupNode<'a> {
    /// The node's position among all nodes.
    pub index: usize,
    pub object: &'a Node,
    /// False for a node that has left the group and still has its label or a taint.
    pub matched: bool,
    /// What its label says.
    pub membership: Membership,
    pub unavailability: Option<Unavailability>,
    /// Whether it counts toward a pool's size: it is available or within its grace.
    pub counts: bool,
    pub occupancy: Occupancy,
}

impl GroupNode<'_> {
    pub fn is_available(&self) -> bool {
        self.unavailability.is_none()
    }
}

/// The nodes that are in the group or have its labels or taints, in the order of `nodes`.
pub(super) fn group_nodes<'a>(
    layout: &Layout,
    nodes: &[&'a Node],
    pods: Option<&ClusterUsage>,
    now: Timestamp,
) -> Vec<GroupNode<'a>> {
    let group_node = |(index, &node): (usize, &&'a Node)| {
        let matched = layout.matches(node);
        if !matched && !layout.keys.are_on(node) {
            return None;
        }
        let unavailability = node.unavailability(layout.graces, now);
        Some(GroupNode {
            index,
            object: node,
            matched,
            membership: layout.membership_of(node),
            unavailability,
            counts: matched && unavailability.is_none_or(|unavailability| unavailability.grace_ends > now),
            occupancy: pods.map(|pods| pods.occupancy(node)).unwrap_or_default(),
        })
    };
    nodes.iter().enumerate().filter_map(group_node).collect()
}
