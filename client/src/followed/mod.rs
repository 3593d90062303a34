//! Fills a [`ClusterState`] by watches, for a server. It serves one task, and has no locks.

mod catalog;
mod objects;

use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;
use tokio::sync::watch;
use valet_planner::catalog::{Group, Rule};
use valet_planner::cluster::{Change, ClusterState, Gap, Kind, Node};

pub use objects::Reader;

use crate::{assume_cache::AssumeCache, cache::Cache, client::Client, event::Key, query::Query};

#[derive(Clone, Copy)]
pub enum Changed<'a> {
    Node,
    Group,
    /// Or the webhook's scope, or a class that a rule may name.
    Rule,
    /// Of any other kind.
    Object(Kind, &'a Key, Change),
    /// Any object of such a kind may have changed.
    Listed(Kind),
}

/// What the controller writes is kept in caches of its own, which are never behind those writes.
pub struct FollowedCluster {
    pub nodes: AssumeCache<Arc<Node>>,
    pub groups: AssumeCache<Arc<Group>>,
    pub cluster_rules: AssumeCache<Arc<Rule>>,
    pub namespaced_rules: AssumeCache<Arc<Rule>>,
    state: RefCell<ClusterState>,
    readers: watch::Sender<BTreeSet<Reader>>,
    /// The mutating webhook's configuration, which records its scope.
    configuration: RefCell<Cache<Value>>,
    /// The cluster autoscaler's status has been listed, or may not be.
    has_asked_for_autoscaler: Cell<bool>,
}

impl Default for FollowedCluster {
    fn default() -> Self {
        Self {
            nodes: AssumeCache::default(),
            groups: AssumeCache::default(),
            cluster_rules: AssumeCache::default(),
            namespaced_rules: AssumeCache::default(),
            state: RefCell::new(ClusterState::unlisted()),
            readers: watch::Sender::default(),
            configuration: RefCell::default(),
            has_asked_for_autoscaler: Cell::new(false),
        }
    }
}

impl FollowedCluster {
    pub async fn follow(&self, client: &Client, changed: impl Fn(Changed)) {
        let others = Kind::all().filter(|kind| *kind != Kind::Node);
        tokio::join!(
            self.follow_catalog(client, &changed),
            self.nodes.follow(client.watch(Query::of_kind(Kind::Node, None)), || changed(Changed::Node)),
            join_all(others.map(|kind| self.follow_while_needed(client, kind, &changed))),
        );
    }

    /// Whether the nodes and the catalog have been listed.
    pub fn is_loaded(&self) -> bool {
        self.nodes.read().is_loaded() && self.is_catalog_loaded()
    }

    /// Whether every kind has been listed or refused, and no list is under way. A relist follows a gap in which anything may
    /// have changed.
    pub fn is_complete(&self) -> bool {
        !self.read().is_listing() && self.is_catalog_complete()
    }

    /// Must not be held across an `await`.
    pub fn read(&self) -> Ref<'_, ClusterState> {
        if self.nodes.take_touched() {
            let (state, nodes) = (&mut *self.state.borrow_mut(), self.nodes.read());
            state.nodes = self.nodes.to_vec();
            match (nodes.is_loaded(), nodes.is_complete()) {
                (false, _) => state.gaps.insert(Kind::Node, Gap::NotListed),
                (true, false) => state.gaps.insert(Kind::Node, Gap::Relisting),
                (true, true) => state.gaps.remove(&Kind::Node),
            };
        }
        if self.groups.take_touched() | self.cluster_rules.take_touched() | self.namespaced_rules.take_touched() {
            self.update_catalog(&mut self.state.borrow_mut().catalog);
        }
        self.state.borrow()
    }
}
