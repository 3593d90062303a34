//! Keeps the status of every rule.

use std::sync::Arc;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};
use valet_api::v1alpha1::RuleStatus;
use valet_client::{AssumeCache, Backoff, Client, Key, Resource};
use valet_planner::catalog::Rule;
use valet_planner::cluster::Kind;

use crate::cluster::Cluster;

/// Thousands of new rules should not crowd out the writes to nodes.
const CONCURRENCY: usize = 4;

pub async fn report(client: &Client, cluster: &Cluster) {
    let (namespaced, clustered) = (&cluster.state.namespaced_rules, &cluster.state.cluster_rules);
    let mut backoff = Backoff::default();
    loop {
        cluster.recheck_rules.wait().await;
        let done = check(client, Resource::CLUSTER_RULES, clustered, cluster).await
            & check(client, Resource::RULES, namespaced, cluster).await;
        if done {
            backoff.reset();
            // So that the next match of a rule whose status was just written counts as news.
            cluster.last_matches.borrow_mut().sweep(&cluster.state.read().catalog, Timestamp::now());
        } else {
            cluster.recheck_rules.within(backoff.pause());
        }
    }
}

/// Writes each status that is out of date. Returns whether all were stored.
async fn check(client: &Client, resource: Resource, rules: &AssumeCache<Arc<Rule>>, cluster: &Cluster) -> bool {
    let reread = rules.reread_uncertain(client, resource).await.is_ok();
    let began = Instant::now();
    let outdated = outdated(rules, cluster);
    // Pools are planned on the same thread, so however many rules change, they get a fifth of its time at most.
    sleep(4 * began.elapsed()).await;
    let writes = stream::iter(outdated).map(async |(key, version, status)| {
        let kind = resource.kind();
        if let Some(ready) = status.conditions.first().filter(|ready| ready.status != "True") {
            tracing::warn!(%kind, rule = %key, reason = ready.reason, detail = ready.message, "a rule is not ready");
        }
        let answer = client.set_status(resource, &key, &version, &status).await;
        let Err(error) = rules.assume(&key, answer) else { return true };
        if !error.kind().is_stale() {
            tracing::warn!(%kind, rule = %key, error = error.describe(), "cannot write a rule's status");
        }
        false
    });
    writes.buffer_unordered(CONCURRENCY).fold(reread, async |all, done| all && done).await
}

fn outdated(rules: &AssumeCache<Arc<Rule>>, cluster: &Cluster) -> Vec<(Key, String, RuleStatus)> {
    // Until the groups are loaded, every pool would look unknown.
    if !cluster.state.groups.read().is_loaded() {
        return Vec::new();
    }
    let (state, now) = (cluster.state.read(), Timestamp::now());
    let (catalog, namespaces) = (&state.catalog, (!state.lacks(Kind::Namespace)).then(|| state.namespaces.labels()));
    let matches = &mut *cluster.last_matches.borrow_mut();
    if let Some(time) = matches.sweep(catalog, now) {
        cluster.recheck_rules.within(now.duration_until(time).try_into().unwrap_or_default());
    }
    let due = |(key, rule): (&Key, &Arc<Rule>)| {
        let mut status =
            cluster.splits.report.borrow().complete(rule, catalog.status_of(rule, namespaces.as_deref(), now), now);
        status.last_match_time = matches.to_store(rule, now);
        (status != rule.status).then(|| (key.clone(), rule.meta.resource_version.clone(), status))
    };
    rules.read().iter().filter_map(due).collect()
}
