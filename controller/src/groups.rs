//! Finalizers and status of groups.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, stream};
use serde_json::json;
use valet_client::{CallError, Client, Key, Resource};
use valet_planner::catalog::Group;
use valet_planner::pools::{GroupPlan, Plan};

use crate::{cluster::Cluster, writer::CONCURRENCY};

/// The writes to groups. Each names the version that it was decided from.
pub struct Groups<'a> {
    pub client: &'a Client,
    pub cluster: &'a Cluster,
}

impl Groups<'_> {
    fn cached<T>(&self, name: &str, at: impl FnOnce(&Group) -> Option<T>) -> Option<T> {
        self.cluster.state.groups.read().get(&Key::new(None, name)).and_then(|group| at(group))
    }

    pub fn versions(&self, plan: &Plan) -> Vec<String> {
        let version =
            |planned: &GroupPlan| self.cached(&planned.name, |group| Some(group.meta.resource_version.clone()));
        plan.groups.iter().map(|planned| version(planned).unwrap_or_default()).collect()
    }

    pub async fn hold_finalizers(&self) -> bool {
        let lacking = |(key, group): (&Key, &Arc<Group>)| {
            Some((key.clone(), group.meta.resource_version.clone(), group.finalizers_to_hold()?))
        };
        let lacking: Vec<_> = self.cluster.state.groups.read().iter().filter_map(lacking).collect();
        let calls =
            stream::iter(lacking).map(async |(key, version, names)| self.set_finalizers(&key, &version, names).await);
        calls.buffer_unordered(CONCURRENCY).fold(true, async |all, done| all && done).await
    }

    /// Stores each status that differs, and removes the finalizers of finished groups. Returns the groups for which that failed.
    pub async fn record(&self, plans: impl Iterator<Item = (&GroupPlan, String)>) -> BTreeSet<String> {
        let calls = stream::iter(plans).map(async |(planned, version)| {
            let done = match planned.finished {
                false => self.set_status(planned, &version).await,
                true => match self.cached(&planned.name, Group::finalizers_once_released) {
                    Some(names) => self.set_finalizers(&Key::new(None, &planned.name), &version, names).await,
                    None => true,
                },
            };
            (!done).then(|| planned.name.clone())
        });
        calls.buffer_unordered(CONCURRENCY).filter_map(std::future::ready).collect().await
    }

    /// Stores a refund. Should that fail, the group only moves more slowly for a minute.
    pub async fn amend(&self, planned: &GroupPlan) {
        if let Some(version) = self.cached(&planned.name, |group| Some(group.meta.resource_version.clone())) {
            self.set_status(planned, &version).await;
        }
    }

    async fn set_status(&self, planned: &GroupPlan, version: &str) -> bool {
        if self.cached(&planned.name, |group| Some(group.status == planned.status)) == Some(true) {
            return true;
        }
        let key = Key::new(None, &planned.name);
        let was = self.cached(&planned.name, |group| Some(group.status.conditions.first()?.reason.clone()));
        if let Some(ready) = planned.status.conditions.first().filter(|ready| was.as_ref() != Some(&ready.reason)) {
            let (group, reason, detail) = (&planned.name, &ready.reason, &ready.message);
            match &**reason {
                "Invalid" => tracing::warn!(group, detail, "skipping an invalid group"),
                _ => tracing::info!(group, reason, detail, "the group's state changed"),
            }
        }
        let answer = self.client.set_status(Resource::GROUPS, &key, version, &planned.status).await;
        self.handle_answer(&key, answer, "status")
    }

    async fn set_finalizers(&self, key: &Key, version: &str, names: Vec<String>) -> bool {
        let patch = json!({"metadata": {"resourceVersion": version, "finalizers": names}});
        self.handle_answer(key, self.client.merge(Resource::GROUPS, key, &patch).await, "finalizers")
    }

    fn handle_answer(&self, key: &Key, answer: Result<Arc<Group>, CallError>, field: &str) -> bool {
        let Err(error) = self.cluster.state.groups.assume(key, answer) else { return true };
        if !error.kind().is_stale() {
            tracing::warn!(group = %key, field, error = error.describe(), "cannot write a group");
        }
        false
    }
}
