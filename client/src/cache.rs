//! Folds a watch's events into one record for each object.

use std::collections::BTreeMap;

use crate::event::{Event, Key};

/// A relist updates the records in place and then sweeps out those that it did
/// not meet, so nothing is held twice and nothing is missing meanwhile.
#[derive(Debug)]
pub struct Cache<V> {
    // A B-tree grows by nodes; a hash table would hold two tables while it grows.
    entries: BTreeMap<Key, Entry<V>>,
    loaded: bool,
    listing: bool,
}

#[derive(Debug)]
struct Entry<V> {
    record: V,
    listed: bool,
}

impl<V> Default for Cache<V> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), loaded: false, listing: true }
    }
}

impl<V: PartialEq> Cache<V> {
    /// Calls `changed(key, old, new)` for each record that appears, differs or goes.
    pub fn apply(&mut self, event: Event<V>, mut changed: impl FnMut(&Key, Option<&V>, Option<&V>)) {
        match event {
            Event::Listing => {
                self.entries.values_mut().for_each(|entry| entry.listed = false);
                self.listing = true;
            }
            Event::Applied(key, record) => {
                let old = self.get(&key);
                if old != Some(&record) {
                    changed(&key, old, Some(&record));
                }
                let listed = true;
                self.entries.insert(key, Entry { record, listed });
            }
            Event::Deleted(key) => {
                if let Some(old) = self.entries.remove(&key) {
                    changed(&key, Some(&old.record), None);
                }
            }
            Event::Listed => {
                self.entries.retain(|key, entry| {
                    if !entry.listed {
                        changed(key, Some(&entry.record), None);
                    }
                    entry.listed
                });
                (self.loaded, self.listing) = (true, false);
            }
        }
    }

    /// Whether a list has ever been completed.
    pub fn is_loaded(&self) -> bool {
        self.loaded
    }

    /// Whether it is loaded, and no relist is under way.
    pub fn is_complete(&self) -> bool {
        !self.listing
    }

    pub fn get(&self, key: &Key) -> Option<&V> {
        self.entries.get(key).map(|entry| &entry.record)
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// In the order of the keys.
    pub fn iter(&self) -> impl Iterator<Item = (&Key, &V)> {
        self.entries.iter().map(|(key, entry)| (key, &entry.record))
    }
}

#[cfg(test)]
mod tests {
    use super::{Event::*, *};

    fn applied(name: &str, value: u8) -> Event<u8> {
        Applied(Key::new(None, name), value)
    }

    fn changes<const N: usize>(cache: &mut Cache<u8>, events: [Event<u8>; N]) -> Vec<String> {
        let mut seen = Vec::new();
        for event in events {
            cache.apply(event, |key, old, new| seen.push(format!("{key} {old:?} {new:?}")));
        }
        seen
    }

    #[test]
    fn a_relist_reports_only_what_changed_or_vanished() {
        let mut cache = Cache::default();
        let first = [Listing, applied("a", 1), applied("b", 1), applied("c", 1)];
        changes(&mut cache, first);
        assert!(!cache.is_loaded());
        changes(&mut cache, [Listed]);
        assert!(cache.is_loaded());

        let second = [Listing, applied("a", 1), applied("b", 2), Listed];
        assert_eq!(changes(&mut cache, second), ["b Some(1) Some(2)", "c Some(1) None"]);
    }

    #[test]
    fn what_only_an_abandoned_list_saw_is_dropped() {
        let events = [Listing, applied("a", 1), Listing, Listed];
        assert_eq!(changes(&mut Cache::default(), events), ["a None Some(1)", "a Some(1) None"]);
    }
}
