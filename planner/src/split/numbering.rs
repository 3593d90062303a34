//! Gives an owner's pods the slots of their subsets. A ReplicaSet scales down from the highest slot, and so keeps its split.

use foldhash::HashSet;

use super::owner_pods::OwnerPods;
use super::slots::Slots;
use crate::cluster::Pod;

/// For a pod whose subset has no slot left. Such pods go first.
pub(super) const LAST: u32 = 1_000_000;

/// A pod, its subset and its new slot.
type Change<'a> = (&'a Pod, usize, u32);

pub(super) struct Numbering<'s> {
    slots: &'s Slots,
    /// The highest that is looked at.
    last: u32,
    held: HashSet<u32>,
    /// For each subset, how many of its slots are known to be held.
    passed: Vec<usize>,
}

impl<'s> Numbering<'s> {
    /// With the pods that need another slot than they have: the weights have changed, or they had none. A slot that is
    /// merely free is left for the next new pod, so that deleting a pod causes no write to another.
    pub fn new<'a>(slots: &'s Slots, pods: &OwnerPods<'a>) -> (Self, Vec<Change<'a>>) {
        let last = pods.horizon() as u32;
        let with_gaps = Self::keeping(slots, pods, |_| last);
        if with_gaps.1.is_empty() {
            return with_gaps;
        }
        Self::keeping(slots, pods, |subset| slots.nth_of(subset, pods.counts[subset] - 1, last).unwrap_or(last))
    }

    /// A pod keeps its slot if that is of its subset, and not above the `highest` for that.
    fn keeping<'a>(slots: &'s Slots, pods: &OwnerPods<'a>, highest: impl Fn(usize) -> u32) -> (Self, Vec<Change<'a>>) {
        let last = pods.horizon() as u32;
        let mut numbering = Self { slots, last, held: HashSet::default(), passed: vec![0; pods.counts.len()] };
        let is_of = |slot: u32, subset| slot <= last && slots.subset(slot) == Some(subset);
        let placed = pods.members.iter().filter_map(|member| Some((member, member.subset?)));
        let mut others = Vec::from_iter(placed.filter(|&(it, subset)| {
            !(is_of(it.slot, subset) && it.slot <= highest(subset) && numbering.held.insert(it.slot))
        }));
        // The pods that are the reason come last, so that the next plan goes on where this one has to stop.
        others.sort_by_key(|&(it, subset)| !is_of(it.slot, subset));
        let numbered = others.into_iter().map(|(member, subset)| (member, subset, numbering.take(subset)));
        let changed = numbered.filter(|(member, _, slot)| member.slot != *slot);
        let changed = changed.map(|(member, subset, slot)| (member.pod, subset, slot)).collect();
        (numbering, changed)
    }

    /// The lowest free slot of the subset.
    pub fn take(&mut self, subset: usize) -> u32 {
        while let Some(slot) = self.slots.nth_of(subset, self.passed[subset], self.last) {
            self.passed[subset] += 1;
            if !self.held.contains(&slot) {
                return slot;
            }
        }
        LAST
    }
}
