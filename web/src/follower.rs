//! The thread that follows the cluster, and publishes a snapshot after each change.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::StreamExt;
use jiff::{SignedDuration, Timestamp};
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::{Instant, sleep};
use valet_client::followed::{FollowedCluster, Reader};
use valet_client::{AssumeCache, Client, Event, Key, Leader, PastEvent, Query, Resource};
use valet_planner::cluster::{ClusterState, Kind};
use valet_planner::moves::Policy;

use crate::snapshot::{NodeMove, Snapshot};

const LEAST_PAUSE: Duration = Duration::from_millis(250);
/// A watch that is back sooner than this is not worth a warning.
const TOLERATED_GAP: Duration = Duration::from_secs(2);
/// Nor is a Lease that passes on within this.
const HANDOVER: SignedDuration = SignedDuration::from_secs(5);
const RECENT_MOVES: usize = 200;

/// Work that needs more than a snapshot holds.
type Job = Box<dyn FnOnce(&ClusterState) + Send>;

pub struct Follower {
    client: Client,
    snapshots: watch::Receiver<Option<Arc<Snapshot>>>,
    jobs: mpsc::Sender<Job>,
    /// Since when no controller has led.
    leaderless: watch::Receiver<Option<Timestamp>>,
}

/// What every page has to say first.
#[derive(Clone, Copy, Default)]
pub struct Outages {
    /// Changes may be missing.
    pub stale_since: Option<Timestamp>,
    pub leaderless_since: Option<Timestamp>,
}

/// No snapshot is published until all of these have been listed.
pub fn needed() -> impl Iterator<Item = Resource> {
    let valets = [Resource::GROUPS, Resource::RULES, Resource::CLUSTER_RULES];
    let others = [Kind::Node, Kind::Pod, Kind::Namespace, Kind::PersistentVolume, Kind::PodDisruptionBudget];
    valets.into_iter().chain(others.into_iter().chain(Kind::REPLACING_OWNERS).map(Resource::of_kind))
}

impl Follower {
    /// Without valet's own `namespace`, it is taken from the webhook's configuration.
    pub fn start(client: Client, namespace: Option<String>) -> Result<Self> {
        let ((publisher, snapshots), (jobs, queue)) = (watch::channel(None), mpsc::channel(1));
        let (runtime, own) = (tokio::runtime::Handle::current(), client.clone());
        let follow = move || runtime.block_on(Caches::default().run(&own, publisher, queue));
        std::thread::Builder::new().name("follower".into()).spawn(follow)?;
        let (since, leaderless) = watch::channel(None);
        tokio::spawn(follow_leader(client.clone(), namespace, snapshots.clone(), since));
        Ok(Self { client, snapshots, jobs, leaderless })
    }

    /// `None` until the cluster has been read.
    pub fn snapshot(&self) -> Option<Arc<Snapshot>> {
        self.snapshots.borrow().clone()
    }

    pub fn outages(&self) -> Outages {
        let (gap, now) = (Some(self.client.watch_metrics().longest_gap()), Timestamp::now());
        let stale_since = gap.filter(|gap| *gap > TOLERATED_GAP).and_then(|gap| now.checked_sub(gap).ok());
        let is_overdue = |since: &Timestamp| now.duration_since(*since) > HANDOVER && stale_since.is_none();
        Outages { stale_since, leaderless_since: self.leaderless.borrow().filter(is_overdue) }
    }

    pub async fn loaded(&self) {
        let _ = self.snapshots.clone().wait_for(Option::is_some).await;
    }

    /// The thread only ends by a panic.
    pub async fn ended(&self) -> anyhow::Error {
        self.jobs.closed().await;
        anyhow!("no longer following the cluster")
    }

    /// Runs `work` on the cluster as it is now. `None` while it is being listed.
    pub async fn on_cluster<T: Send + 'static>(
        &self,
        work: impl FnOnce(&ClusterState) -> T + Send + 'static,
    ) -> Option<T> {
        let (sender, answer) = oneshot::channel();
        self.jobs.send(Box::new(|cluster| drop(sender.send(work(cluster))))).await.ok()?;
        answer.await.ok()
    }
}

