//! Where today's rules would let the replacements of many pods go, for choosing a pool's nodes.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use foldhash::HashMap;

use super::replacement::Replacement;
use crate::admission::FULL;
use crate::cluster::{ClusterState, PodClass};
use crate::k8s::SchedulingSpec;

/// What one plan spends on admission at most: as much as four of the slowest reviews.
const MOST_WORK: usize = 4 * FULL;

pub(crate) struct Replacements<'a> {
    cluster: &'a ClusterState,
    /// By the address of the class, which the cluster keeps alive.
    known: RefCell<HashMap<*const PodClass, Arc<SchedulingSpec>>>,
    work: Cell<usize>,
}

impl<'a> Replacements<'a> {
    pub fn new(cluster: &'a ClusterState) -> Self {
        Self { cluster, known: RefCell::default(), work: Cell::new(0) }
    }

    /// The pod's own fields stand in where its replacement would be refused, or cannot be worked out.
    pub fn spec_of(&self, class: &'a Arc<PodClass>) -> Arc<SchedulingSpec> {
        let admitted = || self.admit(class).map_or_else(|| class.spec.clone(), Arc::new);
        self.known.borrow_mut().entry(Arc::as_ptr(class)).or_insert_with(admitted).clone()
    }

    fn admit(&self, class: &Arc<PodClass>) -> Option<SchedulingSpec> {
        if class.is_stripped || self.work.get() > MOST_WORK {
            return None;
        }
        let replacement = Replacement::of(self.cluster, class.clone(), None);
        self.work.update(|work| work + replacement.work);
        replacement.admitted.ok().filter(|_| !replacement.is_undecided).map(|spec| spec.node_constraints())
    }
}
