//! What the leader knows of the cluster.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;
use valet_client::{AssumeCache, Cache, CatalogCache, Client, Query, Resource};
use valet_planner::catalog::{Registration, Scope};
use valet_planner::drift::ClusterView;
use valet_planner::eviction::{self, EvictionMemory, EvictionPlan, EvictionView, Policy};
use valet_planner::k8s::Node;
use valet_planner::pools::{self, Plan, PoolMemory, Snapshot, UnwritableNodes};
use valet_planner::split::SplitReport;

use crate::pods::{PodChange, Pods};
use crate::{namespaces::Namespaces, requeue::Requeue, splits::Splits, workloads::Workloads};

/// Long enough to take several changes of one `kubectl apply` together.
const CHANGE_DELAY: Duration = Duration::from_millis(20);
const RULE_DELAY: Duration = Duration::from_millis(50);
const POD_CHURN_DELAY: Duration = Duration::from_millis(100);
const POLICIES: &str = "eviction policies";

#[derive(Default)]
pub struct Cluster {
    pub nodes: AssumeCache<Node>,
    pub catalog: CatalogCache,
    pub policies: AssumeCache<Arc<Policy>>,
    pub namespaces: Namespaces,
    pub pods: Pods,
    pub splits: Splits,
    workloads: Workloads,
    /// The mutating webhook's configuration, which records its scope.
    configuration: RefCell<Cache<Value>>,
    memory: RefCell<PoolMemory>,
    pub replan: Requeue,
    pub recheck_rules: Requeue,
    pub recheck_pods: Requeue,
    recheck_claims: Requeue,
    /// How long the last plan took. Delays grow with it, so that churn cannot keep a large cluster's leader planning.
    pub plan_time: Cell<Duration>,
    /// The same for the last plan of evictions.
    eviction_plan_time: Cell<Duration>,
}

impl Cluster {
    pub async fn follow(&self, client: &Client) {
        let changed = || {
            self.replan.within(CHANGE_DELAY.max(self.plan_time.get()));
            self.pods_changed();
            self.splits.all_changed();
        };
        let churn = || self.replan.within(POD_CHURN_DELAY.max(10 * self.plan_time.get()));
        // Any tenant can change rules, so they count as churn.
        let rules_changed = || {
            churn();
            self.recheck_rules.within(RULE_DELAY);
            self.pods_changed();
            self.splits.recheck.within(CHANGE_DELAY);
            self.recheck_claims.within(RULE_DELAY);
            self.splits.all_changed();
        };
        let pod_changed = |change: PodChange| {
            self.pods_changed();
            match change {
                PodChange::One { namespace, is_gated } => self.splits.pod_changed(namespace, is_gated),
                PodChange::Listed => self.splits.all_within(Duration::ZERO),
                PodChange::Volume => self.splits.all_changed(),
            }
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
            self.pods.follow(client, churn, pod_changed),
            self.workloads.follow(client, || self.pods_changed()),
            self.follow_scope(client),
            client.follow_classes(
                Resource::PRIORITY_CLASSES,
                || (),
                |all| {
                    self.catalog.change(|catalog| catalog.priority_classes = all);
                    rules_changed();
                }
            ),
            client.follow_classes(
                Resource::RUNTIME_CLASSES,
                || (),
                |all| {
                    self.catalog.change(|catalog| catalog.runtime_classes = all);
                    rules_changed();
                }
            ),
            self.follow_claims(client),
            async {
                let query = client.once_readable(Query::all(Resource::POLICIES), POLICIES, || ()).await;
                self.policies.follow(client.watch(query), || self.recheck_pods.within(CHANGE_DELAY)).await;
            },
        );
    }

    async fn follow_scope(&self, client: &Client) {
        let name = Registration::CONFIGURATION;
        let query = client
            .once_readable(Query::named(Resource::MUTATING_WEBHOOKS, None, name).metadata_only(), POLICIES, || ())
            .await;
        let mut events = client.watch::<Value>(query);
        while let Some(event) = events.next().await {
            self.configuration.borrow_mut().apply(event, |_, _, new| {
                let recorded = new.and_then(Scope::recorded_on).and_then(Result::ok);
                self.catalog.change(|catalog| catalog.scope = recorded.unwrap_or_else(Scope::chart_default));
                self.pods_changed();
            });
        }
    }

