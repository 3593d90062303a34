//! The fewest pods whose replacements would bring an owner to its split.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::owner_pods::{Member, OwnerPods};
use super::placer::Placer;
use super::rollout::OtherRevisions;
use super::view::SplitView;
use crate::cluster::Pod;

#[derive(Default)]
pub(super) struct Surplus<'a> {
    /// Each with the subset that it should have.
    pub pods: Vec<(&'a Pod, usize)>,
    /// How many more would have to move, if a hard spread constraint did not keep them where they are.
    pub kept_by_spread: usize,
}

/// How far the subsets are from their shares.
struct Gap {
    above: Vec<usize>,
    below: usize,
}

impl Gap {
    fn close(&mut self, from: usize) {
        (self.above[from], self.below) = (self.above[from].saturating_sub(1), self.below.saturating_sub(1));
    }
}

pub(super) fn find<'a>(owner: &OwnerPods<'a>, placer: &mut Placer, view: SplitView) -> Surplus<'a> {
    let (shares, mut surplus) = (owner.shares().0, Surplus::default());
    let mut gap = Gap {
        above: shares.iter().map(|it| it.current.saturating_sub(it.desired)).collect(),
        below: shares.iter().map(|it| it.desired.saturating_sub(it.current)).sum(),
    };
    let is_by_ordinal = owner.members.first().is_some_and(|it| it.pod.ordinal().is_some());
    if owner.class.prefers || (gap.below == 0 && !is_by_ordinal) {
        return surplus;
    }
    let next = owner.class.slots.first_unfilled(&owner.counts);
    let change = |member: &Member, gap: &Gap| {
        let from = member.subset?;
        let to = match owner.slot_by_ordinal(member.pod) {
            Some(slot) => owner.class.slots.subset(slot),
            None => next.filter(|_| gap.above[from] > 0 && gap.below > 0),
        };
        Some((from, to.filter(|&to| to != from && owner.reachable(member.pod, &owner.class.open, view)[to])?))
    };
    // A replacement that got no subset comes first, so that a policy notices that it did not help.
    let mut members = Vec::from_iter(owner.members.iter().rev());
    members.sort_by_key(|it| (it.pod.node.is_some(), it.pod.class.subset.as_ref().map(|_| Reverse(it.slot))));

    // Under a hard constraint, first those whose replacement has a node, then those whose would wait for one.
    for needs_a_node in [true, false] {
        let mut refused_on = HashSet::default();
        members.retain(|member| {
            let Some((from, to)) = change(member, &gap) else { return true };
            if owner.class.admitted.hard_spread().next().is_some() && !placer.has_spent() {
                if refused_on.contains(&(&member.pod.node, to)) {
                    return true;
                }
                let subsets = (vec![to, from], &owner.counts_without(member)[..]);
                let spot = placer.place((owner, &OtherRevisions::default()), member.pod, subsets).spot;
                let Some(spot) = spot.filter(|spot| spot.subset == to && (spot.node.is_some() || !needs_a_node)) else {
                    refused_on.insert((&member.pod.node, to));
                    return true;
                };
                placer.replace(member.pod, spot.node.as_deref());
            }
            gap.close(from);
            surplus.pods.push((member.pod, to));
            false
        });
    }
    for member in members {
        if let Some((from, _)) = change(member, &gap) {
            gap.close(from);
            surplus.kept_by_spread += 1;
        }
    }
    surplus
}
