//! The pods of one owner, counted by subset, and the choice of a subset for the next.

use std::cmp::Reverse;
use std::fmt;
use std::rc::Rc;

use serde::Serialize;

use super::class::ClassSplit;
use super::shuns::Shuns;
use super::slots::NUMBERED;
use super::view::SplitView;
use crate::cluster::{Node, Pod, Workload, reach_hash};

#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub pod: &'a Pod,
    /// `None` for a pod that is outside the union, or may still go to any subset.
    pub subset: Option<usize>,
    /// As it is recorded on the pod; 0 if it is not.
    pub slot: u32,
}

/// Those of one revision, as far as one split gives them the same subsets. A bare pod is by itself.
pub(super) struct OwnerPods<'a> {
    pub class: Rc<ClassSplit>,
    pub workload: Workload,
    /// From the oldest.
    pub members: Vec<Member<'a>>,
    /// For each subset.
    pub counts: Vec<usize>,
}

/// How an owner's pods are divided.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct SplitShares(pub Vec<SubsetShare>);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SubsetShare {
    pub name: String,
    pub current: usize,
    pub desired: usize,
}

impl fmt::Display for SplitShares {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shares = self.0.iter().map(|it| format!("{} {}/{}", it.name, it.current, it.desired));
        f.write_str(&Vec::from_iter(shares).join(", "))
    }
}

/// The slot of a StatefulSet's pod. Ordinals beyond the numbered slots start again.
pub(super) fn slot_by_ordinal(pod: &Pod) -> Option<u32> {
    pod.ordinal().map(|ordinal| ordinal % NUMBERED + 1)
}

impl<'a> OwnerPods<'a> {
    pub fn new(class: Rc<ClassSplit>, workload: Workload) -> Self {
        Self { counts: vec![0; class.open.len()], class, workload, members: Vec::new() }
    }

    /// Its owner can change a pod's label, so a node has the last word. `named` is what the label says.
    pub fn subset_of(&self, named: Option<usize>, node: Option<&Node>) -> Option<usize> {
        let Some(node) = node else { return named };
        named.into_iter().chain(0..self.counts.len()).find(|&at| self.class.split.term(at).matches(node.into()))
    }

    pub fn counts_without(&self, member: &Member) -> Vec<usize> {
        let mut counts = self.counts.clone();
        member.subset.into_iter().for_each(|at| counts[at] -= 1);
        counts
    }

    /// For each subset, whether the workload shuns it. Once that is over, only one pod at a time is tried there.
    pub fn shunned(&self, shuns: Option<&Shuns>, view: SplitView) -> Vec<bool> {
        let split = &self.class.split;
        let is_shunned = |at: usize| {
            let shun =
                shuns.filter(|_| split.split.fallback.is_some()).and_then(|all| all.get(&self.workload, split, at));
            let is_tried = || self.members.iter().any(|it| it.subset == Some(at) && it.pod.node.is_none());
            shun.is_some_and(|shun| view.now < shun.until || is_tried())
        };
        (0..self.counts.len()).map(is_shunned).collect()
    }

    /// Of the `open` subsets, those that the pod's volumes leave it. If no node of any reaches them, all.
    pub fn reachable(&self, pod: &Pod, open: &[bool], view: SplitView) -> Vec<bool> {
        let volumes = view.cluster.storage.limiting(pod);
        if volumes.is_empty() {
            return open.to_vec();
        }
        let among = |nodes: &[&Node]| {
            let nodes = Vec::from_iter(nodes.iter().filter(|node| volumes.iter().all(|it| it.is_reached_from(node))));
            let is_reached = |at| nodes.iter().any(|&&node| self.class.split.term(at).matches(node.into()));
            Vec::from_iter((0..open.len()).map(is_reached))
        };
        let (own, mut known) =
            (pod.node.as_deref().and_then(|name| view.cluster.node(name)), self.class.reached.borrow_mut());
        let reached = match own.filter(|node| volumes.iter().any(|it| it.is_local_to(node))) {
            Some(node) => &among(&[node]),
            None => &*known
                .entry(reach_hash(&volumes))
                .or_insert_with(|| among(&Vec::from_iter(view.cluster.nodes.iter().map(AsRef::as_ref)))),
        };
        let reached = Vec::from_iter(reached.iter().zip(open).map(|(a, b)| *a && *b));
        if reached.contains(&true) { reached } else { open.to_vec() }
    }

    /// The subset of the pod's slot, or another if that is shunned or not allowed. `None` leaves the pod the union.
    /// `counts` are those of the other pods.
    pub fn choose(&self, pod: &Pod, counts: &[usize], allowed: &[bool], shunned: &[bool]) -> Option<usize> {
        let (slots, subsets) = (&self.class.slots, &self.class.split.split.subsets);
        let wanted = slot_by_ordinal(pod).map_or_else(|| slots.first_unfilled(counts), |slot| slots.subset(slot));
        let with_room = (0..counts.len()).filter(|&at| counts[at] < subsets[at].max);
        let in_order = wanted.into_iter().flat_map(|wanted| [wanted].into_iter().chain(with_room.clone()));
        let mut possible = in_order.filter(|&at| allowed[at]);
        possible.clone().find(|&at| !shunned[at]).or_else(|| possible.next())
    }

    pub fn shares(&self) -> SplitShares {
        let mut desired = vec![0; self.counts.len()];
        let by_ordinal = Vec::from_iter(self.members.iter().filter_map(|it| slot_by_ordinal(it.pod)));
        by_ordinal.iter().filter_map(|&slot| self.class.slots.subset(slot)).for_each(|at| desired[at] += 1);
        let others = self.class.slots.shares(self.members.len() - by_ordinal.len());
        let share = |at: usize| SubsetShare {
            name: self.class.split.name(at).to_owned(),
            current: self.counts[at],
            desired: desired[at] + others[at],
        };
        SplitShares((0..self.counts.len()).map(share).collect())
    }

    /// The fewest pods whose replacements would bring the owner to its split, each with the subset that it has and the
    /// one that it should have.
    pub fn surplus(&self, view: SplitView) -> Vec<(&'a Pod, usize, usize)> {
        let shares = self.shares().0;
        let mut above = Vec::from_iter(shares.iter().map(|it| it.current.saturating_sub(it.desired)));
        let mut below: usize = shares.iter().map(|it| it.desired.saturating_sub(it.current)).sum();
        let is_by_ordinal = self.members.first().is_some_and(|it| it.pod.ordinal().is_some());
        if self.class.prefers || (below == 0 && !is_by_ordinal) {
            return Vec::new();
        }
        // A replacement that got no subset comes first, so that a policy notices that it did not help.
        let mut members = Vec::from_iter(self.members.iter().rev());
        members.sort_by_key(|it| (it.pod.node.is_some(), it.pod.class.subset.as_ref().map(|_| Reverse(it.slot))));
        let next = self.class.slots.first_unfilled(&self.counts);
        let is_surplus = |member: &Member<'a>| {
            let (pod, from) = (member.pod, member.subset?);
            let to = match slot_by_ordinal(pod) {
                Some(slot) => self.class.slots.subset(slot),
                None => next.filter(|_| above[from] > 0 && below > 0),
            };
            let to = to.filter(|&to| to != from && self.reachable(pod, &self.class.open, view)[to])?;
            (above[from], below) = (above[from].saturating_sub(1), below.saturating_sub(1));
            Some((pod, from, to))
        };
        members.into_iter().filter_map(is_surplus).collect()
    }
}
