//! A cache that is never behind the program's own writes.

use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeSet;

use futures::StreamExt;
use serde::de::DeserializeOwned;

use crate::event::{Event, Key};
use crate::{cache::Cache, client::Client, error::CallError, resource::Resource, watch::Watch};

/// What an [`AssumeCache`] keeps of one object.
pub trait Record: Clone + DeserializeOwned {
    fn resource_version(&self) -> &str;
    /// Whether nothing that the program acts on differs.
    fn is_equivalent(&self, other: &Self) -> bool;
    /// Takes over, from the record that this one replaces, whatever the object itself does not store.
    fn carry_over(&mut self, _previous: Option<&Self>) {}
}

/// Holds what the watch says of each object, or what a call answered, whichever is newer.
pub struct AssumeCache<T>(RefCell<CachedObjects<T>>);

pub struct CachedObjects<T> {
    cache: Cache<Slot<T>>,
    /// How many lists have begun. A list is newer than every answer that came before it began.
    lists: u64,
    /// Objects whose last write failed in a way that leaves their state uncertain.
    uncertain: BTreeSet<Key>,
    /// Some record may have been replaced since [`AssumeCache::take_touched`].
    is_touched: Cell<bool>,
}

#[derive(Clone)]
struct Slot<T> {
    record: T,
    /// Set while the record is a call's answer that the watch has not reached: `lists` at that time.
    ahead: Option<u64>,
    /// `lists` when the watch last named the object.
    watched: u64,
}

impl<T: Record> PartialEq for Slot<T> {
    fn eq(&self, other: &Self) -> bool {
        self.record.is_equivalent(&other.record)
    }
}

/// The versions of one resource are etcd's revisions, so they can be compared as numbers.
fn is_older<T: Record>(record: &T, than: &T) -> bool {
    matches!((record.resource_version().parse::<u128>(), than.resource_version().parse::<u128>()), (Ok(one), Ok(other)) if one < other)
}

impl<T> Default for AssumeCache<T> {
    fn default() -> Self {
        Self(RefCell::new(CachedObjects {
            cache: Cache::default(),
            lists: 0,
            uncertain: BTreeSet::new(),
            is_touched: Cell::new(false),
        }))
    }
}

impl<T: Record> AssumeCache<T> {
    /// Must not be held across an `await`.
    pub fn read(&self) -> Ref<'_, CachedObjects<T>> {
        self.0.borrow()
    }

    /// Whether a copy that was made after the last call may be out of date.
    pub(crate) fn take_touched(&self) -> bool {
        self.read().is_touched.take()
    }

    /// A copy of every record, by name.
    pub fn to_vec(&self) -> Vec<T> {
        self.read().iter().map(|(_, record)| record.clone()).collect()
    }

    /// Calls `changed` when the first list is complete, and after that for each change that matters.
    pub async fn follow(&self, mut watch: Watch<T>, changed: impl Fn()) {
        while let Some(event) = watch.next().await {
            if self.apply(event) {
                changed();
            }
        }
    }

    fn apply(&self, event: Event<T>) -> bool {
        let objects = &mut *self.0.borrow_mut();
        objects.is_touched.set(true);
        let was_loaded = objects.cache.is_loaded();
        objects.lists += u64::from(matches!(event, Event::Listing));
        let event = match event {
            Event::Applied(key, mut record) => {
                let slot = match objects.cache.get(&key) {
                    Some(held) if held.ahead == Some(objects.lists) && is_older(&record, &held.record) => held.clone(),
                    held => {
                        record.carry_over(held.map(|slot| &slot.record));
                        Slot { record, ahead: None, watched: 0 }
                    }
                };
                Event::Applied(key, Slot { watched: objects.lists, ..slot })
            }
            other => other.filter_map(|_| None),
        };
        // `Cache` counts an assumed object as listed, but the object may have been deleted before the list was made.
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

    /// Stores the answer to a call on the object ahead of the watch, or returns its error.
    pub fn assume(&self, key: &Key, answer: Result<T, CallError>) -> Result<(), CallError> {
        let objects = &mut *self.0.borrow_mut();
        objects.is_touched.set(true);
        let mut record = answer.inspect_err(|error| {
            if error.kind().is_stale() || error.kind().is_ambiguous() {
                objects.uncertain.insert(key.clone());
            }
        })?;
        objects.uncertain.remove(key);
        if let Some(held) = objects.cache.get(key).filter(|held| !is_older(&record, &held.record)) {
            record.carry_over(Some(&held.record));
            let slot = Slot { record, ahead: Some(objects.lists), watched: held.watched };
            objects.cache.apply(Event::Applied(key.clone(), slot), |_, _, _| {});
        }
        Ok(())
    }

    /// Reads again each object whose last write left its state uncertain. A plan made from such a node's old record
    /// could give its place in a pool to a second node.
    pub async fn reread_uncertain(&self, client: &Client, resource: Resource) -> Result<(), CallError> {
        let uncertain = self.read().uncertain.clone();
        for key in uncertain {
            match client.get(resource, key.namespace(), key.name()).await {
                Ok(Some(record)) => self.assume(&key, Ok(record))?,
                Err(error) if !error.kind().is_stale() => return Err(error),
                Ok(None) | Err(_) => {
                    self.0.borrow_mut().uncertain.remove(&key);
                    self.apply(Event::Deleted(key));
                }
            }
        }
        Ok(())
    }
}

