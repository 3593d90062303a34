//! What the leader knows of the cluster.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;
use valet_client::followed::{CatalogCache, CatalogChange, Namespaces, PodChange, Pods, Workloads};
use valet_client::{AssumeCache, Client, Query, Resource};
use valet_planner::catalog::{LastMatches, Registration};
use valet_planner::drift::ClusterView;
use valet_planner::eviction::{self, EvictionMemory, EvictionPlan, EvictionView, Policy};
use valet_planner::k8s::Node;
use valet_planner::pools::{self, Plan, PoolMemory, Snapshot, UnwritableNodes};
use valet_planner::split::SplitReport;

use crate::{requeue::Requeue, rest::Rest, splits::Splits, unscheduled::Unscheduled};

/// Long enough to take several changes of one `kubectl apply` together.
const CHANGE_DELAY: Duration = Duration::from_millis(20);
const RULE_DELAY: Duration = Duration::from_millis(50);
const MATCH_DELAY: Duration = Duration::from_secs(1);
const POD_CHURN_DELAY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Cluster {
    pub nodes: AssumeCache<Arc<Node>>,
    pub catalog: CatalogCache,
    pub policies: AssumeCache<Arc<Policy>>,
    pub namespaces: Namespaces,
    pub pods: Pods,
    pub splits: Splits,
    workloads: Workloads,
    pub unscheduled: Unscheduled,
    pub last_matches: RefCell<LastMatches>,
    memory: RefCell<PoolMemory>,
    pub replan: Requeue,
    pub recheck_rules: Requeue,
    pub recheck_pods: Requeue,
    /// How long the last plan took. Delays grow with it, so that churn cannot keep a large cluster's leader planning.
    pub plan_time: Cell<Duration>,
    /// From plans of evictions. Rules have their own, so that a new one is judged at once in a busy cluster.
    churn_rest: Rest,
    rule_rest: Rest,
}

impl Cluster {
    pub async fn follow(&self, client: &Client) {
        let changed = || {
            self.replan.within(CHANGE_DELAY.max(self.plan_time.get()));
            self.pods_changed();
            self.splits.all_changed();
            self.unscheduled.cluster_changed();
        };
        let churn = || self.replan.within(POD_CHURN_DELAY.max(10 * self.plan_time.get()));
        // Any tenant can change rules, so they count as churn.
        let rules_or_namespaces_changed = || {
            churn();
            self.recheck_rules.within(RULE_DELAY);
            self.pods_changed();
            self.splits.recheck.within(CHANGE_DELAY);
            self.unscheduled.cluster_changed();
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
        let catalog_changed = |change: CatalogChange| match change {
            CatalogChange::Rule | CatalogChange::Scope => {
                rules_or_namespaces_changed();
                self.recheck_pods.within(RULE_DELAY.max(self.rule_rest.ask()));
            }
            CatalogChange::Group => {
                changed();
                self.recheck_rules.within(CHANGE_DELAY);
            }
            CatalogChange::DeviceClaim { namespace } => pod_changed(PodChange::One { namespace, is_gated: true }),
        };
        tokio::join!(
            self.catalog.follow(client, catalog_changed),
            self.namespaces.follow(client, rules_or_namespaces_changed),
            self.nodes.follow(client.watch(Query::all(Resource::NODES)), changed),
            self.pods.follow(client, churn, pod_changed),
            self.workloads.follow(client, || self.pods_changed()),
            self.unscheduled.follow(client, |pod| {
                if self.last_matches.borrow_mut().note(pod, |id| self.catalog.rule(id)) {
                    self.recheck_rules.within(MATCH_DELAY);
                }
            }),
            async {
                let query = client.once_readable(Query::all(Resource::POLICIES), "eviction policies", || ()).await;
                self.policies.follow(client.watch(query), || self.recheck_pods.within(CHANGE_DELAY)).await;
            },
        );
    }

    /// Calls for a plan of evictions.
    pub fn pods_changed(&self) {
        self.recheck_pods.within(POD_CHURN_DELAY.max(self.churn_rest.ask()));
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
        self.nodes.read().is_loaded() && self.catalog.is_loaded()
    }

    pub fn plan(&self, unwritable: &UnwritableNodes, now: Timestamp) -> Plan {
        let (nodes, catalog, pods) = (self.nodes.read(), self.catalog.read(), self.pods.usage());
        let (volumes, namespaces, memory) = (self.pods.volumes(), self.namespaces.labels(), self.memory.take());
        let (namespaces, last_known) = (namespaces.as_ref().map(|all| all.by_name()), self.pods.last_known_usage());
        let snapshot =
            Snapshot::new(nodes.iter().map(|(_, node)| &**node), catalog.groups_with_finalizer(), pods.as_deref())
                .with_last_known_pods(last_known.as_deref())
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
        if others.contains(&false) {
            return None;
        }
        let (catalog, splits) = (self.catalog.read(), self.splits.memory.borrow());
        let (nodes, namespaces) = (self.nodes.to_vec(), labels.by_name().into_iter().collect());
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
            claims: workloads.claims(),
            budgets: Some(&budgets),
            splits: self.splits.is_active.get().then_some(&splits),
            now: Timestamp::now(),
        };
        let policies = self.policies.to_vec();
        let plan = eviction::plan(view, &Vec::from_iter(policies.iter().map(Arc::as_ref)), &|_| true, webhook, memory);
        [&self.churn_rest, &self.rule_rest].into_iter().for_each(|rest| rest.worked(began.elapsed()));
        Some((policies, plan))
    }
}
