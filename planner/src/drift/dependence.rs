//! Whether a pod needs a node's label.

use jiff::{SignedDuration, Timestamp};

use crate::catalog::Layout;
use crate::k8s::{Fit, Node, PodClass, SchedulingSpec, Taint};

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

/// Whether the node was leaving its pool before the pod came. It does not wait for such a pod.
pub(crate) fn came_in_spite_of_leaving(class: &PodClass, bound_at: Timestamp, node: &Node, layout: &Layout) -> bool {
    let key = &layout.keys.leaving;
    node.tainted_since(key).is_some_and(|tainted| {
        let is_deliberate = class.skipped_the_scheduler() || class.spec.tolerates(&Taint::new(key, "", "NoSchedule"));
        bound_at.duration_since(tainted) >= if is_deliberate { SignedDuration::ZERO } else { SCHEDULER_LAG }
    })
}
