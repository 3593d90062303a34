//! Pod data, kept only while some group needs it.

use std::cell::{Ref, RefCell};
use std::time::Duration;

use futures::StreamExt;
use tokio::{sync::watch, time::timeout};
use valet_client::{Cache, Client, Event, Query, Resource};
use valet_planner::nodes::{Footprint, Workload};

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
    footprints: Cache<Footprint>,
    workload: Workload,
    /// False during a relist too: that follows a gap in which pods may have arrived unseen.
    complete: bool,
}

impl Pods {
    pub fn set_needed(&self, needed: bool) {
        self.needed.send_if_modified(|was| std::mem::replace(was, needed) != needed);
    }

    /// `None` until every pod has been listed.
    pub fn workload(&self) -> Option<Ref<'_, Workload>> {
        Ref::filter_map(self.data.borrow(), |data| data.complete.then_some(&data.workload)).ok()
    }

    /// Calls `changed` whenever [`Self::workload`] has something new.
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
    fn apply(&mut self, event: Event<Footprint>) -> bool {
        let mut changed = matches!(event, Event::Listed);
        if matches!(event, Event::Listing | Event::Listed) {
            self.complete = changed;
        }
        let event = event.filter_map(|pod| (!pod.is_weightless()).then(|| self.workload.share(pod)));
        self.footprints.apply(event, |_, old, new| {
            new.into_iter().for_each(|pod| self.workload.add(pod));
            old.into_iter().for_each(|pod| self.workload.remove(pod));
            changed = true;
        });
        changed && self.complete
    }
}
