//! TaintToleration, and NodeUnschedulable, which takes a cordon for a taint.

use super::{Filter, Findings};
use crate::cluster::{Node, Pod};
use crate::k8s::{SchedulingSpec, Taint};
use crate::scheduler::{FilterFailure, Simulation};

pub(super) fn prepare<'f>(simulation: &'f Simulation, pod: &'f Pod) -> Option<Filter<'f>> {
    Some(Box::new(|info, findings| {
        check(&pod.class.spec, &info.node, &|taint| simulation.ignores(taint, &info.node), findings);
    }))
}

pub(in crate::scheduler) fn check(
    spec: &SchedulingSpec,
    node: &Node,
    is_ignored: &dyn Fn(&Taint) -> bool,
    findings: &mut Findings,
) {
    for taint in node.scheduling_taints().filter(|taint| !spec.tolerates(taint) && !is_ignored(taint)) {
        findings.fail(|| FilterFailure::Taint(taint.clone()));
    }
}
