//! The one place where nodes are written.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::time::Instant;
use valet_client::{CallError, Client, Key, Resource};
use valet_planner::pools::{Move, NodeWrite, UnwritableNodes};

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

    /// Returns the writes that were certainly not stored.
    pub async fn write(&mut self, writes: Vec<NodeWrite>, moves: &[Move]) -> Vec<NodeWrite> {
        let (client, cluster, deadline) = (self.client, self.cluster, Instant::now() + ROUND);
        let (mut queue, mut unmade) = (writes.into_iter(), Vec::new());
        let in_time = std::iter::from_fn(|| (Instant::now() < deadline).then(|| queue.next())?);
        let mut answers = stream::iter(in_time)
            .map(|write| async move {
                let key = Key::new(None, &write.node);
                let answer = client.merge(Resource::NODES, &key, &write.patch()).await;
                (write, cluster.nodes.assume(&key, answer))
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
                unmade.push(write);
            }
        }
        drop(answers);
        self.events.end_round(&cluster.catalog.groups.read(), queue.len() > 0);
        unmade.extend(queue);
        unmade
    }

    fn failed<'m>(&mut self, node: &str, moves: impl Iterator<Item = &'m Move>, error: &str) {
        tracing::warn!(node, error, "cannot write a node");
        if self.unwritable.failed(node, Timestamp::now()) {
            moves.for_each(|failed| self.events.failed(failed, error));
        }
    }
}
