//! The one place where nodes are written.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::time::Instant;
use valet_client::{CallError, Client, Key, Resource};
use valet_planner::pools::{Move, NodeWrite, Plan, UnwritableNodes};

use crate::{cluster::Cluster, events::EventBatcher, metrics::Metrics};

/// How many calls of one kind are in flight at most.
pub const CONCURRENCY: usize = 16;
/// After this long a round starts no more writes, so that a failover or a pause does not wait behind a large batch.
const ROUND: Duration = Duration::from_secs(1);

pub struct Writer<'a> {
    client: &'a Client,
    cluster: &'a Cluster,
    metrics: &'a Metrics,
    events: EventBatcher,
    unwritable: UnwritableNodes,
}

impl<'a> Writer<'a> {
    pub fn new(client: &'a Client, cluster: &'a Cluster, metrics: &'a Metrics, events: EventBatcher) -> Self {
        Self { client, cluster, metrics, events, unwritable: UnwritableNodes::default() }
    }

    pub fn unwritable(&mut self, now: Timestamp) -> &UnwritableNodes {
        self.unwritable.forget_old(now);
        &self.unwritable
    }

    /// Makes the plan's writes, and returns those that were certainly not stored.
    pub async fn write(&mut self, plan: &mut Plan) -> Vec<NodeWrite> {
        let (deadline, mut unmade, mut failed) = (Instant::now() + ROUND, Vec::new(), Vec::new());
        let mut is_cut_short = false;
        while let writes = plan.next_writes(&failed)
            && !writes.is_empty()
        {
            let late = self.write_all(writes, &plan.moves, deadline, &mut failed, &mut unmade).await;
            is_cut_short |= !late.is_empty();
            failed.extend(late.iter().cloned());
            unmade.extend(late);
        }
        self.events.end_round(&self.cluster.state.groups.read(), is_cut_short);
        unmade.append(&mut plan.writes);
        unmade
    }

    /// Returns the writes that were not begun by the deadline.
    async fn write_all(
        &mut self,
        writes: Vec<NodeWrite>,
        moves: &[Move],
        deadline: Instant,
        failed: &mut Vec<NodeWrite>,
        unmade: &mut Vec<NodeWrite>,
    ) -> Vec<NodeWrite> {
        let (client, cluster, mut queue) = (self.client, self.cluster, writes.into_iter());
        let in_time = std::iter::from_fn(|| (Instant::now() < deadline).then(|| queue.next())?);
        let mut answers = stream::iter(in_time)
            .map(|write| async move {
                let key = Key::new(None, &write.node);
                let answer = client.merge(Resource::NODES, &key, &write.patch()).await;
                (write, cluster.state.nodes.assume(&key, answer))
            })
            .buffer_unordered(CONCURRENCY);

        while let Some((write, answer)) = answers.next().await {
            let failure = answer.as_ref().err().map(CallError::kind);
            self.metrics.wrote(failure);
            let moves = write.moves.iter().map(|&at| &moves[at]);
            match answer {
                Ok(()) => {
                    self.unwritable.written(&write.node);
                    moves.for_each(|made| self.events.moved(made));
                }
                Err(error) if error.kind().is_stale() => {}
                Err(error) => self.failed(&write.node, moves, &error.describe()),
            }
            if failure.is_some_and(|kind| !kind.is_ambiguous()) {
                unmade.push(write.clone());
            }
            failed.extend(failure.map(|_| write));
        }
        drop(answers);
        queue.collect()
    }

    fn failed<'m>(&mut self, node: &str, moves: impl Iterator<Item = &'m Move>, error: &str) {
        tracing::warn!(node, error, "cannot write a node");
        if self.unwritable.failed(node, Timestamp::now()) {
            moves.for_each(|failed| self.events.failed(failed, error));
        }
    }
}
