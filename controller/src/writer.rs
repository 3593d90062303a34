//! The one place where nodes are written.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::Instant;
use valet_client::{CallError, Client, Key, Resource};
use valet_planner::nodes::{Move, NodeWrite};

use crate::{cluster::Cluster, events::EventBatcher, metrics::Metrics};

/// How many calls of one kind are in flight at most.
pub const CONCURRENCY: usize = 16;
/// After this long a round starts no more writes, so that a failover or a pause does not wait behind a large batch.
const ROUND: Duration = Duration::from_secs(1);
const FIRST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(60);

pub struct Writer<'a> {
    client: &'a Client,
    cluster: &'a Cluster,
    metrics: &'a Metrics,
    events: EventBatcher,
    /// Nodes whose last write failed, as when an admission policy refuses it. They must not hold up the others.
    resting: HashMap<String, Rest>,
}

struct Rest {
    length: Duration,
    until: Instant,
}

impl<'a> Writer<'a> {
    pub fn new(client: &'a Client, cluster: &'a Cluster, metrics: &'a Metrics, events: EventBatcher) -> Self {
        Self { client, cluster, metrics, events, resting: HashMap::new() }
    }

    /// Takes out the writes that are not due to be tried again.
    pub fn set_aside_resting(&mut self, writes: &mut Vec<NodeWrite>) -> Vec<NodeWrite> {
        let now = Instant::now();
        self.resting.retain(|_, rest| now < rest.until + LONGEST_REST);
        let rests = |write: &mut NodeWrite| {
            let rest = self.resting.get(&write.node).filter(|rest| now < rest.until);
            rest.inspect(|rest| self.cluster.replan.within(rest.until - now)).is_some()
        };
        writes.extract_if(.., rests).collect()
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
                    self.resting.remove(&write.node);
                    moves.for_each(|made| self.events.moved(made));
                }
                Err(error) if error.kind().is_stale() => {}
                Err(error) => self.rest(&write.node, moves, &error.describe()),
            }
            if failure.is_some_and(|kind| !kind.is_ambiguous()) {
                unmade.push(write);
            }
        }
        drop(answers);
        self.events.end_round(&cluster.groups.read(), queue.len() > 0);
        unmade.extend(queue);
        unmade
    }

    fn rest<'m>(&mut self, node: &str, moves: impl Iterator<Item = &'m Move>, error: &str) {
        tracing::warn!(node, error, "cannot write a node");
        let length = match self.resting.get(node) {
            Some(last) => LONGEST_REST.min(2 * last.length),
            None => {
                moves.for_each(|failed| self.events.failed(failed, error));
                FIRST_REST
            }
        };
        self.resting.insert(node.to_owned(), Rest { length, until: Instant::now() + length });
    }
}
