//! The writes to one namespace's pods.

use foldhash::HashSet;
use jiff::{SignedDuration, Timestamp};

use super::census::{by_owner, classes};
use super::class::Classes;
use super::memory::{NamespaceMemory, SplitMemory, Written};
use super::numbering::{LAST, Numbering};
use super::owner_pods::{OwnerPods, slot_by_ordinal};
use super::view::SplitView;
use super::write::PodWrite;
use super::{fallback, status};
use crate::cluster::Pod;
use crate::drift::SubsetChange;

/// A gated pod whose rules are not as the webhook saw them waits this long for the change to arrive.
const RULES_LAG: SignedDuration = SignedDuration::from_secs(2);
/// A write that neither shows nor fails in this time is made again.
const UNANSWERED: SignedDuration = SignedDuration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Only the gated pods, which somebody waits for.
    Gates,
    /// Also falls back, renumbers pods, and finds the workloads that are off their split.
    Everything,
}

#[derive(Debug, Default)]
pub struct SplitPlan<'a> {
    /// Each must be made, or reported to [`SplitMemory::failed`].
    pub writes: Vec<PodWrite>,
    /// Pending pods to evict.
    pub fallbacks: Vec<(&'a Pod, SubsetChange)>,
    /// There is more to write than was allowed.
    pub has_more: bool,
    /// When time alone can change the plan.
    pub again_at: Option<Timestamp>,
}

pub fn plan<'a>(
    view: SplitView<'a>,
    namespace: &str,
    (depth, max_writes): (Depth, usize),
    all: &mut SplitMemory,
) -> SplitPlan<'a> {
    let pods: Vec<&Pod> = view.cluster.pods.in_namespace(namespace).map(AsRef::as_ref).collect();
    let labels = &view.cluster.namespaces.labels_of(namespace);
    let mut memory = all.0.remove(namespace).unwrap_or_default();
    let active = || pods.iter().copied().filter(|pod| pod.is_active());
    let gated = Vec::from_iter(active().filter(|pod| pod.gated_version().is_some()));
    let since = |pod: &&Pod| (pod.uid, memory.gated_since.get(&pod.uid).copied().unwrap_or(view.now));
    memory.gated_since = gated.iter().map(since).collect();
    forget_shown_writes(&mut memory, active(), view.now);

    let owner = |pod: &'a Pod| pod.class.owner.as_ref().map(|owner| &*owner.uid).ok_or(pod.uid);
    let with_gates = HashSet::from_iter(gated.iter().copied().map(owner));
    let has_splits = view.cluster.catalog.has_splits();
    let wanted = active().filter(|pod| has_splits && (depth == Depth::Everything || with_gates.contains(&owner(pod))));
    let mut classes = classes(&view.cluster.catalog, labels, pods.len());
    let mut owners = by_owner(view, &mut classes, wanted, &memory.writes);

    let mut planner = Planner { view, classes, memory: &mut memory, max_writes, plan: SplitPlan::default() };
    for pod in gated {
        if planner.classes.of(pod).split.is_none() && planner.is_due(pod) {
            PodWrite::lifting(pod).into_iter().for_each(|write| planner.write(pod, write, None));
        }
    }
    owners.iter_mut().for_each(|owner| planner.place_gated(owner));
    if depth == Depth::Everything {
        owners.iter().for_each(|owner| planner.renumber(owner));
    }
    let mut plan = planner.plan;
    if depth == Depth::Everything {
        let (fallbacks, again_at) = fallback::plan(view, &owners, &mut memory);
        (plan.fallbacks, plan.again_at) = (fallbacks, plan.again_at.into_iter().chain(again_at).min());
        memory.off_split = owners.iter().filter_map(|owner| status::off_split(owner, view)).collect();
    }
    let retries = memory.writes.values().map(|written| written.again_at).filter(|time| *time > view.now);
    plan.again_at = plan.again_at.into_iter().chain(retries).min();
    if !memory.is_empty() {
        all.0.insert(namespace.to_owned(), memory);
    }
    plan
}

fn forget_shown_writes<'a>(memory: &mut NamespaceMemory, pods: impl Iterator<Item = &'a Pod>, now: Timestamp) {
    if memory.writes.is_empty() {
        return;
    }
    let mut earlier = std::mem::take(&mut memory.writes);
    memory.writes.extend(pods.filter_map(|pod| {
        let written = earlier.remove(&pod.uid)?;
        let is_awaited = match (&written.version, &written.place) {
            (None, Some((_, slot))) => *slot != pod.slot && now < written.again_at,
            _ => pod.gated_version().is_some(),
        };
        is_awaited.then_some((pod.uid, written))
    }));
}

