//! Acts as the controller would for one policy that is kept in memory, until nothing more can be moved.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use indicatif::ProgressBar;
use jiff::Timestamp;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep};
use valet_api::v1alpha1::PolicyStatus;
use valet_client::{Client, ErrorKind, MoveOutcome};
use valet_planner::cluster::{ClusterState, Pod};
use valet_planner::k8s::Uid;
use valet_planner::moves::{self, DryRunAnswer, EvictionMemory, Move, Outlook, Policy, PolicyPlan};

use crate::output::{self, printable};
use crate::{load, progress};

/// No pod waits longer for the pace.
const LONGEST_TURN: Duration = Duration::from_secs(70);
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);

pub struct End {
    pub moved: u32,
    pub failures: Vec<String>,
    pub state: ClusterState,
}

struct Run<'a> {
    cluster: &'a Client,
    namespace: Option<&'a str>,
    policy: Policy,
    pods: &'a HashSet<Uid>,
    memory: EvictionMemory,
    bar: ProgressBar,
    /// What has been said of dry runs, so that each is said once.
    warned: HashSet<String>,
}

/// However it ends, it leaves no pod outside its ReplicaSet.
pub async fn run(cluster: &Client, namespace: Option<&str>, policy: Policy, pods: &HashSet<Uid>) -> Result<End> {
    let quiet = cluster.clone().with_list_progress(|_, _| Box::new(drop));
    let (bar, memory) = (progress::bar("moving", Some(pods.len() as u64)), EvictionMemory::default());
    let mut run = Run { cluster: &quiet, namespace, policy, pods, memory, bar, warned: HashSet::new() };
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut hang_up = signal(SignalKind::hangup())?;
    let end = tokio::select! {
        end = run.until_done() => end,
        _ = interrupt.recv() => Err(anyhow!("interrupted")),
        _ = terminate.recv() => Err(anyhow!("terminated")),
        _ = hang_up.recv() => Err(anyhow!("hung up")),
    };
    run.bar.finish_and_clear();
    if end.is_err() {
        let undone = async {
            for pod in quiet.replaced_pods(namespace).await?.iter().filter(|pod| run.has_marked(pod)) {
                run.give_back(pod).await?;
            }
            anyhow::Ok(())
        };
        tokio::select! {
            undone = undone => undone.context("cannot undo the moves under way; valetctl ungate does that")?,
            _ = interrupt.recv() => output::warn("moves may be left under way; valetctl ungate undoes them"),
        }
    }
    end
}

impl Run<'_> {
    async fn until_done(&mut self) -> Result<End> {
        let (mut failures, mut last_change, by) = (Vec::new(), Instant::now(), self.policy.title());
        let patience = Duration::from_secs(self.policy.spec.replacement_timeout_seconds.into());
        loop {
            let began = Instant::now();
            let state = load::for_evictions(self.cluster, self.namespace).await?;
            let pause = SHORTEST_PAUSE.max(4 * began.elapsed());
            let PolicyPlan { mut status, moves, failures: failed, outlook } = self.plan(&state).await?;
            for planned in &moves {
                self.make(planned, &mut status).await?;
            }
            for failed in failed {
                self.cluster.report_failure(&failed, &by).await;
                failures.push(format!("{} in {}", failed.message(&by), failed.record.namespace));
            }
            let is_active = |pod: &Pod| status.active_moves.iter().any(|record| record.pod_hash == pod.uid.to_string());
            let mut has_undone = false;
            for pod in state.pods.iter().filter(|pod| self.has_marked(pod) && !is_active(pod)) {
                has_undone |= self.give_back(pod).await?;
            }
            self.bar.set_position(status.moved.into());
            if status.active_moves != self.policy.status.active_moves || !status.active_moves.is_empty() {
                last_change = Instant::now();
            }
            let gives_up = match outlook {
                Outlook::Waiting => last_change.elapsed() > patience + LONGEST_TURN,
                Outlook::Passing => last_change.elapsed() > patience,
                Outlook::Final => true,
            };
            if gives_up && status.active_moves.is_empty() && !has_undone {
                return Ok(End { moved: status.moved, failures, state });
            }
            self.policy.status = status;
            sleep(pause).await;
        }
    }

    async fn plan(&mut self, state: &ClusterState) -> Result<PolicyPlan> {
        let (pods, stored) = (self.pods, load::policies(self.cluster).await?);
        let wanted = |pod: &Pod| pods.contains(&pod.uid);
        // A rule can be tried in any namespace, and the user is most likely to have the right in a pod's own.
        let webhook = match state.pods.iter().find(|pod| wanted(pod)) {
            Some(pod) => self.cluster.probe_webhook(&pod.class.namespace).await,
            None => Err(String::new()),
        };
        // The first policy decides on every pod, and the others only tell of their moves.
        let policies = Vec::from_iter([&self.policy].into_iter().chain(&stored));
        let mut plan = moves::plan(load::view(state), &policies, &wanted, &webhook, &mut self.memory);
        if !plan.dry_runs.is_empty() {
            for dry_run in plan.dry_runs.iter().filter(|dry_run| wanted(&dry_run.pod)) {
                let Some(answer) = self.cluster.dry_run(dry_run).await else { continue };
                let namespace = &dry_run.pod.class.namespace;
                let warning = match &answer {
                    DryRunAnswer::Refused(why) => Some(format!("{namespace}: a replacement would be refused: {why}")),
                    DryRunAnswer::NotAllowed => {
                        Some(format!("you may not create pods in {namespace}, so no replacement is tried first"))
                    }
                    _ => None,
                };
                warning
                    .filter(|text| self.warned.insert(text.clone()))
                    .into_iter()
                    .for_each(|text| self.bar.suspend(|| output::warn(text)));
                self.memory.answered(dry_run, answer, Timestamp::now());
            }
            plan = moves::plan(load::view(state), &policies, &wanted, &webhook, &mut self.memory);
        }
        let own = plan.policies.swap_remove(0);
        if plan.needs_webhook && own.status.active_moves.is_empty() {
            webhook.map_err(|why| anyhow!("{why}; no pod is moved unless its replacement is sure to be mutated"))?;
        }
        Ok(own)
    }

    async fn make(&mut self, planned: &Move, status: &mut PolicyStatus) -> Result<()> {
        let by = self.policy.title();
        let refusal = match self.cluster.move_pod(planned, &by).await {
            MoveOutcome::Made => {
                self.bar
                    .suspend(|| output::remark(printable(planned.message(&by).trim_start_matches(&by).trim_start())));
                return Ok(());
            }
            MoveOutcome::Refused(error) if error.kind() == ErrorKind::Forbidden => return Err(error.into()),
            MoveOutcome::Unknown(error) => return Err(error.into()),
            MoveOutcome::Refused(error) => Some(error.as_refusal()),
            MoveOutcome::Outdated => None,
        };
        if let Some(refusal) = &refusal {
            self.bar.suspend(|| output::warn(format!("{}: {}", planned.pod.name, refusal.answer)));
        }
        self.memory.unmade(planned, refusal, status, Timestamp::now());
        Ok(())
    }

    fn has_marked(&self, pod: &Pod) -> bool {
        self.pods.contains(&pod.uid) && pod.replaced.as_ref().is_some_and(|mark| mark.by == self.policy.title())
    }

    async fn give_back(&self, pod: &Pod) -> Result<bool> {
        let was_outside = self.cluster.give_back(&pod.key()).await?;
        if was_outside {
            self.bar.suspend(|| output::remark(printable(&format!("gave {} back to its ReplicaSet", pod.name))));
        }
        Ok(was_outside)
    }
}
