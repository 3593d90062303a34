//! Sorts pods by their owner and split.

use std::rc::Rc;

use foldhash::HashMap;
use jiff::Timestamp;
use valet_api::Labels;

use super::class::Classes;
use super::memory::{SplitMemory, Written};
use super::owner_pods::{Member, OwnerPods, SplitShares};
use super::view::SplitView;
use crate::admission::{Budget, allowance_for};
use crate::catalog::{Catalog, RuleId};
use crate::cluster::{Pod, PodClass, Workload};
use crate::drift::{Drift, SubsetChange};
use crate::k8s::Uid;

pub(super) fn classes<'a>(catalog: &'a Catalog, labels: &'a Labels, pods: usize) -> Classes<'a> {
    Classes::new(catalog, labels, Budget::new(allowance_for(pods)))
}

/// The active `pods` are of one namespace, and count as the `writes` will leave them.
pub(super) fn by_owner<'a>(
    view: SplitView,
    classes: &mut Classes,
    pods: impl Iterator<Item = &'a Pod>,
    writes: &HashMap<Uid, Written>,
) -> Vec<OwnerPods<'a>> {
    let (mut all, mut positions) = (Vec::<OwnerPods>::new(), HashMap::default());
    // A pod that is being replaced leaves its slot to its replacement.
    for pod in pods.filter(|pod| pod.replaced.is_none()) {
        let Some(class) = classes.of(pod).split else { continue };
        let owner = pod.class.owner.as_ref().map(|owner| &*owner.uid).ok_or(pod.uid);
        let at = *positions.entry((owner, Rc::as_ptr(&class.slots))).or_insert_with(|| {
            all.push(OwnerPods::new(class.clone(), workload_of(pod)));
            all.len() - 1
        });
        let (name, slot) = match writes.get(&pod.uid).and_then(|written| written.place.as_ref()) {
            Some((subset, slot)) => (Some(&**subset), *slot),
            None if pod.gated_version().is_some() => (None, 0),
            None => (pod.class.subset.as_deref(), pod.slot),
        };
        let named = name.and_then(|name| class.split.split.position(name));
        let subset = all[at].subset_of(named, pod.node.as_deref().and_then(|name| view.cluster.node(name)));
        subset.into_iter().for_each(|subset| all[at].counts[subset] += 1);
        all[at].members.push(Member { pod, subset, slot });
    }
    all.iter_mut().for_each(|owner| owner.members.sort_by_key(|it| (it.pod.created(), &it.pod.name)));
    all
}

fn workload_of(pod: &Pod) -> Workload {
    let PodClass { namespace, owner, .. } = &*pod.class;
    let (kind, name) = owner.as_ref().map_or(("Pod", &*pod.name), |owner| (&owner.kind, &owner.name));
    let (kind, name) = pod.deployment_name().map_or((kind, name), |name| ("Deployment", name));
    Workload { namespace: namespace.clone(), kind: kind.to_owned(), name: name.to_owned() }
}

/// Where the pods of a whole cluster stand with their splits.
#[derive(Default)]
pub(crate) struct Census {
    pods: HashMap<Uid, Standing>,
    pub owners: Vec<OwnerSplit>,
    /// When the next shunned subset may be tried again.
    pub changes_at: Option<Timestamp>,
}

pub(crate) struct OwnerSplit {
    pub workload: Workload,
    pub rule: RuleId,
    pub shares: SplitShares,
    pub shunned: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct Standing {
    /// Its position among the `owners`.
    pub owner: usize,
    pub subset: Option<usize>,
    /// The subset that its replacement would have to stay in.
    pub next: Option<usize>,
    /// For a pod that is off its split, the subset that it should be in.
    pub belongs_in: Option<usize>,
}

impl Census {
    /// Without a `memory`, the rules' status says which subsets are shunned.
    pub fn new(view: SplitView, memory: Option<&SplitMemory>) -> Self {
        let mut census = Self::default();
        if !view.cluster.catalog.has_splits() {
            return census;
        }
        let stored =
            if memory.is_none() { SplitMemory::from_statuses(&view.cluster.catalog) } else { SplitMemory::default() };
        for namespace in view.cluster.pods.namespaces() {
            let pods = Vec::from_iter(
                view.cluster.pods.in_namespace(namespace).map(AsRef::as_ref).filter(|pod: &&Pod| pod.is_active()),
            );
            let labels = view.cluster.namespaces.labels_of(namespace);
            let classes = &mut classes(&view.cluster.catalog, &labels, pods.len());
            let shuns = memory.unwrap_or(&stored).shuns(namespace);
            let ends = shuns.into_iter().flat_map(|all| all.0.values()).map(|shun| shun.until);
            census.changes_at = ends.filter(|time| *time > view.now).chain(census.changes_at).min();
            for owner in by_owner(view, classes, pods.iter().copied(), &HashMap::default()) {
                census.add(&owner, &owner.shunned(shuns, view), view);
            }
        }
        census
    }

    fn add(&mut self, pods: &OwnerPods, shunned: &[bool], view: SplitView) {
        let (owner, class) = (self.owners.len(), &pods.class);
        for member @ Member { pod, subset, .. } in &pods.members {
            let allowed = pods.reachable(pod, &class.open, view);
            let next = pods.choose(pod, &pods.counts_without(member), &allowed, shunned).filter(|_| !class.prefers);
            self.pods.insert(pod.uid, Standing { owner, subset: *subset, next, belongs_in: None });
        }
        for (pod, _, to) in pods.surplus(view) {
            self.pods.entry(pod.uid).and_modify(|standing| standing.belongs_in = Some(to));
        }
        let names = (0..shunned.len()).filter(|&at| shunned[at]).map(|at| class.split.name(at).to_owned());
        let (workload, rule) = (pods.workload.clone(), class.split.rule.clone());
        self.owners.push(OwnerSplit { workload, rule, shares: pods.shares(), shunned: names.collect() });
    }

    pub fn standing(&self, pod: &Pod) -> Option<Standing> {
        self.pods.get(&pod.uid).copied()
    }

    pub fn subset_name(&self, standing: Standing, subset: usize) -> String {
        self.owners[standing.owner].shares.0[subset].name.clone()
    }

    pub fn off_split(&self, pod: &Pod) -> Option<Drift> {
        let standing = self.standing(pod)?;
        let [from, to] = [standing.subset?, standing.belongs_in?].map(|at| self.subset_name(standing, at));
        Some(Drift::OffSplit(SubsetChange { rule: self.owners[standing.owner].rule.clone(), from, to }))
    }
}
