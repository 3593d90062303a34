//! Rounds of: plan the moves of pods, record them in each policy's status, make them.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::time::Instant;
use valet_api::v1alpha1::PolicyStatus;
use valet_client::followed::Reader;
use valet_client::{Backoff, Client, Key, MoveOutcome, Resource};
use valet_planner::catalog::Registration;
use valet_planner::moves::{self, EvictionMemory, EvictionPlan, Move, Policy, PolicyPlan};

use crate::{cluster::Cluster, policy_metrics::PolicyMetrics, rights::Rights};

const CONCURRENCY: usize = 4;
/// After this long a round begins no more moves. The planner takes one for abandoned soon after.
const ROUND: Duration = Duration::from_secs(10);
/// A round plans again after each batch of dry runs, but only so often. The rest wait for the next.
const BATCHES_OF_DRY_RUNS: usize = 3;
/// For the webhook to see the record of a move, so that it gates the replacement.
const WEBHOOKS_LAG: Duration = Duration::from_millis(200);
const WAIT_FOR_LISTS: Duration = Duration::from_millis(250);

pub struct Evictor<'a> {
    client: &'a Client,
    cluster: &'a Cluster,
    metrics: &'a PolicyMetrics,
    /// valet's own, where the webhook is probed.
    namespace: &'a str,
    memory: EvictionMemory,
    webhook: Result<Registration, String>,
    rights: &'a Rights,
}

impl<'a> Evictor<'a> {
    pub fn new(
        client: &'a Client,
        cluster: &'a Cluster,
        metrics: &'a PolicyMetrics,
        rights: &'a Rights,
        namespace: &'a str,
    ) -> Self {
        let (memory, webhook) = (EvictionMemory::default(), Err("the webhook has not been probed yet".to_owned()));
        Self { client, cluster, metrics, namespace, memory, webhook, rights }
    }

    pub async fn run(mut self) {
        let mut backoff = Backoff::default();
        loop {
            self.cluster.recheck_pods.wait().await;
            if self.round().await {
                backoff.reset();
            } else {
                self.cluster.recheck_pods.within(backoff.pause());
            }
            self.metrics.publish(self.policies());
        }
    }

    /// By name.
    fn policies(&self) -> Vec<Arc<Policy>> {
        self.cluster.policies.to_vec()
    }

    /// Returns whether every call on a policy succeeded.
    async fn round(&mut self) -> bool {
        let cluster = self.cluster;
        if cluster.policies.reread_uncertain(self.client, Resource::POLICIES).await.is_err() {
            return false;
        }
        let Some(may_evict) = (if self.policies().is_empty() { Some(false) } else { self.may_evict().await }) else {
            return false;
        };
        cluster.state.set_needed_by(Reader::Policies, may_evict);
        let unlisted = cluster.state.read().lacks_for_moves().filter(|_| may_evict && cluster.state.is_complete());
        if !may_evict || unlisted.is_some() {
            self.memory = EvictionMemory::default();
            let mut stored = true;
            for policy in self.policies() {
                stored &=
                    self.store(&policy, &moves::without_rights(&policy, unlisted, Timestamp::now())).await.is_some();
            }
            return stored;
        }

        let Some((policies, plan)) = self.plan().await else {
            cluster.recheck_pods.within(WAIT_FOR_LISTS);
            return true;
        };
        if let Some(time) = plan.again_at {
            cluster.recheck_pods.within(Timestamp::now().duration_until(time).try_into().unwrap_or_default());
        }
        let hold = async |(pod, patch): &(Key, _)| match self.client.nominate(pod, patch).await {
            Err(error) if !error.kind().is_stale() => {
                tracing::warn!(%pod, error = error.describe(), "cannot hold room for a pod")
            }
            _ => {}
        };
        stream::iter(&plan.nominations).for_each_concurrent(CONCURRENCY, hold).await;
        let (deadline, mut stored) = (Instant::now() + ROUND, true);
        for (policy, plan) in policies.iter().zip(plan.policies) {
            stored &= self.carry_out(policy, plan, deadline).await.is_some();
        }
        // An answer holds only once the record of its move is stored.
        if let Some(patch) = plan.drain_answers.filter(|_| stored)
            && let Err(error) = self.client.patch_drain_log(self.namespace, &patch).await
        {
            tracing::warn!(error = error.describe(), "cannot answer the evictions that are held");
            stored = false;
        }
        stored
    }

