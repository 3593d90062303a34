//! A record for each pod. It does the job of a [`Cache`](crate::Cache) in less memory, since there may be 150,000: a
//! whole pod is filed under the name that it holds, and its usage is worked out again when that is needed.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use valet_planner::k8s::{KeptPod, PodUsage};

use crate::event::{Event, Key};

#[derive(Default)]
pub(super) struct PodCache {
    namespaces: BTreeMap<Box<str>, BTreeSet<Record>>,
    /// How many lists have begun.
    lists: u32,
    is_loaded: bool,
    is_complete: bool,
}

/// With the number of the list that was the latest when the watch last named the pod.
pub(super) enum Record {
    /// The pod gives its own name and usage.
    Whole(u32, Arc<KeptPod>),
    Other(u32, Box<Parts>),
}

pub(super) struct Parts {
    name: Box<str>,
    usage: PodUsage,
    whole: Option<Arc<KeptPod>>,
}

impl Record {
    pub(super) fn usage(&self) -> Cow<'_, PodUsage> {
        match self {
            Self::Whole(_, whole) => Cow::Owned(whole.usage()),
            Self::Other(_, parts) => Cow::Borrowed(&parts.usage),
        }
    }

    pub(super) fn whole(&self) -> Option<&Arc<KeptPod>> {
        match self {
            Self::Whole(_, whole) => Some(whole),
            Self::Other(_, parts) => parts.whole.as_ref(),
        }
    }

    fn name(&self) -> &str {
        match self {
            Self::Whole(_, whole) => &whole.pod.name,
            Self::Other(_, parts) => &parts.name,
        }
    }

    fn list(&self) -> u32 {
        let (Self::Whole(list, _) | Self::Other(list, _)) = self;
        *list
    }
}

impl PodCache {
    /// Calls `changed(old, new)` for each record that appears, differs or goes.
    pub(super) fn apply(
        &mut self,
        event: Event<(PodUsage, Option<KeptPod>)>,
        mut changed: impl FnMut(Option<&Record>, Option<&Record>),
    ) {
        match event {
            Event::Listing => (self.lists, self.is_complete) = (self.lists + 1, false),
            Event::Applied(key, (usage, whole)) => {
                let pods = self.namespaces.entry(namespace_of(&key).into()).or_default();
                let old = pods.get(key.name());
                // Someone may hold the old record, and a relist would then keep every pod twice.
                let known = old.and_then(Record::whole).filter(|known| Some(&***known) == whole.as_ref());
                let whole = known.cloned().or_else(|| whole.map(Arc::new));
                let is_same = old.is_some_and(|old| old.whole() == whole.as_ref() && old.usage().is_identical(&usage));
                let new = match whole {
                    Some(whole) if *whole.pod.name == *key.name() && whole.usage().is_identical(&usage) => {
                        Record::Whole(self.lists, whole)
                    }
                    whole => Record::Other(self.lists, Box::new(Parts { name: key.name().into(), usage, whole })),
                };
                if !is_same {
                    changed(old, Some(&new));
                }
                pods.replace(new);
            }
            Event::Deleted(key) => {
                let Some(pods) = self.namespaces.get_mut(namespace_of(&key)) else { return };
                pods.take(key.name()).iter().for_each(|old| changed(Some(old), None));
                if pods.is_empty() {
                    self.namespaces.remove(namespace_of(&key));
                }
            }
            Event::Listed => {
                self.namespaces.retain(|_, pods| {
                    pods.extract_if(.., |pod| pod.list() != self.lists).for_each(|old| changed(Some(&old), None));
                    !pods.is_empty()
                });
                (self.is_loaded, self.is_complete) = (true, true);
            }
        }
    }

    /// Whether a list has ever been completed.
    pub(super) fn is_loaded(&self) -> bool {
        self.is_loaded
    }

    /// Whether it is loaded, and no relist is under way.
    pub(super) fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// Those that are kept whole, by namespace and name.
    pub(super) fn whole<'a, T>(&'a self, take: impl Fn(&'a Arc<KeptPod>) -> T) -> Vec<T> {
        let mut all = Vec::with_capacity(self.namespaces.values().map(BTreeSet::len).sum());
        all.extend(self.namespaces.values().flatten().filter_map(Record::whole).map(take));
        all
    }

    pub(super) fn whole_in(&self, namespace: &str) -> impl Iterator<Item = &Arc<KeptPod>> {
        self.namespaces.get(namespace).into_iter().flatten().filter_map(Record::whole)
    }
}

fn namespace_of(key: &Key) -> &str {
    key.namespace().unwrap_or_default()
}

impl Borrow<str> for Record {
    fn borrow(&self) -> &str {
        self.name()
    }
}

impl Ord for Record {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name().cmp(other.name())
    }
}

impl PartialOrd for Record {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Record {}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use valet_planner::k8s::ClusterUsage;

    use super::{Event::*, *};

    type Change = Event<(PodUsage, Option<KeptPod>)>;

    fn applied(name: &str, spec: Value, status: Value) -> Change {
        let pod = json!({"metadata": {"name": name, "namespace": "shop"}, "spec": spec, "status": status});
        let (usage, whole) = ClusterUsage::default().share_whole(serde_json::from_str(&pod.to_string()).unwrap());
        Applied(Key::new(Some("shop"), name), (usage, Some(whole)))
    }

    fn bound(name: &str, node: &str) -> Change {
        applied(name, json!({"nodeName": node}), json!({}))
    }

    fn changes<const N: usize>(cache: &mut PodCache, events: [Change; N]) -> Vec<String> {
        let show = |it: Option<&Record>| {
            it.map_or("-".into(), |it| format!("{}@{}", it.name(), it.whole().unwrap().pod.node.as_deref().unwrap()))
        };
        let mut seen = Vec::new();
        for event in events {
            cache.apply(event, |old, new| seen.push(format!("{} {}", show(old), show(new))));
        }
        seen
    }

    #[test]
    fn a_relist_reports_only_what_changed_or_vanished_and_keeps_the_other_records() {
        let mut cache = PodCache::default();
        changes(&mut cache, [Listing, bound("a", "1"), bound("b", "1"), bound("c", "1"), Listed]);
        let before = cache.whole(Arc::clone);
        assert_eq!(changes(&mut cache, [Listing, bound("d", "1"), Listing]), ["- d@1"]);
        assert!(cache.is_loaded() && !cache.is_complete());
        assert_eq!(changes(&mut cache, [bound("a", "1"), bound("b", "2"), Listed]), ["b@1 b@2", "c@1 -", "d@1 -"]);
        assert!(cache.is_complete() && Arc::ptr_eq(&before[0], &cache.whole(Arc::clone)[0]));
    }

    #[test]
    fn a_record_gives_back_its_usage_and_stores_it_only_if_the_pod_cannot_tell_it() {
        let said = json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]});
        let huge = json!({"nodeSelector": {"disk": "x".repeat(300_000)}, "nodeName": "1"});
        for (event, is_small) in
            [(bound("a", "1"), true), (applied("a", json!({}), said), false), (applied("a", huge, json!({})), true)]
        {
            let Applied(_, (usage, _)) = event.clone() else { unreachable!() };
            let mut found = None;
            PodCache::default().apply(event, |_, new| {
                found = new.map(|it| (it.usage().is_identical(&usage), matches!(it, Record::Whole(..))));
            });
            assert_eq!(found, Some((true, is_small)));
        }
        assert_eq!(size_of::<Record>(), 16);
    }
}
