//! What the leader knows of the cluster.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use tokio::time::Instant;
use valet_api::keys::DRAINS_CONFIG_MAP;
use valet_client::followed::{Changed, FollowedCluster, Reader};
use valet_client::{AssumeCache, Client, Event, Key, Query, Resource};
use valet_planner::catalog::{LastMatches, Registration};
use valet_planner::cluster::{Change, Kind};
use valet_planner::moves::{self, DrainLog, EvictionMemory, EvictionPlan, EvictionView, GatedReplacement, Policy};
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
    pub state: Rc<FollowedCluster>,
    pub policies: AssumeCache<Arc<Policy>>,
    /// There is no such kind, or it may not be read.
    has_no_policies: Cell<bool>,
    pub drains: RefCell<DrainLog>,
    /// The replacements that wait at valet's gate.
    pub gated: RefCell<BTreeMap<Key, GatedReplacement>>,
    pub nominate: Requeue,
    pub splits: Splits,
    pub unscheduled: Unscheduled,
    pub last_matches: RefCell<LastMatches>,
    memory: RefCell<PoolMemory>,
    pub replan: Requeue,
    pub recheck_rules: Requeue,
    pub recheck_pods: Requeue,
    /// How long the last plan took. Delays grow with it, so that churn cannot keep a large cluster's leader planning.
    pub plan_time: Cell<Duration>,
    pub moves_plan_time: Cell<Duration>,
    /// From plans of evictions. Rules have their own, so that a new one is judged at once in a busy cluster.
    churn_rest: Rest,
    rule_rest: Rest,
}

impl Cluster {
    /// For one term. The `state` may have been followed for long, so every loop is woken.
    pub fn new(state: Rc<FollowedCluster>) -> Self {
        state.set_needed_by(Reader::Standby, false);
        let cluster = Self { state, ..Self::default() };
        [Changed::Group, Changed::Rule, Changed::Listed(Kind::Pod)]
            .into_iter()
            .for_each(|change| cluster.react(change));
        cluster
    }

    /// `namespace` is valet's own.
    pub async fn follow(&self, client: &Client, namespace: &str) {
        tokio::join!(
            self.follow_drains(client, namespace),
            self.unscheduled.follow(client, |pod| {
                if let Some(gated) = GatedReplacement::of(pod) {
                    self.gated.borrow_mut().insert(gated.key.clone(), gated);
                    self.nominate.within(Duration::ZERO);
                }
                if self.last_matches.borrow_mut().note(pod, |id| self.state.rule(id)) {
                    self.recheck_rules.within(MATCH_DELAY);
                }
            }),
            async {
                let query = client
                    .once_readable(Query::all(Resource::POLICIES), "eviction policies", || {
                        self.has_no_policies.set(true)
                    })
                    .await;
                self.has_no_policies.set(false);
                let changed =
                    || [&self.recheck_pods, &self.splits.recheck].into_iter().for_each(|it| it.within(CHANGE_DELAY));
                self.policies.follow(client.watch(query), changed).await;
            },
        );
    }

    async fn follow_drains(&self, client: &Client, namespace: &str) {
        let query = Query::named(Resource::CONFIG_MAPS, Some(namespace), DRAINS_CONFIG_MAP).reported_as("drains");
        let mut events = client.watch::<DrainLog>(client.once_readable(query, "drains", || ()).await);
        while let Some(event) = events.next().await {
            match event {
                Event::Applied(_, log) => drop(self.drains.replace(log)),
                Event::Deleted(_) => drop(self.drains.take()),
                Event::Listing | Event::Listed => continue,
            }
            // Somebody waits for the answer, so this may take half of the leader's time.
            self.recheck_pods.within(CHANGE_DELAY.max(self.moves_plan_time.get()));
        }
    }

    /// Wakes the loops that the change bears on.
    pub fn react(&self, changed: Changed) {
        self.pods_changed();
        match changed {
            Changed::Node => self.nodes_or_groups_changed(),
            Changed::Group => {
                self.nodes_or_groups_changed();
                self.recheck_rules.within(CHANGE_DELAY);
            }
            Changed::Rule => {
                self.rules_or_namespaces_changed();
                self.recheck_pods.within(RULE_DELAY.max(self.rule_rest.ask()));
            }
            Changed::Object(Kind::Namespace, ..) | Changed::Listed(Kind::Namespace) => {
                self.rules_or_namespaces_changed()
            }
            Changed::Object(kind, key, change) => {
                if change == Change::Placement && self.state.is_needed_by(Reader::Pools) {
                    self.churn();
                }
                self.tell_splits(kind, key);
            }
            Changed::Listed(_) => {
                self.churn();
                self.splits.all_within(Duration::ZERO);
            }
        }
    }

