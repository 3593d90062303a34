//! What runs on each node, and where its volumes are. Both are watched only while some group needs that.

use std::cell::{Ref, RefCell};
use std::time::Duration;

use futures::StreamExt;
use tokio::{sync::watch, time::timeout};
use valet_client::{Cache, Client, Event, Query, Resource};
use valet_planner::k8s::{ClusterUsage, PersistentVolume, PodUsage, Volumes};

/// How long the watch stays open after the last group stops needing pods. Listing every pod is expensive, and pods
/// are often needed again soon, as when a pool shrinks in steps.
const LINGER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Pods {
    needed: watch::Sender<bool>,
    data: RefCell<Data>,
}

#[derive(Default)]
struct Data {
    pods: Cache<Record>,
    usage: ClusterUsage,
    stored_volumes: Cache<PersistentVolume>,
    volumes: Volumes,
    /// False during a relist too: that follows a gap in which pods may have arrived unseen.
    complete: bool,
}

/// Every change reaches the usage, though not every one calls for a plan.
struct Record(PodUsage);

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.0.is_identical(&other.0)
    }
}

impl Pods {
    pub fn set_needed(&self, needed: bool) {
        self.needed.send_if_modified(|was| std::mem::replace(was, needed) != needed);
    }

    /// `None` until every pod has been listed.
    pub fn usage(&self) -> Option<Ref<'_, ClusterUsage>> {
        Ref::filter_map(self.data.borrow(), |data| data.complete.then_some(&data.usage)).ok()
    }

    /// `None` until every volume has been listed.
    pub fn volumes(&self) -> Option<Ref<'_, Volumes>> {
        Ref::filter_map(self.data.borrow(), |data| data.stored_volumes.is_loaded().then_some(&data.volumes)).ok()
    }

    /// Calls `changed` whenever [`Self::usage`] or [`Self::volumes`] has something new.
    pub async fn follow(&self, client: &Client, changed: impl Fn()) {
        let mut needed = self.needed.subscribe();
        while needed.wait_for(|needed| *needed).await.is_ok() {
            tracing::info!("watching pods");
            let unfinished = Query::all(Resource::PODS).fields("status.phase!=Succeeded,status.phase!=Failed");
            let watching = client.watch(unfinished).for_each(async |event| {
                if self.data.borrow_mut().apply(event) && *self.needed.borrow() {
                    changed();
                }
            });
            let watching_volumes = client.watch(Query::all(Resource::VOLUMES)).for_each(async |event| {
                if self.data.borrow_mut().apply_volume(event) && *self.needed.borrow() {
                    changed();
                }
            });
            let no_longer_needed = async {
                while needed.wait_for(|needed| !needed).await.is_ok()
                    && timeout(LINGER, needed.wait_for(|needed| *needed)).await.is_ok()
                {}
            };
            tokio::select! {
                () = watching => {}
                () = watching_volumes => {}
                () = no_longer_needed => {}
            }
            tracing::info!("no group needs pods; no longer watching them");
            self.data.take();
        }
    }
}

impl Data {
    fn apply_volume(&mut self, event: Event<PersistentVolume>) -> bool {
        let mut changed = matches!(event, Event::Listed);
        self.stored_volumes.apply(event, |_, old, new| {
            old.into_iter().for_each(|volume| self.volumes.remove(volume));
            new.into_iter().for_each(|volume| self.volumes.add(volume));
            changed = true;
        });
        changed && self.complete
    }

    fn apply(&mut self, event: Event<PodUsage>) -> bool {
        let mut changed = matches!(event, Event::Listed);
        if matches!(event, Event::Listing | Event::Listed) {
            self.complete = changed;
        }
        let event = event.filter_map(|pod| pod.unless_nothing().map(|pod| Record(self.usage.share(pod))));
        self.pods.apply(event, |_, old, new| {
            let [old, new] = [old, new].map(|record| record.map(|record| &record.0));
            new.into_iter().for_each(|pod| self.usage.add(pod));
            old.into_iter().for_each(|pod| self.usage.remove(pod));
            changed |= old != new;
        });
        changed && self.complete
    }
}
