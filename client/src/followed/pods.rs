//! What runs on each node, and where its volumes are. Both are watched only while some group, policy or split needs that.

use std::cell::{Ref, RefCell};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use tokio::{sync::watch, time::timeout};
use valet_planner::k8s::{BoundedPod, ClusterUsage, KeptPod, PersistentVolume, Pod, Volumes};

use super::pod_cache::{PodCache, Record};
use crate::{cache::Cache, client::Client, event::Event, event::Key, query::Query, resource::Resource};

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
    policies: bool,
    splits: bool,
}

impl Needs {
    fn whole(&self) -> bool {
        self.policies || self.splits
    }

    fn any(&self) -> bool {
        self.usage || self.whole()
    }
}

pub enum PodChange<'a> {
    One {
        namespace: &'a str,
        is_gated: bool,
    },
    /// Any pod may have changed.
    Listed,
    Volume,
}

#[derive(Default)]
pub struct Data {
    pods: PodCache,
    usage: ClusterUsage,
    stored_volumes: Cache<Arc<PersistentVolume>>,
    volumes: Volumes,
    /// Whether the watch has kept whole pods since it began.
    keeps_whole: bool,
}

impl Pods {
    pub fn set_needed(&self, needed: bool) {
        self.needs.send_if_modified(|needs| std::mem::replace(&mut needs.usage, needed) != needed);
    }

    pub fn set_needed_by_policies(&self, needed: bool) {
        self.set_needed_whole(|needs| &mut needs.policies, needed);
    }

    pub fn set_needed_by_splits(&self, needed: bool) {
        self.set_needed_whole(|needs| &mut needs.splits, needed);
    }

    fn set_needed_whole(&self, by: fn(&mut Needs) -> &mut bool, needed: bool) {
        self.needs.send_if_modified(|needs| std::mem::replace(by(needs), needed) != needed);
        self.data.borrow_mut().keeps_whole &= self.needs.borrow().whole();
    }

    /// `None` until every pod has been listed, and during a relist: that follows a gap in which pods may have arrived
    /// unseen.
    pub fn usage(&self) -> Option<Ref<'_, ClusterUsage>> {
        Ref::filter_map(self.data.borrow(), |data| data.pods.is_complete().then_some(&data.usage)).ok()
    }

    /// The same as far as it is known, also during a relist.
    pub fn last_known_usage(&self) -> Option<Ref<'_, ClusterUsage>> {
        Ref::filter_map(self.data.borrow(), |data| data.pods.is_loaded().then_some(&data.usage)).ok()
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
    pub async fn follow(&self, client: &Client, usage_changed: impl Fn(), changed: impl Fn(PodChange)) {
        let mut needs = self.needs.subscribe();
        let tell = |has_new_usage: bool, change: PodChange| {
            let needs = *self.needs.borrow();
            if has_new_usage && needs.usage && self.data.borrow().pods.is_complete() {
                usage_changed();
            }
            if needs.whole() {
                changed(change);
            }
        };
        while needs.wait_for(Needs::any).await.is_ok() {
            tracing::info!("watching pods");
            self.data.borrow_mut().keeps_whole = needs.borrow().whole();
            let unfinished = Query::all(Resource::PODS).fields("status.phase!=Succeeded,status.phase!=Failed");
            let watching = client.watch(unfinished).for_each(async |event: Event<BoundedPod>| {
                let (key, is_gated) = match &event {
                    Event::Applied(key, pod) => (Some(key.clone()), pod.pod().is_gated()),
                    Event::Deleted(key) => (Some(key.clone()), false),
                    Event::Listing | Event::Listed => (None, false),
                };
                let Some(has_new_usage) = self.data.borrow_mut().apply(event) else { return };
                let namespace = key.as_ref().and_then(Key::namespace);
                tell(
                    has_new_usage,
                    namespace.map_or(PodChange::Listed, |namespace| PodChange::One { namespace, is_gated }),
                );
            });
            let watching_volumes = client.watch(Query::all(Resource::VOLUMES)).for_each(async |event| {
                let is_changed = self.data.borrow_mut().apply_volume(event);
                is_changed.then(|| tell(true, PodChange::Volume));
            });
            let no_longer_needed = async {
                while needs.wait_for(|needs| !needs.any()).await.is_ok()
                    && timeout(LINGER, needs.wait_for(Needs::any)).await.is_ok()
                {}
            };
            let mut other_needs = self.needs.subscribe();
            let newly_needed_whole = other_needs.wait_for(|needs| needs.whole() && !self.data.borrow().keeps_whole);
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
        self.pods.whole(|kept| &kept.pod)
    }

    /// By namespace and name, as [`Self::pods`] are.
    pub fn shared(&self) -> Vec<Arc<KeptPod>> {
        self.pods.whole(Arc::clone)
    }

    pub fn pods_in(&self, namespace: &str) -> Vec<&Pod> {
        self.pods.whole_in(namespace).map(|kept| &kept.pod).collect()
    }

    fn apply_volume(&mut self, event: Event<PersistentVolume>) -> bool {
        let mut changed = matches!(event, Event::Listed);
        self.stored_volumes.apply(event.filter_map(|volume| Some(self.volumes.share(volume))), |_, old, new| {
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
            true => Some(self.usage.share_whole(pod)).map(|(usage, whole)| (usage, Some(whole))),
            false => Some((self.usage.share(pod.usage().unless_nothing()?), None)),
        });
        // Every change reaches the usage, though not every one calls for a plan.
        self.pods.apply(event, |old, new| {
            let [old_whole, new_whole] = [old, new].map(|record| record.and_then(Record::whole).map(Arc::as_ref));
            let [old, new] = [old, new].map(|record| record.map(Record::usage).filter(|usage| !usage.is_nothing()));
            new.iter().for_each(|pod| self.usage.add(pod));
            self.usage.replace_whole(old_whole, new_whole);
            old.iter().for_each(|pod| self.usage.remove(pod));
            change = change.max(Some(old != new));
        });
        change
    }
}
