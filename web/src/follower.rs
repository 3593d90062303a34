//! The thread that follows the cluster, and publishes a snapshot after each change.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::StreamExt;
use jiff::Timestamp;
use serde::Deserialize;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::{Instant, sleep};
use valet_client::followed::{CatalogCache, Namespaces, Pods, Workloads};
use valet_client::{AssumeCache, Client, ClusterState, Event, Key, PastEvent, Query, Record, Resource};
use valet_planner::eviction::{EvictionView, Policy};
use valet_planner::k8s::{KeptPod, Node};

use crate::snapshot::{NodeMove, Snapshot};

const LEAST_PAUSE: Duration = Duration::from_millis(250);
/// A watch that is back sooner than this is not worth a warning.
const TOLERATED_GAP: Duration = Duration::from_secs(2);
const RECENT_MOVES: usize = 200;

/// Work that needs more than a snapshot holds.
type Job = Box<dyn FnOnce(&ClusterState, EvictionView) + Send>;

pub struct Follower {
    client: Client,
    snapshots: watch::Receiver<Option<Arc<Snapshot>>>,
    jobs: mpsc::Sender<Job>,
}

/// No snapshot is published until all of these have been listed.
pub fn needed() -> impl Iterator<Item = Resource> {
    let valets = [Resource::GROUPS, Resource::RULES, Resource::CLUSTER_RULES];
    let others = [Resource::NODES, Resource::PODS, Resource::NAMESPACES, Resource::VOLUMES, Resource::BUDGETS];
    valets.into_iter().chain(others).chain(Resource::REPLACING_OWNERS)
}

impl Follower {
    pub fn start(client: Client) -> Result<Self> {
        let ((publisher, snapshots), (jobs, queue)) = (watch::channel(None), mpsc::channel(1));
        let (runtime, own) = (tokio::runtime::Handle::current(), client.clone());
        let follow = move || runtime.block_on(Caches::default().run(&own, publisher, queue));
        std::thread::Builder::new().name("follower".into()).spawn(follow)?;
        Ok(Self { client, snapshots, jobs })
    }

    /// `None` until the cluster has been read.
    pub fn snapshot(&self) -> Option<Arc<Snapshot>> {
        self.snapshots.borrow().clone()
    }

    /// Since when changes may be missing, if that is so.
    pub fn stale_since(&self) -> Option<Timestamp> {
        let gap = Some(self.client.watch_metrics().longest_gap()).filter(|gap| *gap > TOLERATED_GAP)?;
        Timestamp::now().checked_sub(gap).ok()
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
        work: impl FnOnce(&ClusterState, EvictionView) -> T + Send + 'static,
    ) -> Option<T> {
        let (sender, answer) = oneshot::channel();
        self.jobs.send(Box::new(|state, view| drop(sender.send(work(state, view))))).await.ok()?;
        answer.await.ok()
    }
}

/// A heartbeat leaves the record as it is, so that the cache and the snapshot go on sharing it. The page writes no node,
/// and so needs no current version.
#[derive(Clone, Deserialize)]
struct SeenNode(Arc<Node>);

impl Record for SeenNode {
    fn resource_version(&self) -> &str {
        self.0.resource_version()
    }
    fn is_equivalent(&self, other: &Self) -> bool {
        self.0.is_equivalent(&other.0)
    }
    fn carry_over(&mut self, previous: Option<&Self>) {
        self.0.carry_over(previous.map(|node| &node.0));
        if let Some(same) = previous.filter(|previous| self.is_equivalent(previous)) {
            *self = same.clone();
        }
    }
}

#[derive(Default)]
struct Caches {
    catalog: CatalogCache,
    nodes: AssumeCache<SeenNode>,
    policies: AssumeCache<Arc<Policy>>,
    namespaces: Namespaces,
    pods: Pods,
    workloads: Workloads,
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
                self.with_view(|state, view| job(state, view));
            }
        };
        tokio::select! {
            () = self.follow(client, || dirty.notify_one()) => {}
            () = publish => {}
            () = work => {}
        }
    }

    async fn follow(&self, client: &Client, changed: impl Fn() + Copy) {
        self.pods.set_needed_by_policies(true);
        self.workloads.set_needed(true);
        self.namespaces.set_needed();
        let policies = async {
            let query = client.once_readable(Query::all(Resource::POLICIES), "the pages on moves", || ()).await;
            self.policies.follow(client.watch(query), changed).await;
        };
        tokio::join!(
            self.catalog.follow(client, |_| changed()),
            self.nodes.follow(client.watch(Query::all(Resource::NODES)), changed),
            self.namespaces.follow(client, changed),
            self.pods.follow(client, changed, |_| changed()),
            self.workloads.follow(client, changed),
            self.follow_moves(client, changed),
            policies,
        );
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
        self.with_view(|state, view| {
            Snapshot::new(state.clone(), view, self.kept_pods(), self.policies.to_vec(), moves, earlier.as_deref())
        })
    }

    fn kept_pods(&self) -> Vec<Arc<KeptPod>> {
        self.pods.whole().map(|all| all.shared()).unwrap_or_default()
    }

    /// `None` while something is being listed.
    fn with_view<T>(&self, look: impl FnOnce(&Arc<ClusterState>, EvictionView) -> T) -> Option<T> {
        let (whole, usage, volumes) = (self.pods.whole()?, self.pods.usage()?, self.pods.volumes()?);
        let (workloads, labels) = (self.workloads.read()?, self.namespaces.labels()?);
        if !(self.catalog.is_loaded() && self.nodes.read().is_loaded()) {
            return None;
        }
        let state = Arc::new(ClusterState {
            catalog: self.catalog.read().clone(),
            namespaces: labels.by_name().into_iter().collect(),
            nodes: self.nodes.read().iter().map(|(_, node)| node.0.clone()).collect(),
            owners: workloads.owners.clone(),
        });
        let budgets = Vec::from_iter(workloads.budgets.iter().map(|(_, budget)| budget.clone()));
        let view = EvictionView {
            cluster: state.view(),
            pods: &whole.pods(),
            usage: &usage,
            volumes: &volumes,
            claims: workloads.claims(),
            budgets: Some(&budgets),
            splits: None,
            now: Timestamp::now(),
        };
        Some(look(&state, view))
    }
}