    /// From when a rule first selects pods by them.
    async fn follow_claims(&self, client: &Client) {
        while !self.catalog.read().reads_device_claims() {
            self.recheck_claims.wait().await;
        }
        let changed = |namespace: &str, claim: &_, classes| {
            self.catalog.change(|catalog| catalog.device_claims.set(namespace, claim, classes));
            self.pods_changed();
            self.splits.pod_changed(namespace, true);
        };
        client.follow_claims(changed).await;
    }

    /// Calls for a plan of evictions.
    pub fn pods_changed(&self) {
        self.recheck_pods.within(POD_CHURN_DELAY.max(10 * self.eviction_plan_time.get()));
    }

    /// Starts or ends the watches that only evictions need.
    pub fn set_evicting(&self, is_evicting: bool) {
        self.pods.set_needed_by_policies(is_evicting);
        self.workloads.set_needed(is_evicting);
        if is_evicting {
            self.namespaces.set_needed();
        }
    }

    pub fn set_splitting(&self, is_splitting: bool) {
        self.pods.set_needed_by_splits(is_splitting);
        if is_splitting {
            self.namespaces.set_needed();
        }
    }

    /// Slots are counted from the pods, so none may be missing. The rest may be as it was before a relist.
    pub fn can_plan_splits(&self) -> bool {
        self.is_loaded() && self.pods.whole().is_some() && self.namespaces.labels().is_some()
    }

    pub fn report_splits(&self, report: SplitReport) {
        if *self.splits.report.borrow() != report {
            self.splits.report.replace(report);
            self.recheck_rules.within(RULE_DELAY);
            self.pods_changed();
        }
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
        let namespaces = namespaces.as_ref().map(|all| all.by_name());
        let snapshot =
            Snapshot::new(nodes.iter().map(|(_, node)| node), catalog.groups_with_finalizer(), pods.as_deref())
                .with_volumes(volumes.as_deref())
                .with_rules(&catalog, namespaces.as_deref())
                .with_unwritable(unwritable)
                .with_memory(&memory);
        let mut plan = pools::plan(&snapshot, now);
        self.memory.replace(std::mem::take(&mut plan.memory));
        // Their labels say which namespaces are in the webhook's scope, too.
        if plan.needs_pods && catalog.rules().next().is_some() {
            self.namespaces.set_needed();
        }
        plan
    }

    /// With the policies that it was made from. `None` while any list is under way: a relist follows a gap in which
    /// anything may have changed.
    pub fn plan_evictions(
        &self,
        webhook: &Result<Registration, String>,
        memory: &mut EvictionMemory,
    ) -> Option<(Vec<Arc<Policy>>, EvictionPlan)> {
        let (began, nodes, policies) = (Instant::now(), self.nodes.read(), self.policies.read());
        let (whole, usage, volumes) = (self.pods.whole()?, self.pods.usage()?, self.pods.volumes()?);
        let (workloads, labels) = (self.workloads.read()?, self.namespaces.labels()?);
        let others = [nodes.is_complete(), policies.is_complete(), labels.is_complete(), self.catalog.is_complete()];
        if others.contains(&false) || !self.configuration.borrow().is_complete() {
            return None;
        }
        let (catalog, splits) = (self.catalog.read(), self.splits.memory.borrow());
        let (nodes, namespaces) =
            (Vec::from_iter(nodes.iter().map(|(_, node)| node.clone())), labels.by_name().into_iter().collect());
        let budgets = Vec::from_iter(workloads.budgets.iter().map(|(_, budget)| budget.clone()));
        let view = EvictionView {
            cluster: ClusterView {
                catalog: &catalog,
                namespaces: &namespaces,
                nodes: &nodes,
                owners: &workloads.owners,
            },
            pods: &whole.pods(),
            usage: &usage,
            volumes: &volumes,
            budgets: Some(&budgets),
            splits: self.splits.is_active.get().then_some(&splits),
            now: Timestamp::now(),
        };
        let policies = Vec::from_iter(policies.iter().map(|(_, policy)| policy.clone()));
        let plan = eviction::plan(view, &Vec::from_iter(policies.iter().map(Arc::as_ref)), &|_| true, webhook, memory);
        self.eviction_plan_time.set(began.elapsed());
        Some((policies, plan))
    }
}
