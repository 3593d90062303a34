//! The subsets that pods would be given which do not exist yet.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::census::{by_owner, classes};
use super::owner_pods::OwnerPods;
use super::view::SplitView;
use crate::cluster::{Pod, PodClass};
use crate::k8s::Uid;
use crate::scheduler::NodeShapes;

pub(crate) struct Subsets<'a> {
    view: SplitView<'a>,
    shapes: NodeShapes<'a>,
    owners: Vec<OwnerPods<'a>>,
    /// Of the coming pods, their owner's position.
    positions: HashMap<Uid, usize>,
    narrowed: HashMap<(*const PodClass, usize), Arc<PodClass>>,
}

pub(crate) struct Choice {
    pub wanted: usize,
    /// Where it would go, in this order, if it stayed unschedulable.
    pub fallbacks: Vec<usize>,
    /// The same if `wanted` could not keep its spread.
    pub others: Vec<usize>,
}

impl<'a> Subsets<'a> {
    /// The `coming` pods are not in the cluster.
    pub fn new(view: SplitView<'a>, coming: impl Iterator<Item = &'a Pod>) -> Self {
        let (mut by_namespace, mut owners) = (HashMap::<_, Vec<_>>::default(), Vec::new());
        for pod in coming.filter(|_| view.cluster.catalog.has_splits()) {
            by_namespace.entry(&pod.class.namespace).or_default().push(pod);
        }
        for (namespace, coming) in by_namespace {
            let owner_of = |pod: &'a Pod| pod.class.owner.as_ref().map(|owner| &*owner.uid);
            let theirs = HashSet::from_iter(coming.iter().copied().filter_map(owner_of));
            let all = Vec::from_iter(view.cluster.pods.in_namespace(namespace).map(Arc::as_ref));
            let labels = view.cluster.namespaces.labels_of(namespace);
            let classes = &mut classes(&view.cluster.catalog, &labels, all.len() + coming.len());
            let siblings = all.into_iter().filter(|pod| owner_of(pod).is_some_and(|owner| theirs.contains(owner)));
            owners.extend(by_owner(view, classes, siblings.chain(coming), &HashMap::default()));
        }
        let members =
            owners.iter().enumerate().flat_map(|(at, owner)| owner.members.iter().map(move |it| (it.pod, at)));
        let positions = members.filter(|(pod, _)| pod.node.is_none()).map(|(pod, at)| (pod.uid, at)).collect();
        Self { view, shapes: NodeShapes::new(&view.cluster.nodes), owners, positions, narrowed: HashMap::default() }
    }

    /// `None` for a pod that has no split, or that keeps all its subsets.
    pub fn choose(&self, pod: &Pod) -> Option<Choice> {
        let owner = &self.owners[*self.positions.get(&pod.uid)?];
        let (class, counts) = (&owner.class, &owner.counts);
        let allowed = owner.reachable_among(pod, &class.open, self.view, |volumes| {
            let shapes = self.shapes.for_all([], volumes, []);
            let reaching = shapes.choose(|node| volumes.iter().all(|volume| volume.is_reached_from(node)));
            reaching.positions().map(|at| &*self.view.cluster.nodes[at]).collect()
        });
        let mut others = owner.choices(pod, counts, &allowed, &vec![false; counts.len()])?;
        let (wanted, split) = (others.remove(0), &class.split.split);
        others.retain(|_| !class.prefers);
        let below_max =
            others.iter().copied().filter(|&at| split.fallback.is_some() && counts[at] < split.subsets[at].max);
        Some(Choice { wanted, fallbacks: below_max.collect(), others })
    }

    /// The pod as it would leave the gate.
    pub fn within(&mut self, pod: &Pod, subset: usize) -> Pod {
        let class = &self.owners[self.positions[&pod.uid]].class;
        let narrow = || {
            let (split, spec) = (&class.split, &pod.class.spec);
            let mut narrowed = PodClass::clone(&pod.class);
            narrowed.spec =
                Arc::new(if class.prefers { split.prefer(spec, subset) } else { split.narrow(spec, subset) });
            narrowed.before_subset = Some(spec.clone()).filter(|_| !spec.spread.is_empty() && !class.prefers);
            narrowed.subset = Some(split.name(subset).to_owned());
            Arc::new(narrowed)
        };
        pod.clone().with_class(self.narrowed.entry((Arc::as_ptr(&pod.class), subset)).or_insert_with(narrow).clone())
    }

    /// Counts the pod as given the subset.
    pub fn count(&mut self, pod: &Pod, subset: usize) {
        self.owners[self.positions[&pod.uid]].counts[subset] += 1;
    }
}
