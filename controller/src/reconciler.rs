//! Rounds of: plan, record the plan in each group's status, write the nodes.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep};
use valet_client::followed::Reader;
use valet_client::{Backoff, CallError, Client, Resource};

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
            if !self.cluster.state.is_loaded() {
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
        self.cluster.state.nodes.reread_uncertain(self.groups.client, Resource::NODES).await?;
        self.cluster.state.groups.reread_uncertain(self.groups.client, Resource::GROUPS).await
    }

    /// Returns whether every call on a group succeeded.
    async fn round(&mut self) -> bool {
        let held = self.groups.hold_finalizers().await;

        let (now, began) = (Timestamp::now(), Instant::now());
        let mut plan = self.cluster.plan(self.writer.unwritable(now), now);
        // A status may only be stored over the very version that it was planned from.
        let versions = self.groups.versions(&plan);
        self.cluster.plan_time.set(began.elapsed());
        self.metrics.planned(began.elapsed());
        self.cluster.state.set_needed_by(Reader::Pools, plan.needs_pods);
        if let Some(time) = plan.again_at {
            self.cluster.replan.within(Timestamp::now().duration_until(time).try_into().unwrap_or_default());
        }

        let unrecorded = self.groups.record(plan.groups.iter().zip(versions)).await;
        let mut unmade = plan.withhold(&unrecorded);
        let writes_nodes = !plan.writes.is_empty();
        if writes_nodes {
            // The next round sees them done, and says so in the status.
            self.cluster.replan.within(Duration::ZERO);
        }
        unmade.extend(self.writer.write(&mut plan).await);
        if writes_nodes {
            // The watch brings nothing new of a node that the controller wrote itself.
            self.cluster.pods_changed();
        }
        let refunded = plan.refund(&unmade);
        for planned in plan.groups.iter().filter(|it| refunded.contains(&it.name) && !unrecorded.contains(&it.name)) {
            self.groups.amend(planned).await;
        }
        self.metrics.publish(plan.groups, plan.packed);
        held && unrecorded.is_empty()
    }
}