    fn nodes_or_groups_changed(&self) {
        self.replan.within(CHANGE_DELAY.max(self.plan_time.get()));
        self.splits.all_changed();
        self.unscheduled.cluster_changed();
    }

    /// Any tenant can change rules, so they count as churn.
    fn rules_or_namespaces_changed(&self) {
        self.churn();
        self.recheck_rules.within(RULE_DELAY);
        self.splits.recheck.within(CHANGE_DELAY);
        self.splits.all_changed();
        self.unscheduled.cluster_changed();
    }

    /// Calls for a plan of pools, in a tenth of the leader's time at most.
    fn churn(&self) {
        self.replan.within(POD_CHURN_DELAY.max(10 * self.plan_time.get()));
    }

    fn tell_splits(&self, kind: Kind, key: &Key) {
        let namespace = key.namespace().unwrap_or_default();
        match kind {
            Kind::Pod => {
                let is_gated = self.state.read().pods.get(namespace, key.name()).is_some_and(|pod| pod.is_gated());
                self.splits.pod_changed(namespace, is_gated);
            }
            // A gated pod may have waited for it.
            Kind::ResourceClaim | Kind::ResourceClaimTemplate | Kind::StatefulSet => {
                self.splits.pod_changed(namespace, true)
            }
            Kind::PersistentVolumeClaim => self.splits.pod_changed(namespace, false),
            Kind::PersistentVolume => self.splits.all_changed(),
            _ => {}
        }
    }

    /// Calls for a plan of evictions.
    pub fn pods_changed(&self) {
        self.recheck_pods.within(POD_CHURN_DELAY.max(self.churn_rest.ask()));
    }

    pub fn knows_policies(&self) -> bool {
        self.has_no_policies.get() || self.policies.read().is_loaded()
    }

    /// Slots are counted from the pods, so none may be missing. The rest may be as it was before a relist.
    pub fn can_plan_splits(&self) -> bool {
        self.state.is_loaded() && self.state.read().current_pods().is_some()
    }

    pub fn report_splits(&self, report: SplitReport) {
        if *self.splits.report.borrow() != report {
            self.splits.report.replace(report);
            self.recheck_rules.within(RULE_DELAY);
            self.pods_changed();
        }
    }

    pub fn plan(&self, unwritable: &UnwritableNodes, now: Timestamp) -> Plan {
        let (state, memory) = (self.state.read(), self.memory.take());
        let snapshot = Snapshot::new(&state).with_groups(state.catalog.groups_with_finalizer());
        let mut plan = pools::plan(&snapshot.with_unwritable(unwritable).with_memory(&memory), now);
        self.memory.replace(std::mem::take(&mut plan.memory));
        plan
    }

    /// With the policies that it was made from. `None` while any list is under way: a relist follows a gap in which
    /// anything may have changed.
    pub fn plan_evictions(
        &self,
        webhook: &Result<Registration, String>,
        memory: &mut EvictionMemory,
    ) -> Option<(Vec<Arc<Policy>>, EvictionPlan)> {
        let (began, state, splits) = (Instant::now(), self.state.read(), self.splits.memory.borrow());
        if !self.state.is_complete() || !self.policies.read().is_complete() || state.lacks_for_moves().is_some() {
            return None;
        }
        let drains = self.drains.borrow();
        let view = EvictionView {
            drains: Some(&drains),
            cluster: &state,
            splits: self.splits.is_active.get().then_some(&splits),
            now: Timestamp::now(),
        };
        let policies = self.policies.to_vec();
        let plan = moves::plan(view, &Vec::from_iter(policies.iter().map(Arc::as_ref)), &|_| true, webhook, memory);
        self.moves_plan_time.set(began.elapsed());
        [&self.churn_rest, &self.rule_rest].into_iter().for_each(|rest| rest.worked(began.elapsed()));
        Some((policies, plan))
    }
}