impl<T: Record> CachedObjects<T> {
    pub fn is_loaded(&self) -> bool {
        self.cache.is_loaded()
    }

    pub fn is_complete(&self) -> bool {
        self.cache.is_complete()
    }

    pub fn get(&self, key: &Key) -> Option<&T> {
        self.cache.get(key).map(|slot| &slot.record)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &T)> {
        self.cache.iter().map(|(key, slot)| (key, &slot.record))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;
    use valet_planner::cluster::Node;

    use super::*;

    fn key() -> Key {
        Key::new(None, "a")
    }

    fn node(version: u32, pool: &str) -> Arc<Node> {
        let metadata = json!({"name": "a", "resourceVersion": version.to_string(), "labels": {"pool": pool}});
        serde_json::from_value(json!({"metadata": metadata})).unwrap()
    }

    fn loaded() -> AssumeCache<Arc<Node>> {
        let cache = AssumeCache::default();
        let woken = [Event::Listing, Event::Applied(key(), node(8, "old")), Event::Listed].map(|it| cache.apply(it));
        assert_eq!(woken, [false, false, true]);
        cache
    }

    fn pool(cache: &AssumeCache<Arc<Node>>) -> Option<String> {
        cache.read().get(&key()).map(|node| node.labels["pool"].clone())
    }

    #[test]
    fn a_lagging_watch_does_not_undo_a_write() {
        let cache = loaded();
        cache.assume(&key(), Ok(node(9, "first"))).unwrap();
        cache.assume(&key(), Ok(node(10, "second"))).unwrap();
        assert!(!cache.apply(Event::Applied(key(), node(9, "first"))));
        assert_eq!(pool(&cache).unwrap(), "second");
        assert!(!cache.apply(Event::Applied(key(), node(10, "second"))));
        assert!(cache.apply(Event::Applied(key(), node(11, "third"))));
    }

    #[test]
    fn a_list_that_began_before_a_write_does_not_undo_it() {
        let cache = loaded();
        cache.apply(Event::Listing);
        cache.assume(&key(), Ok(node(9, "new"))).unwrap();
        cache.apply(Event::Applied(key(), node(8, "old")));
        cache.apply(Event::Listed);
        assert_eq!(pool(&cache).unwrap(), "new");
    }

    #[test]
    fn a_node_written_during_a_list_that_lacks_it_is_dropped() {
        let cache = loaded();
        cache.apply(Event::Listing);
        cache.assume(&key(), Ok(node(9, "new"))).unwrap();
        assert!(cache.apply(Event::Listed));
        assert_eq!(pool(&cache), None);
    }

    #[test]
    fn a_later_list_is_believed_even_if_etcd_went_back() {
        let cache = loaded();
        cache.assume(&key(), Ok(node(9, "new"))).unwrap();
        cache.apply(Event::Listing);
        assert!(cache.apply(Event::Applied(key(), node(3, "restored"))));
        assert_eq!(pool(&cache).unwrap(), "restored");
    }

    #[test]
    fn a_late_answer_neither_undoes_a_newer_event_nor_revives_a_deleted_node() {
        let cache = loaded();
        cache.apply(Event::Applied(key(), node(10, "newer")));
        cache.assume(&key(), Ok(node(9, "ours"))).unwrap();
        assert_eq!(pool(&cache).unwrap(), "newer");
        cache.apply(Event::Deleted(key()));
        cache.assume(&key(), Ok(node(11, "ours"))).unwrap();
        assert_eq!(pool(&cache), None);
    }

    #[test]
    fn a_heartbeat_wakes_nobody_but_updates_the_version() {
        let cache = loaded();
        assert!(!cache.apply(Event::Applied(key(), node(9, "old"))));
        assert_eq!(cache.read().get(&key()).unwrap().resource_version, "9");
    }
}
