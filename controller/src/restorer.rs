//! Gives pods back to their ReplicaSets once their moves are off.
//!
//! It has a watch of its own, so a new leader sees to such pods before it has listed the others.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};
use valet_client::followed::Reader;
use valet_client::{Cache, Client, Key, Query};
use valet_planner::cluster::{Phase, Pod, Replaced};
use valet_planner::k8s::Uid;
use valet_planner::moves::must_give_back;

use crate::{cluster::Cluster, move_metrics::ReplacedPods, requeue::Requeue};

const TICK: Duration = Duration::from_millis(200);
const CONCURRENCY: usize = 8;
/// After an attempt on a pod, whether the watch is behind or the write has failed.
const PAUSE: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Restorer {
    pods: RefCell<Cache<(Uid, Arc<Replaced>)>>,
    changed: Requeue,
}

pub async fn run(client: &Client, cluster: &Cluster, metrics: &ReplacedPods) {
    let restorer = Restorer::default();
    tokio::join!(restorer.follow(client), restorer.restore(client, cluster, metrics));
}

impl Restorer {
    async fn follow(&self, client: &Client) {
        let mut events = client.watch::<Pod>(Query::replaced_pods(None));
        while let Some(event) = events.next().await {
            let event = event.filter_map(|pod| Some((pod.uid, pod.replaced.filter(|_| pod.phase == Phase::Bound)?)));
            self.pods.borrow_mut().apply(event, |_, _, _| self.changed.within(Duration::ZERO));
        }
    }

    async fn restore(&self, client: &Client, cluster: &Cluster, metrics: &ReplacedPods) {
        let mut tried = BTreeMap::<Key, Instant>::new();
        loop {
            let times = Vec::from_iter(self.pods.borrow().iter().map(|(_, (_, mark))| mark.time));
            metrics.publish(times.len(), times.iter().min().copied());
            cluster.state.set_needed_by(Reader::ReplacedPods, !times.is_empty());
            if times.is_empty() {
                self.changed.wait().await;
                continue;
            }
            tried.retain(|_, time| time.elapsed() < PAUSE);
            let mut due = self.due(cluster);
            due.retain(|(pod, _)| !tried.contains_key(pod));
            tried.extend(due.iter().map(|(pod, _)| (pod.clone(), Instant::now())));
            let give_back = async |(pod, cause): (Key, &str)| match client.give_back(&pod).await {
                Ok(true) => tracing::info!(%pod, cause, "gave a pod back to its ReplicaSet"),
                Ok(false) => {}
                Err(error) => {
                    tracing::warn!(%pod, error = error.describe(), "cannot give a pod back to its ReplicaSet")
                }
            };
            stream::iter(due).for_each_concurrent(CONCURRENCY, give_back).await;
            sleep(TICK).await;
        }
    }

    /// Each with its cause.
    fn due(&self, cluster: &Cluster) -> Vec<(Key, &'static str)> {
        if !cluster.knows_policies() {
            return Vec::new();
        }
        let (policies, state, now) = (cluster.policies.to_vec(), cluster.state.read(), Timestamp::now());
        let policies = Vec::from_iter(policies.iter().map(Arc::as_ref));
        let pods = self.pods.borrow();
        let due = pods.iter().filter_map(|(key, (uid, mark))| {
            Some((key.clone(), must_give_back((key.namespace()?, *uid), mark, &policies, &state, now)?))
        });
        due.collect()
    }
}
