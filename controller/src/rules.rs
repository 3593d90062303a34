//! Keeps the status of every rule.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::{Client, Resource};
use valet_api::{ClusterPodAssignmentRule, PodAssignmentRule, RuleStatus};
use valet_planner::rule_status::StoredRule;
use valet_runtime::watch::{Key, Source};
use valet_runtime::{Backoff, Runtime, describe};

use crate::api::{Failure, Object};
use crate::{cluster::Cluster, mirror::Mirror};

const DELAY: Duration = Duration::from_millis(50);
/// Thousands of new rules should not crowd out the writes to nodes.
const CONCURRENCY: usize = 4;

pub async fn report(runtime: &Runtime, cluster: &Cluster) {
    let (namespaced, clustered) = (Mirror::default(), Mirror::default());
    let changed = || cluster.recheck_rules.ring_within(DELAY);
    let checks = async {
        let mut backoff = Backoff::default();
        loop {
            cluster.recheck_rules.rung().await;
            let done = check::<ClusterPodAssignmentRule>(&runtime.client, &clustered, cluster).await
                & check::<PodAssignmentRule>(&runtime.client, &namespaced, cluster).await;
            if done {
                backoff.reset();
            } else {
                cluster.recheck_rules.ring_within(backoff.pause());
            }
        }
    };
    tokio::join!(
        namespaced.follow(runtime.watch(Source::all::<PodAssignmentRule>()), changed),
        clustered.follow(runtime.watch(Source::all::<ClusterPodAssignmentRule>()), changed),
        checks,
    );
}

/// Writes each status that is out of date. Returns whether all were stored.
async fn check<K: Resource<DynamicType = ()>>(client: &Client, rules: &Mirror<StoredRule>, cluster: &Cluster) -> bool {
    let doubts_cleared = rules.clear_doubts::<K>(client).await.is_ok();
    let writes = stream::iter(outdated(rules, cluster)).map(async |(key, version, status)| {
        let kind = K::kind(&());
        if let Some(ready) = status.conditions.first().filter(|ready| ready.status != "True") {
            tracing::warn!(%kind, rule = %key, reason = ready.reason, detail = ready.message, "a rule is not ready");
        }
        let answer = Object::new::<K>(client, &key).set_status(&version, &status).await;
        let Err(error) = rules.record(&key, answer) else { return true };
        if Failure::of(&error) != Failure::Stale {
            tracing::warn!(%kind, rule = %key, error = describe(&error), "cannot write a rule's status");
        }
        false
    });
    writes.buffer_unordered(CONCURRENCY).fold(doubts_cleared, async |all, done| all && done).await
}

fn outdated(rules: &Mirror<StoredRule>, cluster: &Cluster) -> Vec<(Key, String, RuleStatus)> {
    let (groups, now) = (cluster.groups.read(), Timestamp::now());
    // Until then, every pool would look unknown.
    if !groups.is_loaded() {
        return Vec::new();
    }
    let due = |(key, rule): (&Key, &StoredRule)| {
        let status = rule.status_due(|name| groups.get(&Key::new(None, name))?.spec.as_ref(), now);
        (status != rule.status).then(|| (key.clone(), rule.resource_version.clone(), status))
    };
    rules.read().iter().filter_map(due).collect()
}
