//! The pods of one owner, counted by subset, and the choice of a subset for the next.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;

use super::class::ClassSplit;
use super::shuns::Shuns;
use super::slots::NUMBERED;
use super::spot::Spot;
use super::view::SplitView;
use crate::cluster::{Node, PersistentVolume, Pod, Workload, reach_hash};
use crate::k8s::{Requirement, Uid};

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
    /// Those that have been given to pods which do not show them yet.
    pub spots: HashMap<Uid, Spot>,
    /// A StatefulSet's.
    first_ordinal: u32,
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
    /// Of the `current` ones, those for which the scheduler has found no node.
    pub pending: usize,
}

impl fmt::Display for SplitShares {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(ToString::to_string)).join(", "))
    }
}

impl fmt::Display for SubsetShare {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, current, desired, pending } = self;
        write!(f, "{name} {current}/{desired}")?;
        if *pending > 0 { write!(f, " ({} of {current} run)", current - pending) } else { Ok(()) }
    }
}

impl Member<'_> {
    /// It has its subset, and the scheduler has yet to try it.
    pub fn is_on_its_way(&self) -> bool {
        self.subset.is_some() && self.pod.node.is_none() && !self.pod.is_unschedulable()
    }
}

impl<'a> OwnerPods<'a> {
    pub fn new(class: Rc<ClassSplit>, workload: Workload, first_ordinal: u32) -> Self {
        let (counts, members, spots) = (vec![0; class.open.len()], Vec::new(), HashMap::default());
        Self { counts, class, workload, members, spots, first_ordinal }
    }

    /// The highest slot that is worked out. It grows with the pods, so that no number which a tenant writes costs more than
    /// its pods do.
    pub fn horizon(&self) -> usize {
        (128 + 4 * self.members.len()).min(NUMBERED as usize)
    }

    /// The slot of a StatefulSet's pod. `None` for one that is far beyond its others.
    pub fn slot_by_ordinal(&self, pod: &Pod) -> Option<u32> {
        let position = pod.ordinal()?.checked_sub(self.first_ordinal)?;
        ((position as usize) < self.horizon()).then(|| position + 1)
    }

    pub fn has_spread(&self) -> bool {
        !self.class.admitted.spread.is_empty()
    }

    /// The pod as it would be in the subset, to look for room there.
    pub fn pod_within(&self, pod: &Pod, subset: usize) -> Pod {
        let mut spec = self.class.split.narrow(&self.class.admitted, subset);
        spec.spread.clear();
        pod.with_spec(Arc::new(spec))
    }

    pub fn planned_node<'p>(&'p self, pod: &'p Pod) -> Option<&'p str> {
        self.spots.get(&pod.uid).map_or(pod.nominated_node(), |spot| spot.node.as_deref())
    }

    /// Those that have a subset and no node in sight, each with the requirements that it does not show yet.
    pub fn waiting(&self) -> impl Iterator<Item = (&'a Pod, &[Requirement])> {
        let is_waiting = |member: &&Member| {
            let has_a_node_in_sight = member.is_on_its_way() && self.planned_node(member.pod).is_some();
            member.subset.is_some() && member.pod.node.is_none() && !has_a_node_in_sight
        };
        let avoided = |pod: &Pod| self.spots.get(&pod.uid).map_or(&[][..], |spot| &spot.avoided);
        self.members.iter().filter(is_waiting).map(move |member| (member.pod, avoided(member.pod)))
    }

    /// Whether a pod other than this one is likely to get Ready.
    pub fn has_pod_on_its_way(&self, pod: &Pod) -> bool {
        let is_starting = |member: &Member| member.pod.node.is_some() && !member.pod.is_ready;
        self.members.iter().any(|member| !member.pod.is(pod) && (member.is_on_its_way() || is_starting(member)))
    }

    pub fn is_below_min(&self, subset: usize, counts: &[usize]) -> bool {
        counts[subset] < self.class.split.split.subsets[subset].min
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
        self.reachable_among(pod, open, view, |_| view.cluster.nodes.iter().map(AsRef::as_ref).collect())
    }

    /// The same for a caller that can quickly rule out nodes for some volumes.
    pub fn reachable_among<'n>(
        &self,
        pod: &Pod,
        open: &[bool],
        view: SplitView,
        nodes: impl FnOnce(&[Arc<PersistentVolume>]) -> Vec<&'n Node>,
    ) -> Vec<bool> {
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
            None => &*known.entry(reach_hash(&volumes)).or_insert_with(|| among(&nodes(&volumes))),
        };
        let reached = Vec::from_iter(reached.iter().zip(open).map(|(a, b)| *a && *b));
        if reached.contains(&true) { reached } else { open.to_vec() }
    }

    /// The subset of the pod's slot, or another if that is shunned or not allowed. `None` leaves the pod the union.
    /// `counts` are those of the other pods.
    pub fn choose(&self, pod: &Pod, counts: &[usize], allowed: &[bool], shunned: &[bool]) -> Option<usize> {
        let (slots, subsets) = (&self.class.slots, &self.class.split.split.subsets);
        let wanted = self.slot_by_ordinal(pod).map_or_else(|| slots.first_unfilled(counts), |slot| slots.subset(slot));
        let with_room = (0..counts.len()).filter(|&at| counts[at] < subsets[at].max);
        let in_order = wanted.into_iter().flat_map(|wanted| [wanted].into_iter().chain(with_room.clone()));
        let mut possible = in_order.filter(|&at| allowed[at]);
        possible.clone().find(|&at| !shunned[at]).or_else(|| possible.next())
    }

    /// That subset, and then all others that are allowed: last those that are shunned, and before them those at their `max`.
    pub fn choices(&self, pod: &Pod, counts: &[usize], allowed: &[bool], shunned: &[bool]) -> Option<Vec<usize>> {
        let chosen = self.choose(pod, counts, allowed, shunned)?;
        let mut all = Vec::from_iter((0..counts.len()).filter(|&subset| allowed[subset]));
        let is_at_max = |subset: usize| counts[subset] >= self.class.split.split.subsets[subset].max;
        all.sort_by_key(|&subset| (subset != chosen, shunned[subset], is_at_max(subset)));
        Some(all)
    }

    pub fn shares(&self) -> SplitShares {
        let mut desired = vec![0; self.counts.len()];
        let by_ordinal = Vec::from_iter(self.members.iter().filter_map(|it| self.slot_by_ordinal(it.pod)));
        by_ordinal.iter().filter_map(|&slot| self.class.slots.subset(slot)).for_each(|at| desired[at] += 1);
        let others = self.class.slots.shares(self.members.len() - by_ordinal.len());
        let share = |at: usize| SubsetShare {
            name: self.class.split.name(at).to_owned(),
            current: self.counts[at],
            desired: desired[at] + others[at],
            pending: self.members.iter().filter(|it| it.subset == Some(at) && it.pod.is_unschedulable()).count(),
        };
        SplitShares((0..self.counts.len()).map(share).collect())
    }
}
