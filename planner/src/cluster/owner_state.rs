//! How many pods a workload's controller wants, and how it replaces them.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::claim::ClaimTemplate;
use super::pod::Pod;

/// The exit codes of a container that SIGKILL or SIGTERM has ended.
const KILLED: [i32; 2] = [137, 143];

/// Of a Deployment, ReplicaSet, ReplicationController, StatefulSet or Job.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct OwnerState {
    /// For a Job, as many as it would run now.
    pub replicas: u32,
    /// By its own count, which heeds `minReadySeconds`. A Job keeps none, and has as many as it wants.
    pub available: u32,
    /// How many pods a Deployment may have beyond its `replicas`.
    pub max_surge: u32,
    /// By its own count. Always false for the kinds that keep no such count.
    pub has_pods: bool,
    /// Deleted, or a Job that has ended.
    pub is_over: bool,
    pub is_paused: bool,
    pub is_rolling_out: bool,
    /// For a Job that counts an evicted pod as failed: how many more it survives.
    pub evictions_left: Option<u32>,
    pub rollout: Rollout,
}

/// What a change of the template does to the pods.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Rollout {
    /// Some or all stay as they are.
    #[default]
    Partial,
    /// It replaces them all, with at most this many missing at a time.
    Replaces { max_unavailable: u32 },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RawSpec {
    template: Option<Box<RawValue>>,
    /// A CronJob's.
    job_template: Option<Box<RawJobTemplate>>,
    volume_claim_templates: Option<Vec<ClaimTemplate>>,
    ordinals: Option<RawOrdinals>,
    replicas: Option<u32>,
    paused: Option<bool>,
    /// A Deployment's.
    strategy: Option<RawStrategy>,
    update_strategy: Option<RawStrategy>,
    /// The API server gives one to every Job.
    parallelism: Option<u32>,
    completions: Option<u32>,
    suspend: Option<bool>,
    backoff_limit: Option<u32>,
    backoff_limit_per_index: Option<u32>,
    pod_failure_policy: Option<RawFailurePolicy>,
}

#[derive(Deserialize)]
struct RawJobTemplate {
    spec: RawSpec,
}

