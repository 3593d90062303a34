//! The pods that have no node yet. Nearly every new pod passes through here, but only the unschedulable are kept.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeMap;
use std::time::Duration;

use futures::StreamExt;
use tokio::time::Instant;
use valet_client::{Client, Event, Key, Query, Resource};
use valet_planner::k8s::{BoundedPod, ClusterUsage, KeptPod};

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
    pub kept: KeptPod,
    pub uid: Box<str>,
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
    pub async fn follow(&self, client: &Client, seen: impl Fn(&BoundedPod)) {
        let query =
            Query::all(Resource::PODS).fields("spec.nodeName=,status.phase=Pending").reported_as("unscheduled-pods");
        // It holds the classes within a budget, and counts nothing else.
        let (mut events, mut classes) = (client.watch::<BoundedPod>(query), ClusterUsage::default());
        while let Some(event) = events.next().await {
            if let Event::Applied(_, pod) = &event {
                seen(pod);
            }
            let all = &mut *self.waiting();
            match event.filter_map(|pod| Some(pod).filter(|pod| pod.pod().is_unschedulable())) {
                Event::Listing => all.values_mut().for_each(|waiting| waiting.is_listed = false),
                Event::Listed => {
                    all.extract_if(.., |_, it| !it.is_listed)
                        .for_each(|(_, gone)| classes.replace_whole(Some(&gone.kept), None));
                }
                Event::Deleted(key) => classes.replace_whole(all.remove(&key).as_ref().map(|gone| &gone.kept), None),
                Event::Applied(key, pod) => {
                    let (uid, old) = (pod.uid().into(), all.remove(&key));
                    let (_, kept) = classes.share_whole(pod);
                    classes.replace_whole(old.as_ref().map(|old| &old.kept), Some(&kept));
                    let waiting = match old.filter(|old| old.uid == uid) {
                        Some(old) if old.kept == kept => old,
                        Some(old) => Waiting { kept, changed_at: Instant::now(), ..old },
                        None => {
                            let (changed_at, posted) = (Instant::now(), Vec::new());
                            Waiting { kept, uid, judged_at: None, changed_at, posted, is_listed: true }
                        }
                    };
                    all.insert(key, Waiting { is_listed: true, ..waiting });
                    self.recheck.within(PATIENCE);
                }
            }
        }
    }
}
