//! A cache that is never behind the controller's own writes.

use std::cell::{Ref, RefCell};
use std::collections::BTreeSet;

use futures::StreamExt;
use jiff::Timestamp;
use kube::{Client, Resource};
use serde::de::DeserializeOwned;
use valet_planner::nodes::{Group, Node};
use valet_planner::rule_status::StoredRule;
use valet_runtime::watch::{Cache, Event, Key, Watch};

use crate::api::{Failure, Object};

pub trait View: Clone + DeserializeOwned {
    fn version(&self) -> &str;
    /// Whether nothing that the controller acts on differs.
    fn is_like(&self, other: &Self) -> bool;
    fn succeed(&mut self, _previous: Option<&Self>) {}
}

impl View for Node {
    fn version(&self) -> &str {
        &self.resource_version
    }
    fn is_like(&self, other: &Self) -> bool {
        self.plans_like(other)
    }
    fn succeed(&mut self, previous: Option<&Self>) {
        self.follow(previous, Timestamp::now());
    }
}

impl View for Group {
    fn version(&self) -> &str {
        &self.resource_version
    }
    fn is_like(&self, other: &Self) -> bool {
        self.plans_like(other)
    }
}

impl View for StoredRule {
    fn version(&self) -> &str {
        &self.resource_version
    }
    fn is_like(&self, other: &Self) -> bool {
        self.reports_like(other)
    }
}

/// Holds what the watch says of each object, or what a call answered, whichever is newer.
pub struct Mirror<T>(RefCell<Objects<T>>);

pub struct Objects<T> {
    cache: Cache<Slot<T>>,
    /// How many lists have begun. A list is newer than every answer that came before it began.
    lists: u64,
    /// Objects whose last write failed in a way that leaves their state in doubt.
    doubtful: BTreeSet<Key>,
}

#[derive(Clone)]
struct Slot<T> {
    view: T,
    /// Set while the view is a call's answer that the watch has not reached: `lists` at that time.
    ahead: Option<u64>,
    /// `lists` when the watch last named the object.
    watched: u64,
}

impl<T: View> PartialEq for Slot<T> {
    fn eq(&self, other: &Self) -> bool {
        self.view.is_like(&other.view)
    }
}

/// The versions of one kind are etcd's revisions.
fn is_older<T: View>(view: &T, than: &T) -> bool {
    matches!((view.version().parse::<u128>(), than.version().parse::<u128>()), (Ok(one), Ok(other)) if one < other)
}

impl<T> Default for Mirror<T> {
    fn default() -> Self {
        Self(RefCell::new(Objects { cache: Cache::default(), lists: 0, doubtful: BTreeSet::new() }))
    }
}

impl<T: View> Mirror<T> {
    /// Must not be held across an `await`.
    pub fn read(&self) -> Ref<'_, Objects<T>> {
        self.0.borrow()
    }

    /// Calls `changed` when the first list is complete, and after that for each change that matters.
    pub async fn follow(&self, mut watch: Watch<T>, changed: impl Fn()) {
        while let Some(event) = watch.next().await {
            if self.take_in(event) {
                changed();
            }
        }
    }

    fn take_in(&self, event: Event<T>) -> bool {
        let objects = &mut *self.0.borrow_mut();
        let was_loaded = objects.cache.is_loaded();
        objects.lists += u64::from(matches!(event, Event::Listing));
        let event = match event {
            Event::Applied(key, mut view) => {
                let slot = match objects.cache.get(&key) {
                    Some(held) if held.ahead == Some(objects.lists) && is_older(&view, &held.view) => held.clone(),
                    held => {
                        view.succeed(held.map(|slot| &slot.view));
                        Slot { view, ahead: None, watched: 0 }
                    }
                };
                Event::Applied(key, Slot { watched: objects.lists, ..slot })
            }
            other => other.filter_map(|_| None),
        };
        // The cache takes a recorded answer as a sign of life, but the object may have gone before the list was made.
        let mut events = Vec::new();
        if matches!(event, Event::Listed) {
            let unlisted = objects.cache.iter().filter(|(_, slot)| slot.watched != objects.lists);
            events.extend(unlisted.map(|(key, _)| Event::Deleted(key.clone())));
        }
        let mut changed = false;
        for event in events.into_iter().chain([event]) {
            objects.cache.apply(event, |_, _, _| changed = true);
        }
        objects.cache.is_loaded() && (changed || !was_loaded)
    }

    /// Takes in the answer to a call on the object, and hands back its error.
    pub fn record(&self, key: &Key, answer: kube::Result<T>) -> kube::Result<()> {
        let objects = &mut *self.0.borrow_mut();
        let mut view = answer.inspect_err(|error| {
            if Failure::of(error) != Failure::Refused {
                objects.doubtful.insert(key.clone());
            }
        })?;
        objects.doubtful.remove(key);
        if let Some(held) = objects.cache.get(key).filter(|held| !is_older(&view, &held.view)) {
            view.succeed(Some(&held.view));
            let slot = Slot { view, ahead: Some(objects.lists), watched: held.watched };
            objects.cache.apply(Event::Applied(key.clone(), slot), |_, _, _| {});
        }
        Ok(())
    }

    /// Reads the doubtful objects again. Planning around one could give its place to a second node.
    pub async fn clear_doubts<K: Resource<DynamicType = ()>>(&self, client: &Client) -> kube::Result<()> {
        let doubtful = self.read().doubtful.clone();
        for key in doubtful {
            match Object::new::<K>(client, &key).get().await {
                Err(error) if Failure::of(&error) == Failure::Stale => {
                    self.0.borrow_mut().doubtful.remove(&key);
                    self.take_in(Event::Deleted(key));
                }
                answer => self.record(&key, answer)?,
            }
        }
        Ok(())
    }
}

