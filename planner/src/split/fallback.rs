//! Moves on from a subset whose pods stay unschedulable.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::memory::NamespaceMemory;
use super::owner_pods::{Member, OwnerPods};
use super::shuns::{Shun, ShunKey};
use super::view::SplitView;
use crate::cluster::Pod;
use crate::drift::SubsetChange;

pub(super) const PAUSE: SignedDuration = SignedDuration::from_secs(3);
/// For one namespace in one plan.
const MAX_EVICTIONS: usize = 500;

pub(super) struct Fallback<'a, 'm> {
    view: SplitView<'m>,
    memory: &'m mut NamespaceMemory,
    in_use: BTreeSet<ShunKey>,
    evictions: Vec<(&'a Pod, SubsetChange)>,
    times: Vec<Timestamp>,
}

pub(super) fn after(time: Timestamp, wait: SignedDuration) -> Timestamp {
    time.saturating_add(wait).unwrap_or(Timestamp::MAX)
}

/// The pods to evict, and when time alone can change that.
pub(super) fn plan<'a>(
    view: SplitView,
    owners: &[OwnerPods<'a>],
    memory: &mut NamespaceMemory,
) -> (Vec<(&'a Pod, SubsetChange)>, Option<Timestamp>) {
    let mut it = Fallback { view, memory, in_use: BTreeSet::new(), evictions: Vec::new(), times: Vec::new() };
    let owners = Vec::from_iter(
        owners
            .iter()
            .filter_map(|owner| Some((owner, owner.class.split.split.fallback.filter(|_| !owner.class.prefers)?))),
    );
    owners.iter().for_each(|(owner, _)| it.review_shuns(owner));
    let waiting = Vec::from_iter(owners.iter().map(|(owner, wait)| it.waiting(owner, *wait)));
    let is_paused = Vec::from_iter(owners.iter().map(|(owner, _)| it.memory.pauses.contains_key(&owner.workload)));
    for (((owner, _), waiting), _) in owners.iter().zip(waiting).zip(is_paused).filter(|(_, is_paused)| !is_paused) {
        it.evict(owner, waiting);
    }
    let Fallback { memory, in_use, evictions, times, .. } = it;
    // A workload of one pod has none between an eviction and its replacement.
    let has_fallback = |key: &ShunKey| {
        let split = view.cluster.catalog.rule(&key.rule).and_then(|rule| rule.split());
        split.is_some_and(|split| split.fallback.is_some() && split.position(&key.subset).is_some())
    };
    memory.shuns.0.retain(|key, shun| in_use.contains(key) || (view.now < shun.until && has_fallback(key)));
    let ends = memory.shuns.0.values().map(|shun| shun.until).chain(memory.pauses.values().copied());
    (evictions, ends.chain(times).filter(|time| *time > view.now).min())
}

impl<'a> Fallback<'a, '_> {
    fn generation(&self, owner: &OwnerPods) -> Option<i64> {
        self.view.cluster.catalog.rule(&owner.class.split.rule)?.meta.generation
    }

    /// A pod that is bound ends a shun, and an edit of the rule allows the next try at once.
    fn review_shuns(&mut self, owner: &OwnerPods) {
        let (generation, shuns) = (self.generation(owner), &mut self.memory.shuns.0);
        for at in 0..owner.counts.len() {
            let key = ShunKey::new(&owner.workload, &owner.class.split, at);
            let Some(shun) = shuns.get_mut(&key) else { continue };
            if shun.generation != generation {
                (shun.generation, shun.until) = (generation, shun.until.min(self.view.now));
            }
            let is_proof =
                |it: &Member| it.subset == Some(at) && it.pod.node.is_some() && it.pod.bound_at() > shun.since;
            if owner.members.iter().any(is_proof) {
                shuns.remove(&key);
            } else {
                self.in_use.insert(key);
            }
        }
    }

    /// The pods that are to give up on their subset, which is shunned from now on if it was not.
    fn waiting(&mut self, owner: &OwnerPods<'a>, wait: SignedDuration) -> Vec<(Member<'a>, usize)> {
        let (now, split) = (self.view.now, &owner.class.split);
        let unschedulable = owner.members.iter().filter(|it| self.memory.unschedulable_since.contains_key(&it.pod.uid));
        let unschedulable = Vec::from_iter(unschedulable.filter_map(|member| Some((*member, member.subset?))));
        let mut has_failed = vec![false; owner.counts.len()];
        for (member, at) in &unschedulable {
            let since = self.memory.unschedulable_since[&member.pod.uid];
            self.times.push(after(since, wait));
            has_failed[*at] |= after(since, wait) <= now;
        }
        for at in (0..has_failed.len()).filter(|&at| has_failed[at]) {
            let (key, shun) = (ShunKey::new(&owner.workload, split, at), self.shun_from_now(owner));
            self.memory.shuns.0.entry(key.clone()).or_insert(shun);
            self.in_use.insert(key);
        }
        // A pod that was sent there just before the subset failed need not wait its own time.
        let is_late = |pod: &Pod, at| {
            self.memory.shuns.get(&owner.workload, split, at).is_some_and(|shun| pod.created() <= Some(shun.since))
        };
        unschedulable.into_iter().filter(|(member, at)| has_failed[*at] || is_late(member.pod, *at)).collect()
    }

    fn shun_from_now(&self, owner: &OwnerPods) -> Shun {
        let (now, retry) = (self.view.now, owner.class.split.split.retry);
        let since = Timestamp::from_second(now.as_second()).unwrap_or(now);
        Shun { since, until: after(now, retry), generation: self.generation(owner) }
    }

    /// Those whose replacement would go to another subset that is not shunned.
    fn evict(&mut self, owner: &OwnerPods<'a>, waiting: Vec<(Member<'a>, usize)>) {
        let (view, split, mut counts) = (self.view, &owner.class.split, owner.counts.clone());
        let mut shunned = owner.shunned(Some(&self.memory.shuns), view);
        for (Member { pod, .. }, from) in waiting {
            if self.evictions.len() >= MAX_EVICTIONS {
                self.times.push(after(view.now, PAUSE));
                return;
            }
            counts[from] -= 1;
            let choice = owner.choose(pod, &counts, &owner.reachable(pod, &owner.class.open, view), &shunned);
            let to = choice.filter(|&to| !shunned[to]).unwrap_or(from);
            counts[to] += 1;
            if to != from {
                shunned[to] = self.memory.shuns.get(&owner.workload, split, to).is_some();
                let shun = self.shun_from_now(owner);
                self.memory.shuns.0.insert(ShunKey::new(&owner.workload, split, from), shun);
                self.memory.pauses.insert(owner.workload.clone(), after(view.now, PAUSE));
                let is_below_min = owner.is_below_min(from, &counts);
                let [from, to] = [from, to].map(|at| split.name(at).to_owned());
                self.evictions.push((pod, SubsetChange { rule: split.rule.clone(), from, to, is_below_min }));
            }
        }
    }
}
