//! Sorts pods by their owner and split.

use std::rc::Rc;

use foldhash::HashMap;
use jiff::Timestamp;
use valet_api::Labels;

use super::class::{ClassSplit, Classes};
use super::memory::{Place, SplitMemory, Written};
use super::owner_pods::{Member, OwnerPods, SplitShares};
use super::placer::Placer;
use super::surplus;
use super::view::SplitView;
use crate::admission::{Budget, LostSplit, allowance_for};
use crate::catalog::{Catalog, RuleId};
use crate::cluster::{Pod, Workload};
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
            let first_ordinal = view.cluster.owners.of(&pod.class).map_or(0, |owner| owner.first_ordinal);
            all.push(OwnerPods::new(class.clone(), workload_of(pod, view), first_ordinal));
            all.len() - 1
        });
        let (named, slot) = match writes.get(&pod.uid).and_then(|written| written.place.as_ref()) {
            Some(Place { subset, slot, spot }) => {
                all[at].spots.extend(spot.clone().map(|spot| (pod.uid, spot)));
                (class.split.split.position(subset), *slot)
            }
            None if pod.gated_version().is_some() => (None, 0),
            None => (given_subset(pod, &class, &mut classes.budget), pod.slot),
        };
        let subset = all[at].subset_of(named, pod.node.as_deref().and_then(|name| view.cluster.node(name)));
        subset.into_iter().for_each(|subset| all[at].counts[subset] += 1);
        all[at].members.push(Member { pod, subset, slot });
    }
    all.iter_mut().for_each(|owner| owner.members.sort_by_key(|it| (it.pod.created(), &it.pod.name)));
    all
}

/// By its label. If the subset has been renamed since, a pod that has no node yet is known by what it requires.
fn given_subset(pod: &Pod, class: &ClassSplit, budget: &mut Budget) -> Option<usize> {
    let by_name = class.split.split.position(pod.subset()?);
    if by_name.is_some() || pod.node.is_some() {
        return by_name;
    }
    class.split.open_to(&pod.class.spec, budget).ok()?.iter().position(|is_open| *is_open)
}

/// The topmost owner. A Deployment is known by its ReplicaSet's name, also before that has been read.
fn workload_of(pod: &Pod, view: SplitView) -> Workload {
    let known = view.cluster.workload_of(pod);
    match pod.deployment_name().filter(|_| known.kind == "ReplicaSet") {
        Some(name) => Workload { kind: "Deployment".to_owned(), name: name.to_owned(), ..known },
        None => known,
    }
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
    pub overrides: Vec<LostSplit>,
    /// How many pods a hard spread constraint keeps off the split.
    pub kept_by_spread: usize,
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
    /// That subset is below its `min`.
    pub is_below_min: bool,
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
        let mut placer = Placer::new(view.cluster);
        for namespace in view.cluster.pods.namespaces() {
            let pods = Vec::from_iter(
                view.cluster.pods.in_namespace(namespace).map(AsRef::as_ref).filter(|pod: &&Pod| pod.is_active()),
            );
            let labels = view.cluster.namespaces.labels_of(namespace);
            let classes = &mut classes(&view.cluster.catalog, &labels, pods.len());
            let shuns = memory.unwrap_or(&stored).shuns(namespace);
            let ends = shuns.into_iter().flat_map(|all| all.0.values()).map(|shun| shun.until);
            census.changes_at = ends.filter(|time| *time > view.now).chain(census.changes_at).min();
            placer.allow(pods.len());
            for owner in by_owner(view, classes, pods.iter().copied(), &HashMap::default()) {
                census.add(&owner, &owner.shunned(shuns, view), &mut placer, view);
            }
        }
        census
    }

    fn add(&mut self, pods: &OwnerPods, shunned: &[bool], placer: &mut Placer, view: SplitView) {
        let (owner, class) = (self.owners.len(), &pods.class);
        for member @ Member { pod, subset, .. } in &pods.members {
            let allowed = pods.reachable(pod, &class.open, view);
            let next = pods.choose(pod, &pods.counts_without(member), &allowed, shunned).filter(|_| !class.prefers);
            self.pods.insert(pod.uid, Standing { owner, subset: *subset, next, belongs_in: None, is_below_min: false });
        }
        let surplus = surplus::find(pods, placer, view);
        for (pod, to) in surplus.pods {
            self.pods.entry(pod.uid).and_modify(|standing| {
                (standing.belongs_in, standing.is_below_min) = (Some(to), pods.is_below_min(to, &pods.counts));
            });
        }
        let names = (0..shunned.len()).filter(|&at| shunned[at]).map(|at| class.split.name(at).to_owned());
        let (workload, rule) = (pods.workload.clone(), class.split.rule.clone());
        self.owners.push(OwnerSplit {
            workload,
            rule,
            shares: pods.shares(),
            shunned: names.collect(),
            overrides: class.overrides.clone(),
            kept_by_spread: surplus.kept_by_spread,
        });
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
        let rule = self.owners[standing.owner].rule.clone();
        Some(Drift::OffSplit(SubsetChange { rule, from, to, is_below_min: standing.is_below_min }))
    }
}
