//! What runs on each node, and where its volumes are. Both are watched only while some group or policy needs that.

use std::cell::{Ref, RefCell};
use std::time::Duration;

use futures::StreamExt;
use tokio::{sync::watch, time::timeout};
use valet_client::{Cache, Client, Event, Query, Resource};
use valet_planner::k8s::{BoundedPod, ClusterUsage, KeptPod, PersistentVolume, Pod, PodUsage, Volumes};

/// How long the watch stays open after the last group stops needing pods. Listing every pod is expensive, and pods
/// are often needed again soon, as when a pool shrinks in steps.
const LINGER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Pods {
    needs: watch::Sender<Needs>,
    data: RefCell<Data>,
}

#[derive(Clone, Copy, Default)]
struct Needs {
    usage: bool,
    whole: bool,
}

impl Needs {
    fn any(&self) -> bool {
        self.usage || self.whole
    }
}

#[derive(Default)]
pub struct Data {
    pods: Cache<Record>,
    usage: ClusterUsage,
    stored_volumes: Cache<PersistentVolume>,
    volumes: Volumes,
    /// Whether the watch has kept whole pods since it began.
    keeps_whole: bool,
}

/// Every change reaches the usage, though not every one calls for a plan.
struct Record {
    usage: PodUsage,
    whole: Option<Box<KeptPod>>,
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.usage.is_identical(&other.usage) && self.whole == other.whole
    }
}

impl Pods {
    pub fn set_needed(&self, needed: bool) {
        self.needs.send_if_modified(|needs| std::mem::replace(&mut needs.usage, needed) != needed);
    }

    pub fn set_needed_whole(&self, needed: bool) {
        self.needs.send_if_modified(|needs| std::mem::replace(&mut needs.whole, needed) != needed);
        self.data.borrow_mut().keeps_whole &= needed;
    }

    /// `None` until every pod has been listed, and during a relist: that follows a gap in which pods may have arrived
    /// unseen.
    pub fn usage(&self) -> Option<Ref<'_, ClusterUsage>> {
        Ref::filter_map(self.data.borrow(), |data| data.pods.is_complete().then_some(&data.usage)).ok()
    }

    /// `None` until every volume has been listed.
    pub fn volumes(&self) -> Option<Ref<'_, Volumes>> {
        Ref::filter_map(self.data.borrow(), |data| data.stored_volumes.is_loaded().then_some(&data.volumes)).ok()
    }

    /// `None` unless every pod is there whole, and no list is under way.
    pub fn whole(&self) -> Option<Ref<'_, Data>> {
        Some(self.data.borrow()).filter(|it| it.keeps_whole && it.pods.is_complete() && it.stored_volumes.is_complete())
    }

    /// Calls `usage_changed` when [`Self::usage`] or [`Self::volumes`] has something new, and `changed` on any change.
    pub async fn follow(&self, client: &Client, usage_changed: impl Fn(), changed: impl Fn()) {
        let mut needs = self.needs.subscribe();
        let tell = |has_new_usage: bool| {
            let needs = *self.needs.borrow();
            if has_new_usage && needs.usage && self.data.borrow().pods.is_complete() {
                usage_changed();
            }
            if needs.whole {
                changed();
            }
        };
        while needs.wait_for(Needs::any).await.is_ok() {
            tracing::info!("watching pods");
            self.data.borrow_mut().keeps_whole = needs.borrow().whole;
            let unfinished = Query::all(Resource::PODS).fields("status.phase!=Succeeded,status.phase!=Failed");
            let watching = client.watch(unfinished).for_each(async |event| {
                let change = self.data.borrow_mut().apply(event);
                change.into_iter().for_each(tell);
            });
            let watching_volumes = client.watch(Query::all(Resource::VOLUMES)).for_each(async |event| {
                let is_changed = self.data.borrow_mut().apply_volume(event);
                is_changed.then(|| tell(true));
            });
            let no_longer_needed = async {
                while needs.wait_for(|needs| !needs.any()).await.is_ok()
                    && timeout(LINGER, needs.wait_for(Needs::any)).await.is_ok()
                {}
            };
            let mut other_needs = self.needs.subscribe();
            let newly_needed_whole = other_needs.wait_for(|needs| needs.whole && !self.data.borrow().keeps_whole);
            tokio::select! {
                () = watching => {}
                () = watching_volumes => {}
                () = no_longer_needed => {}
                _ = newly_needed_whole => continue,
            }
            tracing::info!("no group needs pods; no longer watching them");
            self.data.take();
        }
    }
}

impl Data {
    pub fn pods(&self) -> Vec<&Pod> {
        self.pods.iter().filter_map(|(_, record)| Some(&record.whole.as_ref()?.pod)).collect()
    }

    fn apply_volume(&mut self, event: Event<PersistentVolume>) -> bool {
        let mut changed = matches!(event, Event::Listed);
        self.stored_volumes.apply(event, |_, old, new| {
            old.into_iter().for_each(|volume| self.volumes.remove(volume));
            new.into_iter().for_each(|volume| self.volumes.add(volume));
            changed = true;
        });
        changed
    }

    /// `None` if nothing has changed, and otherwise whether the usage has.
    fn apply(&mut self, event: Event<BoundedPod>) -> Option<bool> {
        let mut change = matches!(event, Event::Listed).then_some(true);
        let event = event.filter_map(|pod| match self.keeps_whole {
            true => {
                let (usage, whole) = self.usage.share_whole(pod);
                Some(Record { usage, whole: Some(Box::new(whole)) })
            }
            false => Some(Record { usage: self.usage.share(pod.usage().unless_nothing()?), whole: None }),
        });
        self.pods.apply(event, |_, old, new| {
            let [old_whole, new_whole] = [old, new].map(|record| record.and_then(|it| it.whole.as_deref()));
            let [old, new] = [old, new].map(|record| record.map(|it| &it.usage).filter(|usage| !usage.is_nothing()));
            new.into_iter().for_each(|pod| self.usage.add(pod));
            self.usage.replace_whole(old_whole, new_whole);
            old.into_iter().for_each(|pod| self.usage.remove(pod));
            change = change.max(Some(old != new));
        });
        change
    }
}
