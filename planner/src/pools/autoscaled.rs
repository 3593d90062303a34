//! The nodes that a group's pools keep off, because an autoscaler adds and removes them.

use jiff::Timestamp;

use super::snapshot::Snapshot;
use crate::catalog::{Group, Layout, Membership, MisleadingPool};
use crate::cluster::Node;
use crate::k8s::Autoscaler;

pub(super) struct AutoscaledNodes<'a> {
    layout: &'a Layout,
    is_heeded: bool,
    /// Whether an autoscaler may have any of the group's nodes.
    are_any: bool,
    /// By the pool's position.
    pub concerns: Vec<Concern<'a>>,
    /// When the cluster autoscaler stops counting as running, unless it reports again.
    pub changes_at: Option<Timestamp>,
}

/// A pool that would mislead an autoscaler which is at work.
pub(super) struct Concern<'a> {
    pub pool: MisleadingPool<'a>,
    pub autoscaler: Autoscaler,
    /// The cluster autoscaler marks no node. But if the pool may have every worker, some of them are its.
    selects_scaled_workers: bool,
}

impl<'a> AutoscaledNodes<'a> {
    pub fn new(group: &'a Group, cluster: &Snapshot<'a>, now: Timestamp) -> Self {
        let (layout, nodes) = (&group.layout, || cluster.nodes.iter().copied());
        let runs_until = cluster.state.catalog.cluster_autoscaler.runs_until(now);
        let are_any = runs_until.is_some() || nodes().any(|node| node.is_karpenters() && layout.matches(node));
        let rules = cluster.state.catalog.rules().map(AsRef::as_ref);
        let concern = |pool: MisleadingPool<'a>| {
            let mut workers = nodes().filter(|node| node.is_worker() && !Layout::is_protected(node));
            let selects_scaled_workers = runs_until.is_some() && workers.all(|node| pool.selects(node));
            let autoscaler = match nodes().any(|node| node.is_karpenters() && pool.selects(node)) {
                true if !selects_scaled_workers => Autoscaler::Karpenter,
                _ => runs_until.map(|_| Autoscaler::ClusterAutoscaler)?,
            };
            Some(Concern { pool, autoscaler, selects_scaled_workers })
        };
        let pools = if are_any { group.misleading_pools(rules) } else { Vec::new() };
        let concerns = Vec::from_iter(pools.into_iter().filter_map(concern));
        let changes_at = runs_until.filter(|_| !concerns.is_empty());
        Self { layout, is_heeded: group.heeds_autoscalers(), are_any, concerns, changes_at }
    }

    /// Whether a rule that requires one of the pools could keep it off some node.
    pub fn are_heeded(&self) -> bool {
        self.is_heeded && self.are_any
    }

    pub fn concern(&self, membership: Membership) -> Option<&Concern<'a>> {
        let position = self.layout.position(membership)?;
        let found = self.concerns.binary_search_by_key(&position, |concern| concern.pool.position);
        found.ok().map(|found| &self.concerns[found])
    }

    /// Whether the node may not join this pool. A member stays, since pods may depend on it.
    pub fn keeps_out(&self, membership: Membership, node: &Node) -> bool {
        self.is_heeded
            && self.concern(membership).is_some_and(|concern| concern.selects_scaled_workers || node.is_karpenters())
            && self.layout.membership_of(node) != membership
    }
}
