//! A node as it would be with another membership.

use crate::catalog::{Layout, Membership};
use crate::k8s::{Fit, Node, PersistentVolume, SchedulingSpec, Taint};

/// The label and the taint that go with a membership.
#[derive(Clone, Debug)]
pub(crate) struct AsMember {
    pub(super) key: String,
    pub(super) value: Option<String>,
    taint: Option<Taint>,
}

impl AsMember {
    pub(super) fn new(layout: &Layout, membership: Membership) -> Self {
        let key = &layout.keys.member;
        let taint = layout.taint(membership).map(|(value, effect)| Taint::new(key, value, effect));
        Self { key: key.clone(), value: layout.pool(membership).map(|pool| pool.name.clone()), taint }
    }

    /// The node as it would be with this membership.
    pub fn applied_to(&self, node: &Node) -> Node {
        let mut member = node.clone();
        member.labels.remove(&self.key);
        member.labels.extend(self.value.clone().map(|value| (self.key.clone(), value)));
        member.set_taints(node.taints.iter().filter(|it| it.key != self.key).chain(&self.taint).cloned().collect());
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
        volumes: &[PersistentVolume],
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
        self.taint.as_ref().filter(|taint| taint.effect == "NoExecute").is_some_and(|taint| {
            spec.tolerations.iter().find(|it| it.tolerates(taint)).is_none_or(|it| it.toleration_seconds.is_some())
        })
    }
}
