//! The kinds that no server writes back. Listing every pod is expensive, so most are watched only while they are needed.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use futures::StreamExt;
use tokio::time::timeout;
use valet_planner::cluster::{Change, Gap, Kind};

use super::{Changed, FollowedCluster};
use crate::event::{Event, Key};
use crate::{client::Client, query::Query};

/// How long a watch stays open after its last reader has gone. Pods are often needed again soon, as when a pool shrinks in steps.
const LINGER: Duration = Duration::from_secs(30);

/// What needs objects beyond nodes, namespaces and the catalog.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reader {
    Pools,
    Policies,
    Splits,
    Pages,
    /// A controller that stands by, and would need them as soon as it led.
    Standby,
    /// The rules that select pods by their device claims.
    DeviceRules,
    /// The pods that run outside their ReplicaSet.
    ReplacedPods,
}

fn is_needed(kind: Kind, readers: &BTreeSet<Reader>) -> bool {
    let reads = |reader: &Reader| match reader {
        Reader::DeviceRules => matches!(kind, Kind::ResourceClaim | Kind::ResourceClaimTemplate),
        Reader::ReplacedPods => matches!(kind, Kind::Deployment | Kind::ReplicaSet),
        _ => true,
    };
    kind == Kind::Namespace || readers.iter().any(reads)
}

impl FollowedCluster {
    pub fn set_needed_by(&self, reader: Reader, is_needed: bool) {
        self.readers
            .send_if_modified(|readers| if is_needed { readers.insert(reader) } else { readers.remove(&reader) });
    }

    /// In place of all other readers.
    pub fn set_needed_only_by(&self, reader: Reader, is_needed: bool) {
        let only = BTreeSet::from_iter(is_needed.then_some(reader));
        self.readers.send_if_modified(|readers| std::mem::replace(readers, only.clone()) != only);
    }

    pub fn is_needed_by(&self, reader: Reader) -> bool {
        self.readers.borrow().contains(&reader)
    }

    pub(super) async fn follow_while_needed(&self, client: &Client, kind: Kind, changed: &impl Fn(Changed)) {
        let mut readers = self.readers.subscribe();
        while readers.wait_for(|readers| is_needed(kind, readers)).await.is_ok() {
            let no_longer_needed = async {
                while readers.wait_for(|readers| !is_needed(kind, readers)).await.is_ok()
                    && timeout(LINGER, readers.wait_for(|readers| is_needed(kind, readers))).await.is_ok()
                {
                }
            };
            tokio::select! {
                () = self.follow_kind(client, kind, changed) => {}
                () = no_longer_needed => {}
            }
            tracing::info!(resource = kind.plural(), "no longer needed, so no longer watched");
            let state = &mut *self.state.borrow_mut();
            state.retain(kind, |_| false);
            state.gaps.insert(kind, Gap::NotListed);
        }
    }

    async fn follow_kind(&self, client: &Client, kind: Kind, changed: &impl Fn(Changed)) {
        let refused = || {
            let earlier = self.state.borrow_mut().gaps.insert(kind, Gap::Unavailable);
            if earlier != Some(Gap::Unavailable) {
                changed(Changed::Listed(kind));
            }
        };
        let query = client.once_readable(Query::of_kind(kind, None), "judgements of pods", refused).await;
        let mut events = client.watch_with(query, |json| Ok(json.to_owned()));
        // While a list is under way, the objects that it has brought.
        let mut listed = None::<HashSet<Key>>;
        while let Some(event) = events.next().await {
            let (key, object) = match event {
                Event::Applied(key, object) => (key, Some(object)),
                Event::Deleted(key) => (key, None),
                Event::Listing => {
                    listed = Some(HashSet::new());
                    self.state.borrow_mut().gaps.entry(kind).or_insert(Gap::Relisting);
                    continue;
                }
                Event::Listed => {
                    let listed = listed.take().unwrap_or_default();
                    self.state.borrow_mut().retain(kind, |key| listed.contains(key));
                    self.state.borrow_mut().gaps.remove(&kind);
                    changed(Changed::Listed(kind));
                    continue;
                }
            };
            let change = self.store(client, kind, &key, object.as_deref());
            match &mut listed {
                Some(listed) => drop(listed.insert(key)),
                None if change != Change::Nothing => changed(Changed::Object(kind, &key, change)),
                None => {}
            }
        }
    }

    /// An object that cannot be decoded counts as absent.
    fn store(&self, client: &Client, kind: Kind, key: &Key, object: Option<&str>) -> Change {
        let state = &mut *self.state.borrow_mut();
        state.set(kind, key, object).unwrap_or_else(|error| {
            client.watch_metrics.skipped(kind.plural(), key, &error);
            state.remove(kind, key)
        })
    }
}
