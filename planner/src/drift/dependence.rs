//! Whether a pod needs a node's label.

use jiff::{SignedDuration, Timestamp};
use valet_api::keys::LEAVING_PREFIX;

use crate::catalog::{Catalog, Group, Layout};
use crate::cluster::{Node, PodClass};
use crate::k8s::{SchedulingSpec, Taint};
use crate::scheduler::Fit;

/// For this long after a taint is written, the scheduler may still bind a pod that does not tolerate it.
const SCHEDULER_LAG: SignedDuration = SignedDuration::from_secs(5);

/// Whether the pod's nodeSelector and required affinity match the node, and would not if it had `value` under `key`.
pub(crate) fn depends_on_label(spec: &SchedulingSpec, node: &Node, key: &str, value: Option<&str>) -> bool {
    let fit = Fit::new(spec).ignoring_taints(&|_| true);
    spec.reads_label(key) && !fit.with_label(key, value).fits(node) && fit.fits(node)
}

/// A node that leaves its pool gets the default's label or none, and a pod can shun either.
pub(crate) fn depends_on_membership(spec: &SchedulingSpec, node: &Node, layout: &Layout) -> bool {
    let key = &layout.keys.member;
    depends_on_label(spec, node, key, None)
        || layout.default.as_ref().is_some_and(|it| depends_on_label(spec, node, key, Some(&it.name)))
}

/// Whether the pod depends on the node's membership, and the pool that the node is bound for would not do either.
pub(crate) fn would_lose_label(spec: &SchedulingSpec, node: &Node, layout: &Layout, next_pool: Option<&str>) -> bool {
    depends_on_membership(spec, node, layout) && depends_on_label(spec, node, &layout.keys.member, next_pool)
}

/// The leaving taints of the node that wait for such a pod, each with its group.
pub(crate) fn held_up_by<'a>(
    spec: &'a SchedulingSpec,
    node: &'a Node,
    catalog: &'a Catalog,
) -> impl Iterator<Item = (&'a Taint, &'a Group)> {
    node.taints.iter().filter_map(|taint| {
        let group = catalog.group(taint.key.strip_prefix(LEAVING_PREFIX)?)?;
        let waits = match &*taint.effect {
            // Its value is the pool that the node is bound for.
            "PreferNoSchedule" => {
                would_lose_label(spec, node, &group.layout, Some(&*taint.value).filter(|pool| !pool.is_empty()))
            }
            _ => depends_on_membership(spec, node, &group.layout),
        };
        waits.then_some((taint, &**group))
    })
}

/// Whether the node was closed to new pods before this one came. It does not wait for such a pod.
pub(crate) fn came_in_spite_of_leaving(class: &PodClass, bound_at: Timestamp, node: &Node, layout: &Layout) -> bool {
    let key = &layout.keys.leaving;
    node.tainted_since(key, "NoSchedule").is_some_and(|tainted| {
        let is_deliberate = class.skipped_the_scheduler() || class.spec.tolerates(&Taint::new(key, "", "NoSchedule"));
        bound_at.duration_since(tainted) >= if is_deliberate { SignedDuration::ZERO } else { SCHEDULER_LAG }
    })
}
