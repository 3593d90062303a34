//! Acts as the controller would for one policy that is kept in memory, until nothing more can be moved.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};
use valet_client::{Client, ErrorKind, MoveOutcome, Query, Resource};
use valet_planner::cluster::{ClusterState, Pod};
use valet_planner::eviction::{self, EvictionMemory, Outlook, Policy, PolicyPlan};
use valet_planner::k8s::Uid;

use crate::output::{self, printable};
use crate::{load, progress};

const BY: &str = "valetctl evict";
/// No pod waits longer for the pace.
const LONGEST_TURN: Duration = Duration::from_secs(70);
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);

pub struct End {
    pub moved: u32,
    pub failures: Vec<String>,
    pub state: ClusterState,
}

pub async fn run(cluster: &Client, namespace: Option<&str>, mut policy: Policy, pods: &HashSet<Uid>) -> Result<End> {
    let quiet = cluster.clone().with_list_progress(|_, _| Box::new(drop));
    let bar = progress::bar("moving", Some(pods.len() as u64));
    let (mut memory, mut failures, mut last_change) = (EvictionMemory::default(), Vec::new(), Instant::now());
    let patience = Duration::from_secs(policy.spec.replacement_timeout_seconds.into());
    let wanted = |pod: &Pod| pods.contains(&pod.uid);
    loop {
        let began = Instant::now();
        let state = load::for_evictions(&quiet, namespace).await?;
        let stored = stored_policies(&quiet).await?;
        let pause = SHORTEST_PAUSE.max(4 * began.elapsed());

        // A rule can be tried in any namespace, and the user is most likely to have the right in a pod's own.
        let probed = state.pods.iter().find(|pod| wanted(pod)).map(|pod| &*pod.class.namespace);
        let webhook = match probed {
            Some(namespace) => cluster.probe_webhook(namespace).await,
            None => Err(String::new()),
        };
        // The first policy decides on every pod, and the others only tell of their moves.
        let policies = Vec::from_iter([&policy].into_iter().chain(&stored));
        let mut plan = eviction::plan(load::view(&state), &policies, &wanted, &webhook, &mut memory);
        let PolicyPlan { mut status, moves, failures: failed, outlook, .. } = plan.policies.swap_remove(0);
        if plan.needs_webhook && status.active_moves.is_empty() {
            webhook.map_err(|why| anyhow!("{why}; no pod is moved unless its replacement is sure to be mutated"))?;
        }

        for planned in &moves {
            let refusal = match cluster.move_pod(planned, BY).await {
                MoveOutcome::Made => {
                    bar.suspend(|| output::remark(printable(planned.message(BY).trim_start_matches(BY).trim_start())));
                    continue;
                }
                MoveOutcome::Refused(error) if error.kind() == ErrorKind::Forbidden => return Err(error.into()),
                MoveOutcome::Unknown(error) => return Err(error.into()),
                MoveOutcome::Refused(error) => Some(error.describe()),
                MoveOutcome::Outdated => None,
            };
            refusal.iter().for_each(|answer| bar.suspend(|| output::warn(format!("{}: {answer}", planned.pod.name))));
            memory.unmade(planned, refusal.as_deref(), Timestamp::now());
            PolicyPlan::withdraw(&mut status, planned);
        }
        for failed in failed {
            cluster.report_failure(&failed, BY).await;
            failures.push(format!("{} in {}", failed.message(BY), failed.record.namespace));
        }
        bar.set_position(status.moved.into());
        if status.active_moves != policy.status.active_moves || !status.active_moves.is_empty() {
            last_change = Instant::now();
        }
        let gives_up = match outlook {
            Outlook::Waiting => last_change.elapsed() > patience + LONGEST_TURN,
            Outlook::Passing => last_change.elapsed() > patience,
            Outlook::Final => true,
        };
        if gives_up && status.active_moves.is_empty() {
            bar.finish_and_clear();
            return Ok(End { moved: status.moved, failures, state });
        }
        policy.status = status;
        sleep(pause).await;
    }
}

/// None without the CRD or the right.
async fn stored_policies(cluster: &Client) -> Result<Vec<Policy>> {
    match cluster.list(Query::all(Resource::POLICIES)).await {
        Err(error) if matches!(error.kind(), ErrorKind::Forbidden | ErrorKind::NotServed) => Ok(Vec::new()),
        policies => Ok(policies?),
    }
}
