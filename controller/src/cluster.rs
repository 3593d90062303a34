//! What the leader knows of the cluster.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use jiff::Timestamp;
use valet_client::{AssumeCache, CatalogCache, Client, Query, Resource};
use valet_planner::k8s::Node;
use valet_planner::pools::{self, Plan, PoolMemory, Snapshot, UnwritableNodes};

use crate::{namespaces::Namespaces, pods::Pods, requeue::Requeue};

/// Long enough to take several changes of one `kubectl apply` together.
const CHANGE_DELAY: Duration = Duration::from_millis(20);
const RULE_DELAY: Duration = Duration::from_millis(50);
const POD_CHURN_DELAY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Cluster {
    pub nodes: AssumeCache<Node>,
    pub catalog: CatalogCache,
    pub namespaces: Namespaces,
    pub pods: Pods,
    memory: RefCell<PoolMemory>,
    pub replan: Requeue,
    pub recheck_rules: Requeue,
    /// How long the last plan took. Delays grow with it, so that churn cannot keep a large cluster's leader planning.
    pub plan_time: Cell<Duration>,
}

impl Cluster {
    pub async fn follow(&self, client: &Client) {
        let changed = || self.replan.within(CHANGE_DELAY.max(self.plan_time.get()));
        let churn = || self.replan.within(POD_CHURN_DELAY.max(10 * self.plan_time.get()));
        // Any tenant can change rules, so they count as churn.
        let rules_changed = || {
            churn();
            self.recheck_rules.within(RULE_DELAY);
        };
        let (namespaced, clustered) = (&self.catalog.namespaced_rules, &self.catalog.cluster_rules);
        tokio::join!(
            namespaced.follow(client.watch(Query::all(Resource::RULES)), rules_changed),
            clustered.follow(client.watch(Query::all(Resource::CLUSTER_RULES)), rules_changed),
            self.namespaces.follow(client, rules_changed),
            self.nodes.follow(client.watch(Query::all(Resource::NODES)), changed),
            self.catalog.groups.follow(client.watch(Query::all(Resource::GROUPS)), || {
                changed();
                self.recheck_rules.within(CHANGE_DELAY);
            }),
            self.pods.follow(client, churn),
        );
    }

    pub fn is_loaded(&self) -> bool {
        let rules = [&self.catalog.cluster_rules, &self.catalog.namespaced_rules];
        self.nodes.read().is_loaded()
            && self.catalog.groups.read().is_loaded()
            && rules.iter().all(|it| it.read().is_loaded())
    }

    pub fn plan(&self, unwritable: &UnwritableNodes, now: Timestamp) -> Plan {
        let (nodes, catalog, pods) = (self.nodes.read(), self.catalog.read(), self.pods.usage());
        let (volumes, namespaces, memory) = (self.pods.volumes(), self.namespaces.labels(), self.memory.take());
        let namespaces =
            namespaces.as_ref().map(|all| Vec::from_iter(all.iter().map(|(key, labels)| (key.name(), labels))));
        let snapshot =
            Snapshot::new(nodes.iter().map(|(_, node)| node), catalog.groups_with_finalizer(), pods.as_deref())
                .with_volumes(volumes.as_deref())
                .with_rules(&catalog, namespaces.as_deref())
                .with_unwritable(unwritable)
                .with_memory(&memory);
        let mut plan = pools::plan(&snapshot, now);
        self.memory.replace(std::mem::take(&mut plan.memory));
        if plan.needs_pods && catalog.reads_namespaces() {
            self.namespaces.set_needed();
        }
        plan
    }
}
