//! Rounds of: plan, record the plan in each group's status, write the nodes.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep};
use valet_client::{Backoff, CallError, Client, Resource};
use valet_planner::nodes::Plan;

use crate::{cluster::Cluster, events::EventBatcher, groups::Groups, metrics::Metrics, writer::Writer};

pub struct Reconciler<'a> {
    groups: Groups<'a>,
    cluster: &'a Cluster,
    metrics: &'a Metrics,
    writer: Writer<'a>,
    backoff: Backoff,
}

impl<'a> Reconciler<'a> {
    pub fn new(client: &'a Client, cluster: &'a Cluster, metrics: &'a Metrics, events: EventBatcher) -> Self {
        let writer = Writer::new(client, cluster, metrics, events);
        Self { groups: Groups { client, cluster }, cluster, metrics, writer, backoff: Backoff::default() }
    }

    pub async fn run(mut self) {
        loop {
            self.cluster.replan.wait().await;
            if !self.cluster.is_loaded() {
                continue;
            }
            if let Err(error) = self.reread_uncertain().await {
                tracing::warn!(error = error.describe(), "cannot learn what became of a failed write; not planning");
                sleep(self.backoff.pause()).await;
                self.cluster.replan.within(Duration::ZERO);
            } else if self.round().await {
                self.backoff.reset();
            } else {
                self.cluster.replan.within(self.backoff.pause());
            }
        }
    }

    async fn reread_uncertain(&self) -> Result<(), CallError> {
        self.cluster.nodes.reread_uncertain(self.groups.client, Resource::NODES).await?;
        self.cluster.groups.reread_uncertain(self.groups.client, Resource::GROUPS).await
    }

    /// Returns whether every call on a group succeeded.
    async fn round(&mut self) -> bool {
        let held = self.groups.hold_finalizers().await;

        let (now, began) = (Timestamp::now(), Instant::now());
        let mut plan = self.cluster.plan(now);
        // A status may only be stored over the very version that it was planned from.
        let versions = self.groups.versions(&plan);
        self.cluster.plan_time.set(began.elapsed());
        self.metrics.planned(began.elapsed());
        self.cluster.pods.set_needed(plan.needs_pods);
        if let Some(time) = plan.again_at {
            self.cluster.replan.within(Timestamp::now().duration_until(time).try_into().unwrap_or_default());
        }

        let mut writes = std::mem::take(&mut plan.writes);
        let resting = self.writer.set_aside_resting(&mut writes);
        refund(&mut plan, resting.iter().flat_map(|write| &write.moves));
        let unrecorded = self.groups.record(plan.groups.iter().zip(versions)).await;
        // A paced move that is not on record would be forgotten by the next leader, and its group's other moves may
        // be the second halves of swaps.
        let paced = plan.moves.iter().filter(|it| it.paced && !it.held && unrecorded.contains(&it.group));
        let stopped: BTreeSet<_> = paced.map(|it| &it.group).collect();
        let is_unrecorded = |&at: &usize| stopped.contains(&plan.moves[at].group);
        let mut unmade: Vec<_> = writes.extract_if(.., |write| write.moves.iter().any(is_unrecorded)).collect();

        if !writes.is_empty() {
            // The next round sees them done, and says so in the status.
            self.cluster.replan.within(Duration::ZERO);
        }
        unmade.extend(self.writer.write(writes, &plan.moves).await);
        let refunded = refund(&mut plan, unmade.iter().flat_map(|write| &write.moves));
        for outcome in plan.groups.iter().filter(|it| refunded.contains(&it.name) && !unrecorded.contains(&it.name)) {
            self.groups.amend(outcome).await;
        }
        self.metrics.publish(plan.groups, plan.packed);
        held && unrecorded.is_empty()
    }
}

/// Gives back the pace spent on moves that were not made. Returns the groups concerned.
fn refund<'a>(plan: &mut Plan, moves: impl Iterator<Item = &'a usize>) -> BTreeSet<String> {
    let paced: Vec<_> = moves.map(|&at| &plan.moves[at]).filter(|it| it.paced).map(|it| &it.group).collect();
    let groups: BTreeSet<String> = paced.iter().map(|&group| group.clone()).collect();
    for outcome in plan.groups.iter_mut().filter(|outcome| groups.contains(&outcome.name)) {
        let moves = paced.iter().filter(|group| ***group == outcome.name).count();
        outcome.refund(moves);
    }
    groups
}