struct Planner<'a, 'v> {
    view: SplitView<'v>,
    classes: Classes<'v>,
    memory: &'v mut NamespaceMemory,
    max_writes: usize,
    plan: SplitPlan<'a>,
}

impl Planner<'_, '_> {
    /// Whether the gated pod is to be written now.
    fn is_due(&mut self, pod: &Pod) -> bool {
        let now = self.view.now;
        let is_under_way = |it: &Written| it.version.as_deref() == pod.gated_version() && now < it.again_at;
        if self.memory.writes.get(&pod.uid).is_some_and(is_under_way) {
            return false;
        }
        let patience = self.memory.gated_since[&pod.uid].saturating_add(RULES_LAG).unwrap_or(now);
        if now < patience && !self.classes.of(pod).is_as_admitted {
            self.plan.again_at = self.plan.again_at.into_iter().chain([patience]).min();
            return false;
        }
        self.has_room()
    }

    fn has_room(&mut self) -> bool {
        self.plan.has_more = self.plan.writes.len() >= self.max_writes;
        !self.plan.has_more
    }

    fn write(&mut self, pod: &Pod, write: PodWrite, place: Option<(String, u32)>) {
        let (now, version) = (self.view.now, pod.gated_version().map(Box::from));
        let again_at = now.saturating_add(UNANSWERED).unwrap_or(now);
        let was_refused = self.was_refused(pod);
        self.memory.writes.insert(pod.uid, Written { place, version, again_at, was_refused });
        self.plan.writes.push(write);
    }

    fn was_refused(&self, pod: &Pod) -> bool {
        self.memory.writes.get(&pod.uid).is_some_and(|written| written.was_refused)
    }

    fn place_gated(&mut self, owner: &mut OwnerPods) {
        let gated =
            Vec::from_iter((0..owner.members.len()).filter(|&at| owner.members[at].pod.gated_version().is_some()));
        if gated.is_empty() {
            return;
        }
        let (view, class) = (self.view, owner.class.clone());
        let (mut numbering, _) = Numbering::new(&class.slots, owner);
        let mut shunned = owner.shunned(Some(&self.memory.shuns), view);
        for at in gated {
            let (member, pod) = (owner.members[at], owner.members[at].pod);
            let Some(write) = self.is_due(pod).then(|| PodWrite::lifting(pod)).flatten() else { continue };
            // What the pod was admitted with may be older than the rule, or come from a backup.
            let stored = class.split.open_to(&pod.class.spec, &mut self.classes.budget).ok();
            let Some(stored) = stored.filter(|_| !self.was_refused(pod)) else {
                self.write(pod, write, None);
                continue;
            };
            let open = Vec::from_iter(stored.iter().zip(&class.open).map(|(stored, open)| *stored && *open));
            // A write that is made again gives the same place, since the first may yet be carried out.
            let (subset, slot) = match member.subset.filter(|&subset| open[subset]) {
                Some(subset) => (subset, member.slot),
                None => match owner.choose(pod, &owner.counts, &owner.reachable(pod, &open, view), &shunned) {
                    Some(subset) => {
                        owner.counts[subset] += 1;
                        shunned[subset] |= self.memory.shuns.try_again(&owner.workload, &class.split, subset, view.now);
                        (subset, slot_by_ordinal(pod).unwrap_or_else(|| numbering.take(subset)))
                    }
                    None => {
                        self.write(pod, write.with_slot(pod, LAST), None);
                        continue;
                    }
                },
            };
            (owner.members[at].subset, owner.members[at].slot) = (Some(subset), slot);
            let write = write.with_subset(pod, &class, subset).with_slot(pod, slot);
            self.write(pod, write, Some((class.split.name(subset).to_owned(), slot)));
        }
    }

    /// Only a ReplicaSet and a ReplicationController heed the cost.
    fn renumber(&mut self, owner: &OwnerPods) {
        let is_heeded = |pod: &Pod| {
            pod.class.is_owned_by("apps/v1", "ReplicaSet") || pod.class.is_owned_by("v1", "ReplicationController")
        };
        let (_, changes) = Numbering::new(&owner.class.slots, owner);
        for (pod, subset, slot) in changes {
            if is_heeded(pod) && !pod.has_own_cost && !self.memory.writes.contains_key(&pod.uid) && self.has_room() {
                let place = (owner.class.split.name(subset).to_owned(), slot);
                self.write(pod, PodWrite::numbering(pod, slot), Some(place));
            }
        }
    }
}
