//! The pods that need each of a group's nodes to keep its label, and what a change of pool would do to the others.

use std::cell::OnceCell;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::{SignedDuration, Timestamp};

use super::as_member::AsMember;
use super::group_node::GroupNode;
use super::memory::NodeUse;
use super::snapshot::Snapshot;
use crate::catalog::{Layout, Membership};
use crate::cluster::{Kind, Node, PersistentVolume, Pod, PodClass, Pods, Storage};
use crate::drift::{Replacements, came_in_spite_of_leaving, depends_on_label, depends_on_membership, would_lose_label};
use crate::k8s::SchedulingSpec;
use crate::scheduler::{Fit, NodeShapes};

/// A StatefulSet's pod is missing for a moment between its deletion and its successor.
pub(super) const REMEMBERED: SignedDuration = SignedDuration::from_secs(60);

/// Orders members by the harm of giving them up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Dependents {
    /// Of the `pods`, those with a volume that no other member can reach.
    pub tied: usize,
    pub pods: usize,
    /// Some pod did depend on it within the last minute.
    pub is_recent: bool,
}

/// What it does to a node's running pods if it changes pool.
#[derive(Clone, Copy, Default)]
pub(super) struct Harm {
    /// How many more would be misplaced than are now. Negative: fewer.
    pub misplaced: isize,
    /// Whether any that is well placed now would be misplaced or evicted.
    pub hurts_any: bool,
}

pub(super) struct GroupPods<'a, 'p> {
    layout: &'a Layout,
    nodes: &'a [GroupNode<'a>],
    shapes: OnceCell<NodeShapes<'a>>,
    pub current: Option<&'p Pods>,
    /// Good enough to choose the node that does the least harm, but not to tell that a node is no longer needed.
    last_known: Option<&'p Pods>,
    /// `None` if the claims or the volumes cannot be read.
    storage: Option<&'p Storage>,
    replacements: &'a Replacements<'p>,
    /// For each node, the unscheduled pods that only it can take.
    stranded: Vec<usize>,
    /// For each node.
    uses: Vec<Option<NodeUse>>,
    dependents: Vec<OnceCell<Dependents>>,
    pools_in_use: OnceCell<HashSet<&'a str>>,
    pub now: Timestamp,
}

