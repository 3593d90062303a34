//! A node as one group sees it.

use foldhash::HashSet;
use jiff::Timestamp;

use super::autoscaled::AutoscaledNodes;
use super::outage::{WideOutage, is_just_back_until};
use super::snapshot::Snapshot;
use crate::catalog::{Drain, Group, Keys, Membership};
use crate::cluster::{Graces, Node, Occupancy, Unavailability};
use crate::k8s::Taint;

pub(super) struct GroupNode<'a> {
    /// The node's position among all nodes.
    pub index: usize,
    pub object: &'a Node,
    /// False for a node that has left the group and still has its label or a taint.
    pub matched: bool,
    /// What its label says.
    pub membership: Membership,
    /// Where it goes if no pool takes it.
    pub leftover: Membership,
    /// How it waits for its pods before it loses its label, if it does.
    pub drain: Option<Drain>,
    /// False for a member that its pool's `targetSelector` does not match.
    pub is_selected: bool,
    pub unavailability: Option<Unavailability>,
    /// Whether it counts toward a pool's size: it is available or within its grace.
    pub counts: bool,
    pub occupancy: Occupancy,
    /// No pod can have come to rely on what it brings under the group's key.
    pub is_new: bool,
    /// It is not Ready in a wide outage.
    pub is_in_outage: bool,
    pub is_just_back: bool,
    /// Its last write failed.
    pub is_unwritable: bool,
    /// It has the group's leaving taint.
    pub is_leaving: bool,
    /// Someone else's taint keeps pods off it.
    pub has_foreign_taint: bool,
}

impl GroupNode<'_> {
    pub fn is_available(&self) -> bool {
        self.unavailability.is_none()
    }
}

pub(super) struct GroupNodes<'a> {
    /// Those that are in the group or have its labels or taints, by name.
    pub nodes: Vec<GroupNode<'a>>,
    pub outage: Option<WideOutage>,
}

/// `all` are the cluster's nodes, as the group should see them.
pub(super) fn group_nodes<'a>(
    group: &Group,
    all: &[&'a Node],
    cluster: &Snapshot,
    autoscaled: &AutoscaledNodes,
    now: Timestamp,
) -> GroupNodes<'a> {
    let layout = &group.layout;
    let found = all.iter().enumerate().map(|(index, &node)| (index, node, layout.matches(node)));
    let found: Vec<_> = found.filter(|&(_, node, matched)| matched || layout.keys.are_on(node)).collect();
    let matched = found.iter().filter(|(.., matched)| *matched).map(|&(_, node, _)| node);
    let outage = WideOutage::among(matched, layout.graces.not_ready, now);

    let startup_taints: Vec<_> =
        cluster.groups.iter().filter_map(|group| group.layout.startup_taint.as_ref()).collect();
    let is_foreign = |taint: &Taint, node: &Node| {
        taint.effect != "PreferNoSchedule"
            && !layout.keys.is_pool_taint(taint)
            && !startup_taints.contains(&&taint.key)
            && Keys::packing_group_of(taint, node).is_none()
    };
    let former_pools = group.former_pools().filter(|pool| pool.release_nodes.is_none() && !group.meta.is_deleted);
    let draining_pools = HashSet::from_iter(former_pools.map(|pool| &*pool.name));
    let drain = |node: &Node, membership| match layout.pool(membership) {
        Some(pool) => pool.drain,
        None => node.label(&layout.keys.member).filter(|pool| draining_pools.contains(pool)).map(|_| Drain::DEFAULT),
    };
    let group_node = |(index, node, matched): (usize, &'a Node, bool)| {
        let in_outage = outage.zip(node.not_ready_since(now)).filter(|(outage, since)| outage.includes(*since));
        let not_ready = layout.graces.not_ready;
        let not_ready = in_outage.map_or(not_ready, |(outage, since)| outage.grace(not_ready, since));
        let unavailability = node.unavailability(Graces { not_ready, ..layout.graces }, now);
        let (membership, occupancy) =
            (layout.membership_of(node), cluster.last_known_pods.map(|pods| pods.occupancy(node)));
        let is_selected = layout.pool(membership).is_none_or(|pool| pool.selects(node));
        let is_empty = cluster.pods.is_some() && occupancy.is_some_and(|occupancy| !occupancy.has_workload_pods);
        GroupNode {
            index,
            object: node,
            matched,
            membership,
            leftover: match layout.leftover(node) {
                Membership::Default if autoscaled.keeps_out(Membership::Default, node) => Membership::Unassigned,
                leftover => leftover,
            },
            drain: drain(node, membership),
            is_selected,
            unavailability,
            counts: matched && is_selected && unavailability.is_none_or(|it| it.grace_ends > now),
            occupancy: occupancy.unwrap_or_default(),
            is_new: layout.startup_taint.as_ref().is_some_and(|key| node.has_taint(key))
                || (membership == Membership::Dropped && is_empty),
            is_in_outage: in_outage.is_some(),
            is_just_back: is_just_back_until(node, layout.graces.not_ready, now).is_some(),
            is_unwritable: cluster.unwritable.is_some_and(|unwritable| unwritable.contains(&node.name)),
            is_leaving: node.has_taint(&layout.keys.leaving),
            has_foreign_taint: node.taints.iter().any(|taint| is_foreign(taint, node)),
        }
    };
    GroupNodes { nodes: found.into_iter().map(group_node).collect(), outage }
}
