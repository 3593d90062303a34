//! Posts the Event `HeldByPlacement` on pods that a rule or a pool keeps from being scheduled.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep};
use valet_client::{Client, CoreEvent, Key};
use valet_planner::cluster::Kind;
use valet_planner::k8s::OwnerReference;
use valet_planner::report::{Diagnoser, HELD_BY_PLACEMENT};

use crate::{cluster::Cluster, unscheduled::Waiting};

const ROUND: Duration = Duration::from_secs(1);
const EVENTS_PER_ROUND: usize = 10;
/// Pools are planned on the same thread.
const WORK_PER_ROUND: Duration = Duration::from_millis(100);

pub async fn run(client: &Client, cluster: &Cluster) {
    let mut last_namespace = String::new();
    loop {
        cluster.unscheduled.recheck.wait().await;
        let began = Instant::now();
        let events = round(cluster, &mut last_namespace);
        let rest = ROUND.max(10 * began.elapsed());
        stream::iter(events).for_each(|event| client.post_event(event)).await;
        sleep(rest).await;
    }
}

/// Namespaces take turns, beginning after the one that had the last, so that a burst in one delays no other.
fn round(cluster: &Cluster, last_namespace: &mut String) -> Vec<CoreEvent> {
    let (now, mut pods) = (Instant::now(), cluster.unscheduled.waiting());
    let mut due = BTreeMap::<_, VecDeque<(&Key, &mut Waiting)>>::new();
    for (key, waiting) in pods.iter_mut() {
        match waiting.due_at(cluster.unscheduled.cluster_changed_at()) {
            time if time <= now => {
                due.entry(key.namespace().unwrap_or_default()).or_default().push_back((key, waiting))
            }
            time => cluster.unscheduled.recheck.within(time - now),
        }
    }
    if due.is_empty() {
        return Vec::new();
    }
    cluster.unscheduled.recheck.within(ROUND);
    let state = cluster.state.read();
    if !cluster.state.is_loaded() || state.lacks(Kind::Namespace) {
        return Vec::new();
    }
    let mut diagnoser = Diagnoser::new(&state);

    // Those that have waited longest for a look come first, or changes to the cluster could keep the last from theirs.
    due.values_mut().for_each(|pods| pods.make_contiguous().sort_by_key(|(_, waiting)| waiting.judged_at));
    let (mut turns, mut events, began) = (VecDeque::from_iter(due), Vec::new(), Instant::now());
    turns.rotate_left(turns.partition_point(|(namespace, _)| **namespace <= **last_namespace));
    while events.len() < EVENTS_PER_ROUND
        && began.elapsed() < WORK_PER_ROUND
        && let Some((namespace, mut pods)) = turns.pop_front()
    {
        let Some((key, waiting)) = pods.pop_front() else { continue };
        let event = diagnoser.diagnose(&waiting.pod).event(&waiting.pod);
        waiting.judged_at = Some(now);
        if let Some((name, message)) = event.filter(|(name, _)| waiting.is_news(name, now)) {
            let (api_version, kind, uid) =
                ("v1".into(), "Pod".into(), waiting.pod.uid_for_event().unwrap_or_default().to_owned());
            let object = OwnerReference { api_version, kind, name: key.name().into(), uid, controller: false };
            let (name, namespace) = (Some(name), Some(namespace.to_owned()));
            events.push(CoreEvent { name, namespace, object, is_warning: true, reason: HELD_BY_PLACEMENT, message });
        }
        namespace.clone_into(last_namespace);
        turns.push_back((namespace, pods));
    }
    events
}
