//! How today's rules split the pods of one class.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use valet_api::Labels;

use super::slots::Slots;
use crate::admission::{self, Budget, LostSplit, MutationPlan, ResolvedSplit};
use crate::catalog::{AdmissionAttributes, Catalog, RuleId, Source};
use crate::cluster::{Owners, Pod, PodClass};
use crate::drift::before_valet;
use crate::k8s::SchedulingSpec;

/// For some volumes, by a hash of their terms: whether a node of each subset reaches them all.
type Reached = Rc<RefCell<HashMap<u64, Vec<bool>>>>;

/// The weight of each subset, if it is open.
type OpenWeights = Vec<Option<u32>>;

pub(super) struct ClassSplit {
    pub split: ResolvedSplit,
    /// What today's rules make of such a pod, with the union of the subsets.
    pub admitted: Arc<SchedulingSpec>,
    pub overrides: Vec<LostSplit>,
    /// For each subset, whether a new pod of the class could go there.
    pub open: Vec<bool>,
    pub slots: Rc<Slots>,
    pub reached: Reached,
    /// Its pods only prefer their subset, since falling back by an eviction could fail their owner.
    pub prefers: bool,
    /// Its owner takes no harm from the eviction of a Pending pod.
    pub is_replaceable: bool,
}

#[derive(Clone)]
pub(super) struct Verdict {
    /// `None` for pods that get no gate.
    pub split: Option<Rc<ClassSplit>>,
    /// The webhook applied the same rules. If not, it may know of a change that is still on its way here.
    pub is_as_admitted: bool,
}

/// For one namespace, and within a budget of work. Beyond that, pods count as having no split.
pub(super) struct Classes<'a> {
    catalog: &'a Catalog,
    namespace_labels: &'a Labels,
    reads_identity: bool,
    /// Each class is kept, so that no other gets its address.
    known: HashMap<*const PodClass, (Arc<PodClass>, Verdict)>,
    slots: HashMap<(RuleId, OpenWeights), (Rc<Slots>, Reached)>,
    pub budget: Budget,
}

impl<'a> Classes<'a> {
    pub fn new(catalog: &'a Catalog, namespace_labels: &'a Labels, budget: Budget) -> Self {
        let (reads_identity, known, slots) = (catalog.reads_pod_identity(), HashMap::default(), HashMap::default());
        Self { catalog, namespace_labels, reads_identity, known, slots, budget }
    }

    pub fn of(&mut self, pod: &Pod) -> Verdict {
        let class = if self.reads_identity { pod.exact_class() } else { pod.class.clone() };
        if let Some((_, verdict)) = self.known.get(&Arc::as_ptr(&class)) {
            return verdict.clone();
        }
        let verdict = self.judge(&class);
        self.known.insert(Arc::as_ptr(&class), (class, verdict.clone()));
        verdict
    }

    fn judge(&mut self, class: &PodClass) -> Verdict {
        let labels = self.namespace_labels;
        let pod = AdmissionAttributes::replacing(class, labels, &self.catalog.device_claims);
        let is_known =
            !class.is_stripped && self.catalog.scope.skips(&class.namespace, labels, &class.labels).is_none();
        let Some(plan) = is_known.then(|| MutationPlan::new(self.catalog, &pod, &mut self.budget).ok()).flatten()
        else {
            return Verdict { split: None, is_as_admitted: false };
        };
        let recorded = Source::parse_list(class.rules_annotation.as_deref().unwrap_or_default(), &class.namespace);
        let split = self.split(&plan, &pod, class).map(Rc::new);
        Verdict { is_as_admitted: split.is_some() && recorded == plan.sources(), split }
    }

    fn split(&mut self, plan: &MutationPlan, pod: &AdmissionAttributes, class: &PodClass) -> Option<ClassSplit> {
        let mut split = plan.split.clone().filter(|_| pod.may_be_gated())?;
        split.tune(class.weights_annotation.as_deref());
        let (incoming, _) = before_valet(class, &Owners::default(), true);
        let admitted = admission::merge(plan, pod, &incoming, &mut self.budget).ok()?;
        let open = split.open_to(&admitted, &mut self.budget).ok().filter(|open| open.contains(&true))?;
        let weights = split.split.subsets.iter().zip(&open).map(|(subset, is_open)| is_open.then_some(subset.weight));
        let key = (split.rule.clone(), weights.collect());
        let new = || (Rc::new(Slots::new(split.split.clone(), open.clone())), Reached::default());
        let (slots, reached) = self.slots.entry(key).or_insert_with(new).clone();
        Some(ClassSplit {
            prefers: split.is_only_preferred_by(pod),
            is_replaceable: pod.is_replaceable,
            admitted: Arc::new(admitted),
            overrides: plan.lost_splits(),
            split,
            open,
            slots,
            reached,
        })
    }
}
