//! Whether etcd still has the history that a watch was following.
//!
//! After etcd is restored from a backup, a watch from a `resourceVersion` of the lost history draws no error: it is silent
//! until the revisions reach that number again, and then goes on as if nothing had happened. No comparison of versions can
//! tell. But an object can be read as it was at one revision. If the controller's Lease, which changes every two seconds,
//! is at its last known revision what it was then, the history up to there is the same.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use serde_json::Value;

use crate::deadline::once;
use crate::{Client, Key, Query, Resource};

/// A change that a watch has brought.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub resource: Resource,
    pub key: Key,
    pub revision: u64,
    pub outcome: Outcome,
}

#[derive(Clone, Debug)]
pub(crate) enum Outcome {
    Stored,
    /// Or it no longer matches the watch's selector.
    Deleted,
    /// With the `renewTime`. In a quiet cluster, another history too may have written the Lease at that revision.
    Renewed(Value),
}

/// What all watches of a client share.
#[derive(Default)]
pub(crate) struct History {
    lease: Mutex<Option<Change>>,
    /// How often it has been found to differ.
    breaks: AtomicU64,
}

impl History {
    pub fn note_lease(&self, key: &Key, lease: &Value) {
        let revision = lease["metadata"]["resourceVersion"].as_str().and_then(|version| version.parse().ok());
        let outcome = Outcome::Renewed(lease["spec"]["renewTime"].clone());
        let change =
            revision.map(|revision| Change { resource: Resource::LEASES, key: key.clone(), revision, outcome });
        *self.lease.lock().unwrap_or_else(PoisonError::into_inner) = change;
    }

    pub fn lease(&self) -> Option<Change> {
        self.lease.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn breaks(&self) -> u64 {
        self.breaks.load(Relaxed)
    }

    pub fn note_break(&self) {
        self.breaks.fetch_add(1, Relaxed);
    }
}

impl Client {
    /// Whether the object was, at the change's revision, as that change left it.
    pub(crate) async fn has_in_its_history(&self, change: &Change) -> kube::Result<bool> {
        let query = Query::named(change.resource, change.key.namespace(), change.key.name());
        let request = once(query.request_at(change.revision)).map_err(kube::Error::BuildRequest)?;
        let list: Value = self.kube.request(request).await?;
        let object = &list["items"][0];
        let was_written = object["metadata"]["resourceVersion"].as_str() == Some(&change.revision.to_string());
        Ok(match &change.outcome {
            Outcome::Stored => was_written,
            Outcome::Deleted => was_written || object.is_null(),
            Outcome::Renewed(time) => was_written && object["spec"]["renewTime"] == *time,
        })
    }
}