impl<'a, 'p> GroupPods<'a, 'p> {
    pub fn new(
        layout: &'a Layout,
        nodes: &'a [GroupNode<'a>],
        cluster: &Snapshot<'p>,
        replacements: &'a Replacements<'p>,
        earlier: &HashMap<String, NodeUse>,
        now: Timestamp,
    ) -> Self {
        let lacks_storage =
            cluster.state.lacks(Kind::PersistentVolumeClaim) || cluster.state.lacks(Kind::PersistentVolume);
        let mut pods = Self {
            layout,
            nodes,
            shapes: OnceCell::new(),
            current: cluster.pods,
            last_known: cluster.last_known_pods,
            storage: (!lacks_storage).then_some(&cluster.state.storage),
            replacements,
            stranded: Vec::new(),
            uses: Vec::new(),
            dependents: vec![OnceCell::new(); nodes.len()],
            pools_in_use: OnceCell::new(),
            now,
        };
        pods.stranded = pods.find_stranded();
        pods.uses = (0..nodes.len()).map(|at| pods.follow(at, earlier)).collect();
        pods
    }

    /// For the next plan.
    pub fn uses(&self) -> HashMap<String, NodeUse> {
        self.nodes
            .iter()
            .zip(&self.uses)
            .filter_map(|(node, used)| Some((node.object.name.clone(), (*used)?)))
            .collect()
    }

    fn follow(&self, at: usize, earlier: &HashMap<String, NodeUse>) -> Option<NodeUse> {
        let node = &self.nodes[at];
        let pool = node.membership.pool().map(|pool| &self.layout.pools[pool]);
        if pool.is_none() && node.drain.is_none() {
            return None;
        }
        let is_elastic = pool.is_some_and(|pool| pool.idle_limit.is_some());
        match earlier.get(&node.object.name).copied() {
            earlier if self.current.is_none() => earlier,
            _ if self.stranded[at] > 0 || self.bound(at).next().is_some() || self.awaits_successor(at) => {
                Some(NodeUse::Needed)
            }
            Some(NodeUse::Needed) => Some(NodeUse::NeededUntil(self.now)),
            Some(NodeUse::NeededUntil(time)) if !is_elastic && self.now.duration_since(time).abs() >= REMEMBERED => {
                None
            }
            None if is_elastic => Some(NodeUse::IdleSince(self.now)),
            earlier => earlier,
        }
    }

    /// When a pod last depended on the node, which may be now.
    pub fn needed_until(&self, at: usize) -> Option<Timestamp> {
        match self.uses[at]? {
            NodeUse::Needed => Some(self.now),
            NodeUse::NeededUntil(time) => Some(time.min(self.now)),
            NodeUse::IdleSince(_) => None,
        }
    }

    pub fn is_needed(&self, at: usize) -> bool {
        self.uses[at] == Some(NodeUse::Needed)
    }

    pub fn idle_since(&self, at: usize) -> Option<Timestamp> {
        match self.uses[at]? {
            NodeUse::Needed => None,
            NodeUse::NeededUntil(time) | NodeUse::IdleSince(time) => Some(time.min(self.now)),
        }
    }

    /// Whether the node could not get this membership until some pods are gone.
    pub fn must_drain(&self, at: usize, to: Membership) -> bool {
        let node = &self.nodes[at];
        match node.drain {
            None => false,
            // The pool may have been renamed, and then its pods have no other node to go to.
            Some(_) if node.membership == Membership::Dropped && to.pool().is_some() => false,
            Some(drain) if drain.is_soft => {
                let loses_label =
                    |class: &PodClass| would_lose_label(&class.spec, node.object, self.layout, self.layout.label(to));
                self.stranded[at] > 0
                    || self.awaits_successor(at)
                    || self.bound(at).any(|pod| kept_class(pod).is_none_or(|class| loses_label(class)))
            }
            Some(_) => self.is_needed(at),
        }
    }

    /// Whether pods depend on any node with this one's label, or just did. More of them may then be on their way.
    pub fn is_pool_in_use(&self, at: usize) -> bool {
        let label = |at: usize| self.nodes[at].object.label(&self.layout.keys.member);
        let in_use = || (0..self.nodes.len()).filter(|&at| self.needed_until(at).is_some()).filter_map(label).collect();
        label(at).is_some_and(|pool| self.pools_in_use.get_or_init(in_use).contains(pool))
    }

    /// Whether the pods have been listed at some time.
    pub fn were_known(&self) -> bool {
        self.last_known.is_some()
    }

    pub fn dependents(&self, at: usize) -> Dependents {
        let Some(until) = self.needed_until(at) else { return Dependents::default() };
        *self.dependents[at].get_or_init(|| {
            let (stranded, is_recent) = (self.stranded[at], self.now.duration_since(until) < REMEMBERED);
            let tied = self.workload(at).filter(|pod| self.is_tied(pod, at)).count();
            Dependents { tied: stranded + tied, pods: stranded + self.bound(at).count(), is_recent }
        })
    }

    /// The pods on the node that depend on its label.
    pub fn bound(&self, at: usize) -> impl Iterator<Item = &'p Pod> {
        self.workload(at).filter(move |pod| pod.is_active() && self.depends(pod, at))
    }

    fn workload(&self, at: usize) -> impl Iterator<Item = &'p Pod> + use<'p> {
        self.last_known.map(|pods| pods.on(self.nodes[at].object).of_workloads()).into_iter().flatten()
    }

    /// A pod with a claim may take minutes to stop, and its successor may need the node then. On a node that is not
    /// Ready, it would never finish stopping.
    fn awaits_successor(&self, at: usize) -> bool {
        self.nodes[at].object.is_ready()
            && self.workload(at).any(|pod| !pod.is_active() && !self.limiting(pod).is_empty() && self.depends(pod, at))
    }

    fn depends(&self, pod: &Pod, at: usize) -> bool {
        let (node, layout) = (self.nodes[at].object, self.layout);
        kept_class(pod).is_none_or(|class| {
            depends_on_membership(&class.spec, node, layout)
                && !came_in_spite_of_leaving(class, pod.bound_at(), node, layout)
        })
    }

    /// Its volumes that not every node can reach.
    pub fn limiting(&self, pod: &Pod) -> Vec<Arc<PersistentVolume>> {
        self.storage.map(|storage| storage.limiting(pod)).unwrap_or_default()
    }

    fn is_tied(&self, pod: &Pod, at: usize) -> bool {
        let volumes = self.limiting(pod);
        let is_alone = |spec| self.reaching(spec, &volumes, true, 2).into_iter().all(|other| other == at);
        !volumes.is_empty() && self.depends(pod, at) && kept_class(pod).is_some_and(|class| is_alone(&class.spec))
    }

    /// Of the group's nodes.
    fn shapes(&self) -> &NodeShapes<'a> {
        self.shapes.get_or_init(|| NodeShapes::new(self.nodes.iter().map(|node| node.object)))
    }

    /// At `most` so many of the nodes with the group's label that the pod's labels and volumes allow.
    fn reaching(
        &self,
        spec: &SchedulingSpec,
        volumes: &[Arc<PersistentVolume>],
        available: bool,
        most: usize,
    ) -> Vec<usize> {
        let (fit, key) = (Fit::new(spec).with_volumes(volumes).ignoring_taints(&|_| true), &*self.layout.keys.member);
        let passes = |node: &Node| node.is_available() == available && node.label(key).is_some() && fit.fits(node);
        self.shapes().for_all([spec], volumes, [key]).choose(passes).positions().take(most).collect()
    }

    fn find_stranded(&self) -> Vec<usize> {
        let (mut stranded, key) = (vec![0; self.nodes.len()], &self.layout.keys.member);
        let pending = self.current.into_iter().flat_map(Pods::unschedulable);
        for pod in pending.filter(|pod| !pod.lasting_claims().is_empty() && pod.class.spec.reads_label(key)) {
            let (spec, volumes) = (&pod.class.spec, self.storage.map(|storage| storage.limiting(pod)));
            if volumes.as_ref().is_some_and(Vec::is_empty) {
                continue;
            }
            let reaching =
                |available, most| self.reaching(spec, volumes.as_deref().unwrap_or_default(), available, most);
            let available = reaching(true, 2);
            let needed = match available.len() {
                2.. if volumes.is_some() => continue,
                1 if volumes.is_some() => available,
                _ => reaching(false, usize::MAX),
            };
            for at in needed.into_iter().filter(|&at| depends_on_membership(spec, self.nodes[at].object, self.layout)) {
                stranded[at] += 1;
            }
        }
        stranded
    }

    pub fn harm(&self, at: usize, to: Membership) -> Harm {
        let (node, mut harm) = (&self.nodes[at], Harm::default());
        if !node.occupancy.has_workload_pods {
            return harm;
        }
        let [before, after] = [node.membership, to].map(|membership| AsMember::new(self.layout, membership));
        for pod in self.workload(at).filter(|pod| pod.is_active()) {
            let Some(class) = kept_class(pod) else {
                harm = Harm { misplaced: harm.misplaced + 1, hurts_any: true };
                continue;
            };
            let replacement = self.replacements.spec_of(class);
            let is_tolerated = |state: &AsMember| state.is_tolerated(&replacement) && !state.evicts(&class.spec);
            // Most pods are indifferent to the pool, and then it does not matter whether they are well placed.
            let may_matter = replacement.reads_label(&after.key) || is_tolerated(&before) != is_tolerated(&after);
            let is_placed = |state| may_matter && is_tolerated(state) && state.allows(&replacement, node.object);
            let (was, is) = (is_placed(&before), is_placed(&after));
            harm.misplaced += isize::from(was) - isize::from(is);
            let loses_label = depends_on_label(&class.spec, node.object, &after.key, after.value.as_deref());
            harm.hurts_any |= (was && !is) || loses_label || (after.evicts(&class.spec) && !before.evicts(&class.spec));
        }
        harm
    }
}

/// `None` if it was too large to keep. Such a pod may depend on any label.
fn kept_class(pod: &Pod) -> Option<&Arc<PodClass>> {
    Some(&pod.class).filter(|class| !class.is_stripped)
}
