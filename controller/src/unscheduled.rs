//! The pods that have no node yet. Nearly every new pod passes through here, but only the unschedulable are kept.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use tokio::time::Instant;
use valet_client::{Client, Event, Key, Query, Resource};
use valet_planner::cluster::{Pod, Pods};

use crate::requeue::Requeue;

/// Long enough for an elastic pool to grow, or for PackLeft to open a node.
const PATIENCE: Duration = Duration::from_secs(2);
/// Just over the hour for which the API server keeps an Event by default.
const EVENT_LIFE: Duration = Duration::from_secs(3660);
/// In that time, however often its cause changes.
const EVENTS_PER_POD: usize = 5;

#[derive(Default)]
pub struct Unscheduled {
    pub recheck: Requeue,
    waiting: RefCell<BTreeMap<Key, Waiting>>,
    cluster_changed_at: Cell<Option<Instant>>,
}

pub struct Waiting {
    pub pod: Arc<Pod>,
    pub judged_at: Option<Instant>,
    changed_at: Instant,
    /// The names of its Events, with their times.
    posted: Vec<(String, Instant)>,
    is_listed: bool,
}

impl Waiting {
    pub fn due_at(&self, cluster_changed_at: Option<Instant>) -> Instant {
        let own = self.changed_at + PATIENCE;
        match self.judged_at {
            Some(judged) if judged >= own && cluster_changed_at > Some(judged) => judged + PATIENCE,
            Some(judged) if judged >= own => self
                .posted
                .iter()
                .map(|(_, time)| *time + EVENT_LIFE)
                .find(|time| *time > judged)
                .unwrap_or(judged + EVENT_LIFE),
            _ => own,
        }
    }

    /// Whether an Event of this name should be posted, which is then taken as done.
    pub fn is_news(&mut self, name: &str, now: Instant) -> bool {
        self.posted.retain(|(_, time)| now < *time + EVENT_LIFE);
        let is_news = self.posted.len() < EVENTS_PER_POD && self.posted.iter().all(|(posted, _)| posted != name);
        self.posted.extend(is_news.then(|| (name.to_owned(), now)));
        is_news
    }
}

impl Unscheduled {
    pub fn waiting(&self) -> RefMut<'_, BTreeMap<Key, Waiting>> {
        self.waiting.borrow_mut()
    }

    pub fn cluster_changed_at(&self) -> Option<Instant> {
        self.cluster_changed_at.get()
    }

    /// A node, a rule or a group has changed, and so may have any pod's cause.
    pub fn cluster_changed(&self) {
        self.cluster_changed_at.set(Some(Instant::now()));
        self.recheck.within(PATIENCE);
    }

    /// Shows `seen` every pod.
    pub async fn follow(&self, client: &Client, seen: impl Fn(&Pod)) {
        let query =
            Query::all(Resource::PODS).fields("spec.nodeName=,status.phase=Pending").reported_as("unscheduled-pods");
        // It keeps each namespace's pods within a budget of memory.
        let (mut events, mut kept) = (client.watch::<Pod>(query), Pods::default());
        while let Some(event) = events.next().await {
            if let Event::Applied(_, pod) = &event {
                seen(pod);
            }
            let all = &mut *self.waiting();
            match event.filter_map(|pod| Some(pod).filter(Pod::is_unschedulable)) {
                Event::Listing => all.values_mut().for_each(|waiting| waiting.is_listed = false),
                Event::Listed => {
                    all.extract_if(.., |_, waiting| !waiting.is_listed).for_each(|(key, _)| _ = kept.remove(&key))
                }
                Event::Deleted(key) => {
                    all.remove(&key);
                    kept.remove(&key);
                }
                Event::Applied(key, pod) => {
                    kept.insert(pod);
                    let Some(pod) = kept.get(key.namespace().unwrap_or_default(), key.name()).cloned() else {
                        continue;
                    };
                    let waiting = match all.remove(&key).filter(|old| old.pod.uid == pod.uid) {
                        Some(old) if old.pod == pod => old,
                        Some(old) => Waiting { pod, changed_at: Instant::now(), ..old },
                        None => Waiting {
                            pod,
                            judged_at: None,
                            changed_at: Instant::now(),
                            posted: Vec::new(),
                            is_listed: true,
                        },
                    };
                    all.insert(key, Waiting { is_listed: true, ..waiting });
                    self.recheck.within(PATIENCE);
                }
            }
        }
    }
}
