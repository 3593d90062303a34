//! Replaces a pod that waits for no reason any more: what valet narrowed it to is full or gone, and its replacement would run.
//!
//! A pod that waits for its own subset does so until `fallbackSeconds`, or for good. That is the business of `fallback`.

use jiff::{SignedDuration, Timestamp};

use super::fallback::{PAUSE, after};
use super::memory::NamespaceMemory;
use super::owner_pods::{Member, OwnerPods};
use super::placer::Placer;
use super::rollout::OtherRevisions;
use super::view::SplitView;
use crate::cluster::Pod;
use crate::drift::SubsetChange;
use crate::scheduler::Fit;

/// The scheduler may not have tried it again since the last change.
const PATIENCE: SignedDuration = SignedDuration::from_secs(5);
/// Of one owner's pods, so many are looked at in a plan.
const MOST_TRIES: usize = 8;

/// At most one pod of each workload, and when time alone can change that.
pub(super) fn plan<'a>(
    view: SplitView,
    owners: &[OwnerPods<'a>],
    placer: &mut Placer,
    memory: &mut NamespaceMemory,
) -> (Vec<(&'a Pod, SubsetChange)>, Option<Timestamp>) {
    let (mut evictions, mut times) = (Vec::new(), Vec::new());
    for owner in owners.iter().filter(|owner| owner.class.is_replaceable) {
        let due_at = |member: &Member| Some(after(*memory.unschedulable_since.get(&member.pod.uid)?, PATIENCE));
        let waiting = Vec::from_iter(owner.members.iter().filter_map(|member| Some((member, due_at(member)?))));
        if waiting.is_empty() || memory.pauses.contains_key(&owner.workload) {
            continue;
        }
        times.extend(waiting.iter().map(|(_, due_at)| *due_at));
        let revisions = OtherRevisions::of(owner, owners, view.cluster);
        let due = waiting.into_iter().filter(|(member, due_at)| *due_at <= view.now && member.pod.subset().is_some());
        for (member, _) in due.take(MOST_TRIES) {
            let may_be_stranded = member.subset.is_none() || owner.has_spread() || !revisions.is_empty();
            if may_be_stranded
                && !placer.has_spent()
                && let Some(change) = better_place((owner, &revisions), member, placer, memory, view)
            {
                evictions.push((member.pod, change));
                memory.pauses.insert(owner.workload.clone(), after(view.now, PAUSE));
                times.push(after(view.now, PAUSE));
                break;
            }
        }
    }
    (evictions, times.into_iter().filter(|time| *time > view.now).min())
}

fn better_place<'a>(
    (owner, revisions): (&OwnerPods<'a>, &OtherRevisions<'a>),
    member: &Member,
    placer: &mut Placer,
    memory: &NamespaceMemory,
    view: SplitView,
) -> Option<SubsetChange> {
    let (pod, counts, split) = (member.pod, owner.counts_without(member), &owner.class.split);
    let mut shunned = owner.shunned(Some(&memory.shuns), view);
    // It may be the one pod that tries a shunned subset again.
    member.subset.into_iter().for_each(|own| shunned[own] = false);
    let subsets = owner.choices(pod, &counts, &owner.reachable(pod, &owner.class.open, view), &shunned)?;
    let spot = placer.place((owner, revisions), pod, (subsets, &counts)).spot?;
    let node = view.cluster.node(&placer.node_at(owner, pod, &spot)?)?;
    let is_ruled_out = !Fit::new(&pod.class.spec).ignoring_taints(&|_| true).fits(node);
    is_ruled_out.then(|| SubsetChange {
        rule: split.rule.clone(),
        from: member.subset.map_or(pod.subset().unwrap_or_default(), |own| split.name(own)).to_owned(),
        to: split.name(spot.subset).to_owned(),
        is_below_min: member.subset.is_some_and(|own| own != spot.subset && owner.is_below_min(own, &counts)),
    })
}