    /// Plans until it knows what the plan wants to know of the webhook and of the replacements.
    async fn plan(&mut self) -> Option<(Vec<Arc<Policy>>, EvictionPlan)> {
        let (client, cluster) = (self.client, self.cluster);
        let mut planned = cluster.plan_evictions(&self.webhook, &mut self.memory)?;
        if planned.1.needs_webhook {
            let webhook = client.probe_webhook(self.namespace).await;
            if std::mem::replace(&mut self.webhook, webhook) != self.webhook {
                planned = cluster.plan_evictions(&self.webhook, &mut self.memory)?;
            }
        }
        for _ in 0..BATCHES_OF_DRY_RUNS {
            if planned.1.dry_runs.is_empty() {
                break;
            }
            let ask = async |dry_run| (dry_run, client.dry_run(dry_run).await);
            let answers: Vec<_> = stream::iter(&planned.1.dry_runs).map(ask).buffered(CONCURRENCY).collect().await;
            for (dry_run, answer) in answers {
                answer.into_iter().for_each(|answer| self.memory.answered(dry_run, answer, Timestamp::now()));
            }
            planned = cluster.plan_evictions(&self.webhook, &mut self.memory)?;
        }
        Some(planned)
    }

    /// `None` if the API server does not say.
    async fn may_evict(&self) -> Option<bool> {
        let granted = self.rights.ask(self.client).await?;
        // That takes a whole plan, which at rest gets a hundredth of the leader's time at most.
        let wait = granted.ask_again_at.saturating_duration_since(Instant::now());
        self.cluster.recheck_pods.within(wait.max(100 * self.cluster.moves_plan_time.get()));
        Some(granted.evicts)
    }

    /// No move is made unless its record was stored over the very version of the policy that it was planned from.
    async fn carry_out(&mut self, policy: &Policy, plan: PolicyPlan, deadline: Instant) -> Option<()> {
        let PolicyPlan { mut status, moves, failures, .. } = plan;
        let (client, name, by) = (self.client, &policy.name, policy.title());
        let policy = self.store(policy, &status).await?;
        if moves.iter().any(|planned| planned.pod.replaced.is_none()) {
            tokio::time::sleep(WEBHOOKS_LAG).await;
        }
        let make = async |planned: Move| {
            let outcome =
                if Instant::now() < deadline { client.move_pod(&planned, &by).await } else { MoveOutcome::Outdated };
            (planned, outcome)
        };
        let outcomes: Vec<_> = stream::iter(moves).map(make).buffered(CONCURRENCY).collect().await;
        for (planned, outcome) in outcomes {
            let (namespace, pod) = (&planned.pod.class.namespace, &*planned.pod.name);
            let refusal = match &outcome {
                MoveOutcome::Made => {
                    tracing::info!(policy = name, namespace, pod, detail = planned.message(&by), "moved a pod");
                    continue;
                }
                MoveOutcome::Outdated => None,
                MoveOutcome::Refused(error) => {
                    tracing::warn!(policy = name, namespace, pod, error = error.describe(), "cannot move a pod");
                    Some(error.as_refusal())
                }
                // Its record stays, and the pod will show what became of it.
                MoveOutcome::Unknown(error) => {
                    tracing::warn!(policy = name, namespace, pod, error = error.describe(), "cannot move a pod");
                    self.memory.unanswered(&planned, error.as_refusal(), Timestamp::now());
                    continue;
                }
            };
            self.memory.unmade(&planned, refusal, &mut status, Timestamp::now());
            self.cluster.recheck_pods.within(Duration::ZERO);
        }
        let stored = self.store(&policy, &status).await;
        for failed in failures {
            tracing::warn!(
                policy = name,
                namespace = failed.record.namespace,
                detail = failed.message(&by),
                "a move failed"
            );
            client.report_failure(&failed, &by).await;
        }
        stored.map(drop)
    }

    /// Returns the policy as it is stored now.
    async fn store(&self, policy: &Policy, status: &PolicyStatus) -> Option<Arc<Policy>> {
        if policy.status == *status {
            return Some(Arc::new(policy.clone()));
        }
        let key = Key::new(None, &policy.name);
        let answer = self.client.set_status(Resource::POLICIES, &key, &policy.meta.resource_version, status).await;
        let stored = answer.as_ref().ok().cloned();
        match self.cluster.policies.assume(&key, answer) {
            Err(error) if !error.kind().is_stale() => {
                tracing::warn!(policy = policy.name, error = error.describe(), "cannot write a policy's status");
            }
            // The watch will bring nothing new, and the next plan has to begin from this status.
            _ => self.cluster.pods_changed(),
        }
        stored
    }
}
