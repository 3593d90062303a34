//! Plans the namespaces that are due, and carries out their writes and fallbacks while it plans the next.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures::future::LocalBoxFuture;
use futures::stream::{self, FuturesUnordered};
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use tokio::time::Instant;
use valet_client::{Client, MoveOutcome};
use valet_planner::cluster::ClusterState;
use valet_planner::moves::Move;
use valet_planner::split::{self, Depth, PodWrite, SplitPlan, SplitReport, SplitView, WriteFailure};

use crate::{cluster::Cluster, split_metrics::SplitMetrics};

const MAX_CALLS: usize = 48;
/// So that one namespace's burst leaves room for the others.
const MAX_CALLS_OF_NAMESPACE: usize = 16;
const EVICTIONS_AT_ONCE: usize = 8;
/// After this long a round lets the other loops run.
const ROUND: Duration = Duration::from_millis(5);
const WAIT_FOR_LISTS: Duration = Duration::from_millis(20);

pub struct Splitter<'a> {
    client: &'a Client,
    cluster: &'a Cluster,
    metrics: &'a SplitMetrics,
    /// valet's own, where the webhook is probed.
    namespace: &'a str,
    calls: FuturesUnordered<LocalBoxFuture<'a, Done>>,
    writing: HashMap<String, usize>,
    evicting: BTreeSet<String>,
    /// The namespaces that have more to write once a call has ended.
    held_back: Vec<(String, Depth)>,
}

enum Done {
    Write(PodWrite, Option<WriteFailure>),
    Evictions(String),
}

impl<'a> Splitter<'a> {
    pub fn new(client: &'a Client, cluster: &'a Cluster, metrics: &'a SplitMetrics, namespace: &'a str) -> Self {
        let (calls, writing, evicting, held_back) = Default::default();
        Self { client, cluster, metrics, namespace, calls, writing, evicting, held_back }
    }

    pub async fn run(mut self) {
        let cluster = self.cluster;
        loop {
            tokio::select! {
                biased;
                Some(done) = self.calls.next() => self.finish(done),
                () = cluster.splits.replan.wait() => {
                    self.round();
                    self.metrics.publish(cluster.splits.memory.borrow().gates());
                    tokio::task::yield_now().await;
                }
            }
        }
    }

    fn finish(&mut self, done: Done) {
        let splits = &self.cluster.splits;
        match done {
            Done::Evictions(namespace) => drop(self.evicting.remove(&namespace)),
            Done::Write(write, failure) => {
                self.metrics.wrote(failure);
                self.writing.entry(write.namespace.clone()).and_modify(|calls| *calls -= 1);
                self.writing.retain(|_, calls| *calls > 0);
                if let Some(failure) = failure {
                    splits.memory.borrow_mut().failed(&write, failure, Timestamp::now());
                    splits.pod_changed(&write.namespace, write.lifts_gate());
                }
            }
        }
        self.held_back.drain(..).for_each(|(namespace, depth)| splits.within(&namespace, depth, Duration::ZERO));
    }

    fn round(&mut self) {
        let (cluster, splits, began) = (self.cluster, &self.cluster.splits, Instant::now());
        if !splits.is_active.get() {
            return;
        }
        if !cluster.can_plan_splits() {
            return splits.replan.within(WAIT_FOR_LISTS);
        }
        let state = cluster.state.read();
        if splits.take_all() {
            splits.plan_time.take();
            let memory = splits.memory.borrow();
            let all = state.pods.namespaces().chain(memory.namespaces());
            all.for_each(|namespace| splits.within(namespace, Depth::Everything, Duration::ZERO));
        }
        let next = || [Depth::Gates, Depth::Everything].into_iter().find_map(|it| Some((splits.take(it)?, it)));
        let mut has_news = false;
        while let Some((namespace, depth)) = next() {
            let (start, view) = (Instant::now(), SplitView { cluster: &state, now: Timestamp::now() });
            let plan =
                split::plan(view, &namespace, (depth, self.room_for(&namespace)), &mut splits.memory.borrow_mut());
            splits.rest(&namespace, depth, start.elapsed());
            if depth == Depth::Everything {
                splits.plan_time.set((splits.plan_time.get() + start.elapsed()).min(Duration::from_millis(500)));
                has_news = true;
            }
            self.carry_out(namespace, depth, plan, &state);
            if began.elapsed() > ROUND {
                break;
            }
        }
        if has_news {
            cluster.report_splits(SplitReport::new(&splits.memory.borrow()));
        }
        splits.wake_for_next();
    }

    fn room_for(&self, namespace: &str) -> usize {
        let own = self.writing.get(namespace).copied().unwrap_or(0);
        (MAX_CALLS - self.writing.values().sum::<usize>()).min(MAX_CALLS_OF_NAMESPACE - own)
    }

    fn carry_out(&mut self, namespace: String, depth: Depth, plan: SplitPlan, state: &ClusterState) {
        if let Some(time) = plan.again_at {
            let delay = Timestamp::now().duration_until(time).try_into().unwrap_or_default();
            self.cluster.splits.within(&namespace, Depth::Everything, delay);
        }
        for write in plan.writes {
            *self.writing.entry(namespace.clone()).or_default() += 1;
            self.calls.push(make(self.client, write).boxed_local());
        }
        let moves = Vec::from_iter(
            plan.fallbacks.into_iter().filter_map(|(pod, change)| Move::falling_back(pod, change, state)),
        );
        if !moves.is_empty() && self.evicting.insert(namespace.clone()) {
            let (evictions, done) =
                (evict(self.client, self.metrics, self.namespace, moves), Done::Evictions(namespace.clone()));
            self.calls.push(evictions.map(|()| done).boxed_local());
        }
        if plan.has_more && !self.held_back.contains(&(namespace.clone(), depth)) {
            self.held_back.push((namespace, depth));
        }
    }
}

async fn make(client: &Client, write: PodWrite) -> Done {
    let (namespace, pod) = (&write.namespace, &write.name);
    let failure = client.write_pod(&write).await.err().map(|error| {
        if error.kind().is_stale() {
            return WriteFailure::Outdated;
        }
        tracing::warn!(namespace, pod, error = error.describe(), "cannot write a pod of a split");
        if error.is_final() { WriteFailure::Refused } else { WriteFailure::Unknown }
    });
    tracing::debug!(namespace, pod, subset = write.subset, ?failure, "wrote a pod of a split");
    Done::Write(write, failure)
}

/// Whatever is not evicted now is in a later plan.
async fn evict(client: &Client, metrics: &SplitMetrics, probed: &str, moves: Vec<Move>) {
    if let Err(reason) = client.probe_webhook(probed).await {
        return tracing::warn!(reason, "no pod falls back while its replacement might not be mutated");
    }
    let evict = async |planned: Move| {
        let (namespace, pod) = (&planned.pod.class.namespace, &*planned.pod.name);
        match client.move_pod(&planned, "valet").await {
            MoveOutcome::Made => {
                metrics.fallbacks.inc();
                tracing::info!(namespace, pod, detail = planned.message("valet"), "a pod falls back");
            }
            MoveOutcome::Outdated => {}
            MoveOutcome::Refused(error) | MoveOutcome::Unknown(error) => {
                tracing::warn!(namespace, pod, error = error.describe(), "cannot evict a pod that falls back");
            }
        }
    };
    stream::iter(moves).for_each_concurrent(EVICTIONS_AT_ONCE, evict).await;
}
