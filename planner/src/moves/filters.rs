//! Which of a node's taints count against a replacement, for each question that is asked of it.

use valet_api::keys::LEAVING_PREFIX;

use crate::catalog::{Catalog, Keys};
use crate::cluster::Node;
use crate::drift::held_up_by;
use crate::k8s::{NODE_TAINT_PREFIX, SchedulingSpec, Taint};
use crate::scheduler::Fit;

/// A node's condition or a cordon is no part of where the rules let a pod go.
pub(super) fn fits_once_available(catalog: &Catalog, fit: Fit, node: &Node) -> bool {
    let is_passing = |it: &Taint| it.key.starts_with(NODE_TAINT_PREFIX) || Keys::packing_group_of(it, node).is_some();
    let is_awaited = |it: &Taint| catalog.groups().any(|group| group.layout.startup_taint.as_ref() == Some(&it.key));
    fit.ignoring_taints(&|taint| is_passing(taint) || is_awaited(taint)).fits(node)
}

/// Whether the labels of the node and the taints of its pools allow such a pod.
pub(super) fn pools_allow(catalog: &Catalog, spec: &SchedulingSpec, node: &Node) -> bool {
    Fit::new(spec).ignoring_taints(&|taint| !is_a_pools(catalog, taint)).fits(node)
}

/// The PreferNoSchedule taint of a node that waits for such pods before it leaves its pool. The scheduler may still put one
/// there, but favours any other node.
pub(super) fn steering_away<'a>(catalog: &'a Catalog, spec: &'a SchedulingSpec, node: &'a Node) -> Option<&'a Taint> {
    let mut taints = held_up_by(spec, node, catalog).map(|(taint, _)| taint);
    taints.find(|taint| taint.effect == "PreferNoSchedule" && !spec.tolerations.iter().any(|it| it.tolerates(taint)))
}

pub(super) fn is_a_pools(catalog: &Catalog, taint: &Taint) -> bool {
    taint.key.starts_with(LEAVING_PREFIX) || catalog.group_of_key(&taint.key).is_some()
}
