//! Finalizers and status of groups.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use serde_json::json;
use valet_client::{CallError, Client, Key, Resource};
use valet_planner::nodes::{Group, Outcome, Plan};

use crate::{cluster::Cluster, writer::CONCURRENCY};

/// The writes to groups. Each names the version that it was decided from.
pub struct Groups<'a> {
    pub client: &'a Client,
    pub cluster: &'a Cluster,
}

impl Groups<'_> {
    fn cached<T>(&self, name: &str, at: impl FnOnce(&Group) -> Option<T>) -> Option<T> {
        self.cluster.groups.read().get(&Key::new(None, name)).and_then(at)
    }

    pub fn versions(&self, plan: &Plan) -> Vec<String> {
        let version = |outcome: &Outcome| self.cached(&outcome.name, |group| Some(group.resource_version.clone()));
        plan.groups.iter().map(|outcome| version(outcome).unwrap_or_default()).collect()
    }

    pub async fn hold_finalizers(&self) -> bool {
        let lacking = |(key, group): (&Key, &Group)| {
            Some((key.clone(), group.resource_version.clone(), group.finalizers_to_hold()?))
        };
        let lacking: Vec<_> = self.cluster.groups.read().iter().filter_map(lacking).collect();
        let calls =
            stream::iter(lacking).map(async |(key, version, names)| self.set_finalizers(&key, &version, names).await);
        calls.buffer_unordered(CONCURRENCY).fold(true, async |all, done| all && done).await
    }

    /// Stores each status that differs, and removes the finalizers of finished groups. Returns the groups for which that failed.
    pub async fn record(&self, outcomes: impl Iterator<Item = (&Outcome, String)>) -> BTreeSet<String> {
        let calls = stream::iter(outcomes).map(async |(outcome, version)| {
            let done = match outcome.finished {
                false => self.set_status(outcome, &version).await,
                true => match self.cached(&outcome.name, Group::finalizers_once_released) {
                    Some(names) => self.set_finalizers(&Key::new(None, &outcome.name), &version, names).await,
                    None => true,
                },
            };
            (!done).then(|| outcome.name.clone())
        });
        calls.buffer_unordered(CONCURRENCY).filter_map(std::future::ready).collect().await
    }

    /// Stores a refund. Should that fail, the group only moves more slowly for a minute.
    pub async fn amend(&self, outcome: &Outcome) {
        if let Some(version) = self.cached(&outcome.name, |group| Some(group.resource_version.clone())) {
            self.set_status(outcome, &version).await;
        }
    }

    async fn set_status(&self, outcome: &Outcome, version: &str) -> bool {
        if self.cached(&outcome.name, |group| Some(group.status == outcome.status)) == Some(true) {
            return true;
        }
        let key = Key::new(None, &outcome.name);
        let was = self.cached(&outcome.name, |group| Some(group.status.conditions.first()?.reason.clone()));
        if let Some(ready) = outcome.status.conditions.first().filter(|ready| was.as_ref() != Some(&ready.reason)) {
            let (group, reason, detail) = (&outcome.name, &ready.reason, &ready.message);
            match &**reason {
                "Invalid" => tracing::warn!(group, detail, "skipping an invalid group"),
                _ => tracing::info!(group, reason, detail, "the group's state changed"),
            }
        }
        let answer = self.client.set_status(Resource::GROUPS, &key, version, &outcome.status).await;
        self.handle_answer(&key, answer, "status")
    }

    async fn set_finalizers(&self, key: &Key, version: &str, names: Vec<String>) -> bool {
        let patch = json!({"metadata": {"resourceVersion": version, "finalizers": names}});
        self.handle_answer(key, self.client.merge(Resource::GROUPS, key, &patch).await, "finalizers")
    }

    fn handle_answer(&self, key: &Key, answer: Result<Group, CallError>, field: &str) -> bool {
        let Err(error) = self.cluster.groups.assume(key, answer) else { return true };
        if !error.kind().is_stale() {
            tracing::warn!(group = %key, field, error = error.describe(), "cannot write a group");
        }
        false
    }
}
