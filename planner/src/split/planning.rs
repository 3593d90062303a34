//! The writes to one namespace's pods.

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::census::{by_owner, classes};
use super::gates::Gates;
use super::memory::{NamespaceMemory, SplitMemory};
use super::owner_pods::OwnerPods;
use super::placer::Placer;
use super::rollout::OtherRevisions;
use super::view::SplitView;
use super::write::PodWrite;
use super::{fallback, status, stranded, surplus};
use crate::cluster::Pod;
use crate::drift::SubsetChange;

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

    // A workload's revisions bear on each other.
    let top = |pod: &'a Pod| view.cluster.owners_of(pod).last().map(|top| &*top.uid).ok_or(pod.uid);
    let with_gates = HashSet::from_iter(gated.iter().copied().map(top));
    let has_splits = view.cluster.catalog.has_splits();
    let wanted = active().filter(|pod| has_splits && (depth == Depth::Everything || with_gates.contains(&top(pod))));
    let mut classes = classes(&view.cluster.catalog, labels, pods.len());
    let mut owners = by_owner(view, &mut classes, wanted, &memory.writes);

    let mut placer = Placer::new(view.cluster);
    placer.allow(pods.len());
    let (writes, has_more, again_at) = Default::default();
    let mut gates =
        Gates { view, classes, placer: &mut placer, memory: &mut memory, max_writes, writes, has_more, again_at };
    gated.iter().for_each(|pod| gates.lift(pod));
    for at in 0..owners.len() {
        if owners[at].members.iter().any(|member| member.pod.gated_version().is_some()) {
            let revisions = OtherRevisions::of(&owners[at], &owners, view.cluster);
            gates.place_gated(&mut owners[at], &revisions);
        }
    }
    if depth == Depth::Everything {
        at_rest(&owners).for_each(|owner| gates.renumber(owner));
    }
    let Gates { writes, has_more, again_at, .. } = gates;
    let mut plan = SplitPlan { writes, has_more, again_at, fallbacks: Vec::new() };
    if depth == Depth::Everything {
        note_unschedulable(&mut memory, &owners, view);
        let (fallbacks, fallback_at) = fallback::plan(view, &owners, &mut memory);
        let (stranded, stranded_at) = stranded::plan(view, &owners, &mut placer, &mut memory);
        plan.fallbacks = [fallbacks, stranded].concat();
        plan.again_at = [plan.again_at, fallback_at, stranded_at].into_iter().flatten().min();
        let off_split = |owner| status::off_split(owner, &surplus::find(owner, &mut placer, view));
        (memory.off_split, memory.overridden) =
            (owners.iter().filter_map(off_split).collect(), status::overridden(&owners));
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
            (None, Some(place)) => place.slot != pod.slot && now < written.again_at,
            _ => pod.gated_version().is_some(),
        };
        is_awaited.then_some((pod.uid, written))
    }));
}

/// Those whose workload has no other revision. In a rollout, a pod may have been marked to go first.
fn at_rest<'o, 'a>(owners: &'o [OwnerPods<'a>]) -> impl Iterator<Item = &'o OwnerPods<'a>> {
    let mut revisions = HashMap::<_, HashSet<_>>::default();
    for owner in owners {
        let own = owner.members.first().map(|member| &member.pod.class.owner);
        revisions.entry((&owner.workload.kind, &owner.workload.name)).or_default().insert(own);
    }
    owners.iter().filter(move |owner| revisions[&(&owner.workload.kind, &owner.workload.name)].len() == 1)
}

/// A pod whose victims have yet to stop has found its node.
fn note_unschedulable(memory: &mut NamespaceMemory, owners: &[OwnerPods], view: SplitView) {
    memory.pauses.retain(|_, until| *until > view.now);
    let pods = owners.iter().flat_map(|owner| &owner.members).map(|member| member.pod);
    let waiting = pods.filter(|pod| pod.is_unschedulable() && !view.cluster.pods.is_making_room_for(pod));
    let since = |pod: &Pod| (pod.uid, memory.unschedulable_since.get(&pod.uid).copied().unwrap_or(view.now));
    memory.unschedulable_since = waiting.map(since).collect();
}
