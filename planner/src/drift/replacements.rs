//! Where today's rules would let the replacements of many pods go, for choosing a pool's nodes.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;
use valet_api::Labels;

use super::incoming::before_valet;
use crate::admission::{self, Budget, FULL, MutationPlan};
use crate::catalog::{AdmissionAttributes, Catalog};
use crate::k8s::{NamespaceLabels, Owners, PodClass, SchedulingSpec};

/// For all the classes of one plan: about half a second.
const WORK: usize = 4 * FULL;

/// It takes a namespace whose labels it is not given to be in the webhook's scope.
pub(crate) struct Replacements<'a> {
    catalog: &'a Catalog,
    namespaces: HashMap<&'a str, &'a Labels>,
    /// By the address of the class, which the caller keeps alive.
    known: RefCell<HashMap<*const PodClass, Arc<SchedulingSpec>>>,
    budget: RefCell<Budget>,
}

impl<'a> Replacements<'a> {
    pub fn new(catalog: &'a Catalog, namespaces: NamespaceLabels<'a>) -> Self {
        let namespaces = namespaces.iter().copied().collect();
        Self { catalog, namespaces, known: RefCell::default(), budget: RefCell::new(Budget::new(WORK)) }
    }

    /// The pod's own fields stand in where its replacement would be refused, or cannot be worked out.
    pub fn spec_of(&self, class: &'a Arc<PodClass>) -> Arc<SchedulingSpec> {
        let admitted = || self.admit(class).map_or_else(|| class.spec.clone(), Arc::new);
        self.known.borrow_mut().entry(Arc::as_ptr(class)).or_insert_with(admitted).clone()
    }

    fn admit(&self, class: &PodClass) -> Option<SchedulingSpec> {
        static NO_LABELS: Labels = Labels::new();
        let budget = &mut *self.budget.borrow_mut();
        if class.is_stripped || budget.is_exhausted() {
            return None;
        }
        let labels = self.namespaces.get(&*class.namespace).copied();
        if labels.is_some_and(|labels| self.catalog.scope.skips(&class.namespace, labels, &class.labels).is_some()) {
            return None;
        }
        let pod = AdmissionAttributes::replacing(class, labels.unwrap_or(&NO_LABELS), &self.catalog.device_claims);
        let plan = MutationPlan::new(self.catalog, &pod, budget).ok()?;
        if plan.undecided.is_some() || (class.rules_annotation.is_none() && plan.sources().is_empty()) {
            return None;
        }
        let (incoming, _) = before_valet(class, &Owners::default(), true);
        admission::merge(&plan, &pod, &incoming, budget).ok().map(|spec| spec.node_constraints())
    }
}
