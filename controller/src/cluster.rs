//! What the leader knows of the cluster.

use std::cell::Cell;
use std::time::Duration;

use jiff::Timestamp;
use valet_client::{AssumeCache, CatalogCache, Client, Query, Resource};
use valet_planner::k8s::Node;
use valet_planner::pools::{self, Plan, Snapshot, UnwritableNodes};

use crate::{namespaces::Namespaces, pods::Pods, requeue::Requeue};

/// Long enough to take several changes of one `kubectl apply` together.
const CHANGE_DELAY: Duration = Duration::from_millis(20);
const POD_CHURN_DELAY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Cluster {
    pub nodes: AssumeCache<Node>,
    pub catalog: CatalogCache,
    pub namespaces: Namespaces,
    pub pods: Pods,
    pub replan: Requeue,
    pub recheck_rules: Requeue,
    /// How long the last plan took. Delays grow with it, so that churn cannot keep a large cluster's leader planning.
    pub plan_time: Cell<Duration>,
}

impl Cluster {
    pub async fn follow(&self, client: &Client) {
        let changed = || self.replan.within(CHANGE_DELAY.max(self.plan_time.get()));
        tokio::join!(
            self.nodes.follow(client.watch(Query::all(Resource::NODES)), changed),
            self.catalog.groups.follow(client.watch(Query::all(Resource::GROUPS)), || {
                changed();
                self.recheck_rules.within(CHANGE_DELAY);
            }),
            self.pods.follow(client, || self.replan.within(POD_CHURN_DELAY.max(10 * self.plan_time.get()))),
        );
    }

    pub fn is_loaded(&self) -> bool {
        self.nodes.read().is_loaded() && self.catalog.groups.read().is_loaded()
    }

    pub fn plan(&self, unwritable: &UnwritableNodes, now: Timestamp) -> Plan {
        let (nodes, catalog, pods) = (self.nodes.read(), self.catalog.read(), self.pods.usage());
        let snapshot =
            Snapshot::new(nodes.iter().map(|(_, node)| node), catalog.groups_with_finalizer(), pods.as_deref());
        pools::plan(&snapshot.with_unwritable(unwritable), now)
    }
}
