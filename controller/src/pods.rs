//! What pods take of each node. Pods are watched only while some group needs that.

use std::cell::{Ref, RefCell};
use std::time::Duration;

use futures::StreamExt;
use tokio::{sync::watch, time::timeout};
use valet_client::{Cache, Client, Event, Query, Resource};
use valet_planner::k8s::{ClusterUsage, PodUsage};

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
    pods: Cache<PodUsage>,
    usage: ClusterUsage,
    /// False during a relist too: that follows a gap in which pods may have arrived unseen.
    complete: bool,
}

impl Pods {
    pub fn set_needed(&self, needed: bool) {
        self.needed.send_if_modified(|was| std::mem::replace(was, needed) != needed);
    }

    /// `None` until every pod has been listed.
    pub fn usage(&self) -> Option<Ref<'_, ClusterUsage>> {
        Ref::filter_map(self.data.borrow(), |data| data.complete.then_some(&data.usage)).ok()
    }

    /// Calls `changed` whenever [`Self::usage`] has something new.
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
            let no_longer_needed = async {
                while needed.wait_for(|needed| !needed).await.is_ok()
                    && timeout(LINGER, needed.wait_for(|needed| *needed)).await.is_ok()
                {}
            };
            tokio::select! {
                () = watching => {}
                () = no_longer_needed => {}
            }
            tracing::info!("no group needs pods; no longer watching them");
            self.data.take();
        }
    }
}

impl Data {
    fn apply(&mut self, event: Event<PodUsage>) -> bool {
        let mut changed = matches!(event, Event::Listed);
        if matches!(event, Event::Listing | Event::Listed) {
            self.complete = changed;
        }
        let event = event.filter_map(|pod| pod.unless_nothing().map(|pod| self.usage.share(pod)));
        self.pods.apply(event, |_, old, new| {
            new.into_iter().for_each(|pod| self.usage.add(pod));
            old.into_iter().for_each(|pod| self.usage.remove(pod));
            changed = true;
        });
        changed && self.complete
    }
}
