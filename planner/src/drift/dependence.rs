//! Whether a pod needs a node's label.

use crate::k8s::{Fit, Node, SchedulingSpec};

/// Whether the pod's nodeSelector and required affinity match the node, and would not if it had `value` under `key`.
pub(crate) fn depends_on_label(spec: &SchedulingSpec, node: &Node, key: &str, value: Option<&str>) -> bool {
    let fit = Fit::new(spec).ignoring_taints(&|_| true);
    spec.reads_label(key) && !fit.with_label(key, value).fits(node) && fit.fits(node)
}