#[derive(Deserialize)]
struct RawOrdinals {
    start: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawStrategy {
    r#type: Option<String>,
    rolling_update: Option<RawRollingUpdate>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawRollingUpdate {
    max_unavailable: Option<Share>,
    max_surge: Option<Share>,
    partition: Option<u32>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Share {
    Pods(u32),
    Percent(String),
}

#[derive(Deserialize)]
struct RawFailurePolicy {
    rules: Vec<RawFailureRule>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawFailureRule {
    action: String,
    on_exit_codes: Option<RawExitCodes>,
    on_pod_conditions: Option<Vec<RawCondition>>,
}

#[derive(Deserialize)]
struct RawExitCodes {
    operator: String,
    values: Vec<i32>,
}

#[derive(Deserialize)]
struct RawCondition {
    r#type: String,
    status: Option<String>,
    message: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct RawStatus {
    pub update_revision: Option<String>,
    observed_generation: Option<i64>,
    replicas: u32,
    updated_replicas: u32,
    available_replicas: u32,
    succeeded: u32,
    failed: u32,
    terminating: u32,
    uncounted_terminated_pods: RawUncounted,
    conditions: Option<Vec<RawCondition>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawUncounted {
    failed: Vec<IgnoredAny>,
}

impl RawStatus {
    /// What the API server said when it refused a ReplicaSet's or a ReplicationController's last pod.
    pub fn refusal(&self) -> Option<Box<str>> {
        let failure = self.conditions.iter().flatten().find(|condition| condition.is(&["ReplicaFailure"]))?;
        Some(crate::text::line(failure.message.as_deref()?, 300).into())
    }

    /// Of a Job, with the pods that it is about to count.
    fn failures(&self) -> u32 {
        let uncounted = self.uncounted_terminated_pods.failed.len() as u32;
        self.failed.saturating_add(self.terminating).saturating_add(uncounted)
    }
}

impl Share {
    /// In hundredths of a pod.
    fn of(&self, replicas: u32) -> u64 {
        match self {
            Self::Pods(pods) => u64::from(*pods) * 100,
            Self::Percent(text) => {
                u64::from(text.trim_end_matches('%').parse().unwrap_or(100_u32)) * u64::from(replicas)
            }
        }
    }
}

impl RawCondition {
    fn is(&self, types: &[&str]) -> bool {
        types.contains(&&*self.r#type) && self.status.as_deref().is_none_or(|status| status == "True")
    }
}

impl RawSpec {
    pub fn first_ordinal(&self) -> u32 {
        self.ordinals.as_ref().and_then(|ordinals| ordinals.start).unwrap_or(0)
    }

    pub fn into_template(self, namespace: &str) -> Option<Pod> {
        let template = self.template.or_else(|| self.job_template?.spec.template)?;
        Pod::decode_template(template.get(), namespace, self.volume_claim_templates.unwrap_or_default()).ok()
    }

    pub fn state(&self, generation: Option<i64>, is_deleted: bool, status: &RawStatus) -> OwnerState {
        let has_ended = status.conditions.iter().flatten().any(|it| it.is(&["Complete", "Failed"]));
        let common =
            OwnerState { is_over: is_deleted || has_ended, has_pods: status.replicas > 0, ..Default::default() };
        if let Some(parallelism) = self.parallelism {
            let left = match self.completions {
                _ if self.suspend == Some(true) => 0,
                Some(completions) => completions.saturating_sub(status.succeeded),
                None if status.succeeded > 0 => 0,
                None => parallelism,
            };
            let evictions_left = self.evictions_left(status);
            let replicas = parallelism.min(left);
            return OwnerState { replicas, available: replicas, evictions_left, ..common };
        }
        let (replicas, is_paused) = (self.replicas.unwrap_or(1), self.paused == Some(true));
        let has_revisions = self.strategy.is_some() || self.update_strategy.is_some();
        // A paused Deployment goes on making pods of the old template, if it has none of the new.
        let has_begun = !is_paused || status.updated_replicas > 0;
        let has_old_pods = has_revisions && has_begun && status.updated_replicas < status.replicas;
        OwnerState {
            replicas,
            available: status.available_replicas,
            max_surge: self.max_surge(replicas),
            is_paused,
            is_rolling_out: has_old_pods || status.observed_generation < generation,
            rollout: self.rollout(replicas),
            ..common
        }
    }

    fn max_surge(&self, replicas: u32) -> u32 {
        let rolling = self.strategy.as_ref().and_then(|strategy| strategy.rolling_update.as_ref());
        let hundredths = rolling.and_then(|rolling| rolling.max_surge.as_ref()).map_or(0, |share| share.of(replicas));
        hundredths.div_ceil(100).try_into().unwrap_or(u32::MAX)
    }

    fn rollout(&self, replicas: u32) -> Rollout {
        let Some(strategy) = self.strategy.as_ref().or(self.update_strategy.as_ref()) else { return Rollout::Partial };
        let unset = RawRollingUpdate::default();
        let rolling = strategy.rolling_update.as_ref().unwrap_or(&unset);
        let share = |share: &Option<Share>| share.as_ref().map_or(0, |share| share.of(replicas));
        let max_unavailable = match strategy.r#type.as_deref() {
            Some("Recreate") => replicas.into(),
            Some("RollingUpdate") if rolling.partition > Some(0) => return Rollout::Partial,
            // A Deployment rounds this down and its surge up. If both are then 0, it takes one pod away.
            Some("RollingUpdate") if self.strategy.is_some() => {
                (share(&rolling.max_unavailable) / 100).max((share(&rolling.max_surge) == 0).into())
            }
            Some("RollingUpdate") => share(&rolling.max_unavailable).div_ceil(100).max(1),
            _ => return Rollout::Partial,
        };
        Rollout::Replaces { max_unavailable: max_unavailable.try_into().unwrap_or(u32::MAX) }
    }

    /// Of a failure policy's rules, the first that matches decides. A pod may catch the signal, so only its condition is certain.
    fn evictions_left(&self, status: &RawStatus) -> Option<u32> {
        let mut may_count = false;
        let limit = self.backoff_limit_per_index.or(self.backoff_limit);
        let left = limit.map(|limit| limit.saturating_sub(status.failures()));
        for rule in self.pod_failure_policy.iter().flat_map(|policy| &policy.rules) {
            let matches = rule.on_pod_conditions.iter().flatten().any(|it| it.is(&["DisruptionTarget"]));
            let matches_kill =
                |it: &RawExitCodes| KILLED.iter().any(|code| it.values.contains(code) == (it.operator == "In"));
            match &*rule.action {
                "Ignore" if matches => return left.filter(|_| may_count),
                "Count" if matches => break,
                "Count" => may_count |= rule.on_exit_codes.is_some(),
                "FailJob" | "FailIndex" if matches || rule.on_exit_codes.as_ref().is_some_and(matches_kill) => {
                    return Some(0);
                }
                _ => {}
            }
        }
        left
    }
}