impl<T: View> Objects<T> {
    pub fn is_loaded(&self) -> bool {
        self.cache.is_loaded()
    }

    pub fn get(&self, key: &Key) -> Option<&T> {
        self.cache.get(key).map(|slot| &slot.view)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &T)> {
        self.cache.iter().map(|(key, slot)| (key, &slot.view))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn key() -> Key {
        Key::new(None, "a")
    }

    fn node(version: u32, pool: &str) -> Node {
        let metadata = json!({"name": "a", "resourceVersion": version.to_string(), "labels": {"pool": pool}});
        serde_json::from_value(json!({"metadata": metadata})).unwrap()
    }

    fn loaded() -> Mirror<Node> {
        let mirror = Mirror::default();
        let woken = [Event::Listing, Event::Applied(key(), node(8, "old")), Event::Listed].map(|it| mirror.take_in(it));
        assert_eq!(woken, [false, false, true]);
        mirror
    }

    fn pool(mirror: &Mirror<Node>) -> Option<String> {
        mirror.read().get(&key()).map(|node| node.labels["pool"].clone())
    }

    #[test]
    fn a_lagging_watch_does_not_undo_a_write() {
        let mirror = loaded();
        mirror.record(&key(), Ok(node(9, "first"))).unwrap();
        mirror.record(&key(), Ok(node(10, "second"))).unwrap();
        assert!(!mirror.take_in(Event::Applied(key(), node(9, "first"))));
        assert_eq!(pool(&mirror).unwrap(), "second");
        assert!(!mirror.take_in(Event::Applied(key(), node(10, "second"))));
        assert!(mirror.take_in(Event::Applied(key(), node(11, "third"))));
    }

    #[test]
    fn a_list_that_began_before_a_write_does_not_undo_it() {
        let mirror = loaded();
        mirror.take_in(Event::Listing);
        mirror.record(&key(), Ok(node(9, "new"))).unwrap();
        mirror.take_in(Event::Applied(key(), node(8, "old")));
        mirror.take_in(Event::Listed);
        assert_eq!(pool(&mirror).unwrap(), "new");
    }

    #[test]
    fn a_node_written_during_a_list_that_lacks_it_is_dropped() {
        let mirror = loaded();
        mirror.take_in(Event::Listing);
        mirror.record(&key(), Ok(node(9, "new"))).unwrap();
        assert!(mirror.take_in(Event::Listed));
        assert_eq!(pool(&mirror), None);
    }

    #[test]
    fn a_later_list_is_believed_even_if_etcd_went_back() {
        let mirror = loaded();
        mirror.record(&key(), Ok(node(9, "new"))).unwrap();
        mirror.take_in(Event::Listing);
        assert!(mirror.take_in(Event::Applied(key(), node(3, "restored"))));
        assert_eq!(pool(&mirror).unwrap(), "restored");
    }

    #[test]
    fn a_late_answer_neither_undoes_a_newer_event_nor_revives_a_deleted_node() {
        let mirror = loaded();
        mirror.take_in(Event::Applied(key(), node(10, "newer")));
        mirror.record(&key(), Ok(node(9, "ours"))).unwrap();
        assert_eq!(pool(&mirror).unwrap(), "newer");
        mirror.take_in(Event::Deleted(key()));
        mirror.record(&key(), Ok(node(11, "ours"))).unwrap();
        assert_eq!(pool(&mirror), None);
    }

    #[test]
    fn a_heartbeat_wakes_nobody_but_updates_the_version() {
        let mirror = loaded();
        assert!(!mirror.take_in(Event::Applied(key(), node(9, "old"))));
        assert_eq!(mirror.read().get(&key()).unwrap().resource_version, "9");
    }
}
