//! The records of one kind.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::k8s::Key;

/// What storing or removing an object has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Nothing,
    /// Only what bears on moving a pod, such as whether it is Ready.
    Detail,
    /// Something that bears on where pods can go.
    Placement,
}

/// Takes the objects of a kind as the API server sends them.
pub(super) trait Store {
    /// `None` removes the object.
    fn set(&mut self, key: &Key, json: Option<&str>) -> serde_json::Result<Change>;
    fn keys(&self) -> Vec<Key>;
}

#[derive(Debug)]
pub struct Table<T>(BTreeMap<Key, Arc<T>>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Table<T> {
    pub(crate) fn get(&self, key: &Key) -> Option<&Arc<T>> {
        self.0.get(key)
    }

    /// For a kind that is in no namespace.
    pub(crate) fn named(&self, name: &str) -> Option<&Arc<T>> {
        self.0.get(name)
    }

    pub(crate) fn values(&self) -> impl ExactSizeIterator<Item = &Arc<T>> {
        self.0.values()
    }
}

impl<T: DeserializeOwned + PartialEq> Store for Table<T> {
    fn set(&mut self, key: &Key, json: Option<&str>) -> serde_json::Result<Change> {
        let new: Option<T> = json.map(serde_json::from_str).transpose()?;
        if self.get(key).map(Arc::as_ref) == new.as_ref() {
            return Ok(Change::Nothing);
        }
        match new {
            Some(new) => self.0.insert(key.clone(), Arc::new(new)),
            None => self.0.remove(key),
        };
        Ok(Change::Placement)
    }

    fn keys(&self) -> Vec<Key> {
        self.0.keys().cloned().collect()
    }
}
