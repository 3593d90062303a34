//! The catalog: rules, groups, classes, the webhook's scope, and whether the cluster autoscaler runs.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::Notify;
use valet_planner::catalog::{Catalog, Registration, Rule, RuleId, Scope, Source};
use valet_planner::k8s::AutoscalerStatus;

use super::{Changed, FollowedCluster, Reader};
use crate::event::{Event, Key};
use crate::{autoscalers, client::Client, query::Query, resource::Resource};

/// Thousands of rules may come at once.
const RULE_BATCH: Duration = Duration::from_millis(50);

impl FollowedCluster {
    pub(super) async fn follow_catalog(&self, client: &Client, changed: &impl Fn(Changed)) {
        let recheck_claims = Notify::new();
        let rule_changed = || {
            recheck_claims.notify_one();
            changed(Changed::Rule);
        };
        let ask_for_claims = async {
            loop {
                recheck_claims.notified().await;
                tokio::time::sleep(RULE_BATCH).await;
                self.set_needed_by(Reader::DeviceRules, self.has_rule(Rule::reads_device_claims));
            }
        };
        let set_priority_classes = |all| {
            self.state.borrow_mut().catalog.priority_classes = all;
            changed(Changed::Rule);
        };
        let set_runtime_classes = |all| {
            self.state.borrow_mut().catalog.runtime_classes = all;
            changed(Changed::Rule);
        };
        tokio::join!(
            self.namespaced_rules.follow(client.watch(Query::all(Resource::RULES)), rule_changed),
            self.cluster_rules.follow(client.watch(Query::all(Resource::CLUSTER_RULES)), rule_changed),
            self.groups.follow(client.watch(Query::all(Resource::GROUPS)), || changed(Changed::Group)),
            self.follow_scope(client, || changed(Changed::Rule)),
            self.follow_autoscaler(client, || changed(Changed::Group)),
            client.follow_classes(Resource::PRIORITY_CLASSES, || (), set_priority_classes),
            client.follow_classes(Resource::RUNTIME_CLASSES, || (), set_runtime_classes),
            ask_for_claims,
        );
    }

    async fn follow_scope(&self, client: &Client, changed: impl Fn()) {
        let query = Query::named(Resource::MUTATING_WEBHOOKS, None, Registration::CONFIGURATION).metadata_only();
        let mut events = client.watch::<Value>(client.once_readable(query, "judgements of running pods", || ()).await);
        while let Some(event) = events.next().await {
            self.configuration.borrow_mut().apply(event, |_, _, new| {
                let recorded = new.and_then(Scope::recorded_on).and_then(Result::ok);
                self.state.borrow_mut().catalog.scope = recorded.unwrap_or_else(Scope::chart_default);
                changed();
            });
        }
    }

    /// A status that is deleted goes on counting until it is stale, since the autoscaler deletes it at every restart.
    async fn follow_autoscaler(&self, client: &Client, changed: impl Fn()) {
        let answered = || {
            if !self.has_asked_for_autoscaler.replace(true) {
                changed();
            }
        };
        let query =
            client.once_readable(autoscalers::status_query(), "pools beside the cluster autoscaler", answered).await;
        let mut events = client.watch::<AutoscalerStatus>(query);
        while let Some(event) = events.next().await {
            match event {
                Event::Applied(_, status) => {
                    let earlier = std::mem::replace(&mut self.state.borrow_mut().catalog.cluster_autoscaler, status);
                    let [ran, runs] = [earlier, status].map(|status| status.runs_until(Timestamp::now()).is_some());
                    if ran != runs {
                        changed();
                    }
                }
                Event::Listed => answered(),
                Event::Listing | Event::Deleted(_) => {}
            }
        }
    }

    fn has_rule(&self, test: fn(&Rule) -> bool) -> bool {
        [&self.cluster_rules, &self.namespaced_rules]
            .iter()
            .any(|rules| rules.read().iter().any(|(_, rule)| test(rule)))
    }

    /// Cheaper than [`Self::read`] while rules change.
    pub fn rule(&self, id: &RuleId) -> Option<Arc<Rule>> {
        let rules = if id.namespace().is_some() { &self.namespaced_rules } else { &self.cluster_rules };
        rules.read().get(&Key::new(id.namespace(), id.name())).cloned()
    }

    /// Whether the rules, the groups and the cluster autoscaler's status have been listed.
    pub(super) fn is_catalog_loaded(&self) -> bool {
        self.groups.read().is_loaded()
            && self.has_asked_for_autoscaler.get()
            && [&self.cluster_rules, &self.namespaced_rules].iter().all(|it| it.read().is_loaded())
    }

    /// Whether the scope has been listed too, and no relist is under way.
    pub(super) fn is_catalog_complete(&self) -> bool {
        self.groups.read().is_complete()
            && [&self.cluster_rules, &self.namespaced_rules].iter().all(|it| it.read().is_complete())
            && self.configuration.borrow().is_complete()
    }

    /// Brings it up to date with the three caches, whose records it shares.
    pub(super) fn update_catalog(&self, catalog: &mut Catalog) {
        let (groups, rules) = (self.groups.read(), [self.cluster_rules.read(), self.namespaced_rules.read()]);
        let mut cached = 0;
        for (_, group) in groups.iter().inspect(|_| cached += 1) {
            if !catalog.group(&group.name).is_some_and(|held| Arc::ptr_eq(held, group)) {
                catalog.insert_group(group.clone());
            }
        }
        for (_, rule) in rules.iter().flat_map(|rules| rules.iter()).inspect(|_| cached += 1) {
            if !catalog.rule(&rule.id).is_some_and(|held| Arc::ptr_eq(held, rule)) {
                catalog.insert_rule(rule.clone());
            }
        }
        if catalog.groups().count() + catalog.rules().count() > cached {
            let is_gone = |source: &Source| match source {
                Source::Group(name) => groups.get(&Key::new(None, name)).is_none(),
                Source::Rule(id) => rules.iter().all(|rules| rules.get(&Key::new(id.namespace(), id.name())).is_none()),
            };
            let held = catalog.groups().map(|group| Source::Group(group.name.clone()));
            let held = held.chain(catalog.rules().map(|rule| Source::Rule(rule.id.clone())));
            let gone: Vec<_> = held.filter(is_gone).collect();
            gone.iter().for_each(|source| catalog.remove(source));
        }
    }
}
