//! A node as it would be with another membership.

use std::sync::Arc;

use crate::catalog::{Layout, Membership};
use crate::cluster::{Node, PersistentVolume};
use crate::k8s::{SchedulingSpec, Taint};
use crate::scheduler::Fit;

/// The label and the taint that go with a membership.
#[derive(Clone, Debug)]
pub(crate) struct AsMember {
    pub(super) key: String,
    pub(super) value: Option<String>,
    taint: Option<Taint>,
    leaving_key: String,
}

impl AsMember {
    pub(super) fn new(layout: &Layout, membership: Membership) -> Self {
        let key = &layout.keys.member;
        let taint = layout.taint(membership).map(|(value, effect)| Taint::new(key, value, effect));
        Self {
            key: key.clone(),
            value: layout.pool(membership).map(|pool| pool.name.clone()),
            taint,
            leaving_key: layout.keys.leaving.clone(),
        }
    }

    /// The node as it would be with this membership.
    pub fn applied_to(&self, node: &Node) -> Node {
        let mut member = node.clone();
        member.labels.remove(&self.key);
        member.labels.extend(self.value.clone().map(|value| (self.key.clone(), value)));
        let others = node.taints.iter().filter(|taint| taint.key != self.key && taint.key != self.leaving_key);
        member.set_taints(others.chain(&self.taint).cloned().collect());
        member
    }

    /// Whether the pod could be on the node if it had this membership, whatever its other taints.
    pub fn allows(&self, spec: &SchedulingSpec, node: &Node) -> bool {
        self.fits(spec, &[], node, &|_| true)
    }

    /// The same with its volumes, and with those of the other taints that are not ignored.
    pub fn fits(
        &self,
        spec: &SchedulingSpec,
        volumes: &[Arc<PersistentVolume>],
        node: &Node,
        is_ignored: &dyn Fn(&Taint) -> bool,
    ) -> bool {
        let fit = Fit::new(spec).with_volumes(volumes).with_label(&self.key, self.value.as_deref());
        self.is_tolerated(spec) && fit.ignoring_taints(&|taint| taint.key == self.key || is_ignored(taint)).fits(node)
    }

    pub(super) fn is_tolerated(&self, spec: &SchedulingSpec) -> bool {
        self.taint.as_ref().is_none_or(|taint| spec.tolerates(taint))
    }

    pub(super) fn evicts(&self, spec: &SchedulingSpec) -> bool {
        self.taint.as_ref().is_some_and(|taint| spec.is_evicted_by(taint))
    }
}