async fn follow_leader(
    client: Client,
    namespace: Option<String>,
    mut snapshots: watch::Receiver<Option<Arc<Snapshot>>>,
    since: watch::Sender<Option<Timestamp>>,
) {
    let Ok(Some(first)) = snapshots.wait_for(Option::is_some).await.map(|first| first.clone()) else { return };
    let Some(namespace) = namespace.or_else(|| first.state.catalog.scope.own_namespace().map(Into::into)) else {
        return;
    };
    drop(first);
    let tell = |leader| {
        since.send_modify(|since| *since = since.or(Some(Timestamp::now())).filter(|_| leader == Leader::Nobody))
    };
    client.follow_leader(&namespace, "the notices that no controller runs", tell).await;
}

#[derive(Default)]
struct Caches {
    cluster: FollowedCluster,
    policies: AssumeCache<Arc<Policy>>,
    moves: RefCell<BTreeMap<(Timestamp, Key), NodeMove>>,
}

impl Caches {
    async fn run(
        &self,
        client: &Client,
        publisher: watch::Sender<Option<Arc<Snapshot>>>,
        mut jobs: mpsc::Receiver<Job>,
    ) {
        let dirty = Notify::new();
        let publish = async {
            loop {
                dirty.notified().await;
                let began = Instant::now();
                let earlier = publisher.borrow().clone();
                match self.snapshot(earlier) {
                    Some(snapshot) => drop(publisher.send_replace(Some(Arc::new(snapshot)))),
                    // The end of a list that has changed nothing is not reported.
                    None => dirty.notify_one(),
                }
                sleep(LEAST_PAUSE.max(4 * began.elapsed())).await;
            }
        };
        let work = async {
            while let Some(job) = jobs.recv().await {
                self.with_cluster(job);
            }
        };
        tokio::select! {
            () = self.follow(client, || dirty.notify_one()) => {}
            () = publish => {}
            () = work => {}
        }
    }

    async fn follow(&self, client: &Client, changed: impl Fn() + Copy) {
        self.cluster.set_needed_by(Reader::Pages, true);
        let policies = async {
            let query = client.once_readable(Query::all(Resource::POLICIES), "the pages on moves", || ()).await;
            self.policies.follow(client.watch(query), changed).await;
        };
        tokio::join!(self.cluster.follow(client, |_| changed()), self.follow_moves(client, changed), policies);
    }

    /// Kubernetes keeps the Events of cluster-scoped objects in the namespace `default`.
    async fn follow_moves(&self, client: &Client, changed: impl Fn()) {
        let query = Query::within(Resource::EVENTS, Some("default"))
            .fields("reason=Moved,involvedObject.kind=NodeAssignmentGroup");
        let mut events =
            client.watch::<PastEvent>(client.once_readable(query, "the lists of recent moves", || ()).await);
        while let Some(event) = events.next().await {
            if let Event::Applied(key, event) = event
                && let Some(made) = NodeMove::of(event)
            {
                let moves = &mut *self.moves.borrow_mut();
                moves.insert((made.time, key), made);
                if moves.len() > RECENT_MOVES {
                    moves.pop_first();
                }
                changed();
            }
        }
    }

    fn snapshot(&self, earlier: Option<Arc<Snapshot>>) -> Option<Snapshot> {
        let moves = self.moves.borrow().values().rev().cloned().collect();
        self.with_cluster(|cluster| Snapshot::new(cluster.clone(), self.policies.to_vec(), moves, earlier.as_deref()))
    }

    /// `None` while something is being listed.
    fn with_cluster<T>(&self, look: impl FnOnce(&ClusterState) -> T) -> Option<T> {
        let cluster = self.cluster.read();
        let is_whole = self.cluster.is_loaded() && !cluster.is_listing() && cluster.lacks_for_moves().is_none();
        is_whole.then(|| look(&cluster))
    }
}
