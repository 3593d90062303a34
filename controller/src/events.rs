//! Events on groups: one for each move, or one for a whole batch.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::{sync::mpsc, time::Instant};
use valet_client::{CachedObjects, Client, CoreEvent, Key, Resource};
use valet_planner::catalog::Group;
use valet_planner::k8s::OwnerReference;
use valet_planner::pools::Move;

/// More moves than this in one batch of one group are summed up.
const MOST_SINGLE_EVENTS: usize = 20;
const MOST_KINDS_IN_SUMMARY: usize = 8;
/// A batch that goes on for longer is reported in parts.
const LONGEST_BATCH: Duration = Duration::from_secs(60);
const QUEUE: usize = 1024;

/// Events go through a queue, so that writing them never delays a node.
pub fn channel() -> (EventBatcher, EventSender) {
    let (sender, receiver) = mpsc::channel(QUEUE);
    (EventBatcher { sender, batches: BTreeMap::new(), began: None }, EventSender(receiver))
}

pub struct EventBatcher {
    sender: mpsc::Sender<CoreEvent>,
    batches: BTreeMap<String, Batch>,
    began: Option<Instant>,
}

#[derive(Default)]
struct Batch {
    moves: Vec<Move>,
    failures: Vec<String>,
}

impl EventBatcher {
    pub fn moved(&mut self, made: &Move) {
        let Move { group, node, from, to, reason, .. } = made;
        tracing::info!(group, node, from, to, ?reason, "moved a node");
        self.batches.entry(group.clone()).or_default().moves.push(made.clone());
    }

    pub fn failed(&mut self, failed: &Move, error: &str) {
        let text = format!("Cannot move {} {}: {error}", failed.node, route(failed));
        self.batches.entry(failed.group.clone()).or_default().failures.push(text);
    }

    /// Sends what has gathered, unless the next round goes on with the same batch.
    pub fn end_round(&mut self, groups: &CachedObjects<Arc<Group>>, goes_on: bool) {
        if goes_on && self.began.get_or_insert_with(Instant::now).elapsed() < LONGEST_BATCH {
            return;
        }
        self.began = None;
        for (name, batch) in std::mem::take(&mut self.batches) {
            let Some(group) = groups.get(&Key::new(None, &name)) else { continue };
            let mut events: Vec<_> = messages(&batch.moves).map(|text| event(group, false, "Moved", text)).collect();
            events.extend(batch.failures.first().map(|first| {
                let text = match batch.failures.len() {
                    1 => first.clone(),
                    all => format!("{first} (and {} more nodes failed)", all - 1),
                };
                event(group, true, "MoveFailed", text)
            }));
            if events.into_iter().any(|event| self.sender.try_send(event).is_err()) {
                tracing::warn!(group = name, "too many Events are waiting; dropping some");
            }
        }
    }
}

fn route(made: &Move) -> String {
    let [from, to] = [&made.from, &made.to].map(|pool| pool.as_deref().unwrap_or("<none>"));
    format!("from {from} to {to}")
}

fn messages(moves: &[Move]) -> impl Iterator<Item = String> {
    let (singly, summed) =
        if moves.len() <= MOST_SINGLE_EVENTS { (moves, None) } else { (&[][..], Some(summary(moves))) };
    singly.iter().map(|made| format!("Moved {} {}: {}", made.node, route(made), made.reason)).chain(summed)
}

fn summary(moves: &[Move]) -> String {
    let mut kinds = BTreeMap::<_, usize>::new();
    moves.iter().for_each(|made| *kinds.entry((route(made), made.reason)).or_default() += 1);
    let mut kinds = Vec::from_iter(kinds);
    kinds.sort_by_key(|&(_, nodes)| std::cmp::Reverse(nodes));
    let others: usize = kinds.iter().skip(MOST_KINDS_IN_SUMMARY).map(|(_, nodes)| nodes).sum();
    kinds.truncate(MOST_KINDS_IN_SUMMARY);
    let kinds = kinds.into_iter().map(|((route, reason), nodes)| format!("{nodes} {route} ({reason})"));
    let parts: Vec<_> = kinds.chain((others > 0).then(|| format!("{others} others"))).collect();
    format!("Moved {} nodes: {}", moves.len(), parts.join(", "))
}

fn event(group: &Group, is_warning: bool, reason: &'static str, message: String) -> CoreEvent {
    let (api_version, kind) = (Resource::GROUPS.api_version().into(), Resource::GROUPS.kind().into());
    let object = OwnerReference {
        api_version,
        kind,
        name: group.name.to_string(),
        uid: group.meta.uid.clone(),
        controller: false,
    };
    CoreEvent { name: None, namespace: None, object, is_warning, reason, message }
}

/// Creates the queued Events.
pub struct EventSender(mpsc::Receiver<CoreEvent>);

impl EventSender {
    pub async fn run(mut self, client: &Client) {
        while let Some(event) = self.0.recv().await {
            client.post_event(event).await;
        }
    }
}
