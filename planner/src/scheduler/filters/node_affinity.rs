//! NodeAffinity: the nodeSelector, and the required node affinity.

use super::{Filter, Findings};
use crate::cluster::Pod;
use crate::k8s::{NodeLabels, Requirement, SchedulingSpec, Term};
use crate::scheduler::{FilterFailure, Simulation};

pub(super) fn prepare<'f>(_: &'f Simulation, pod: &'f Pod) -> Option<Filter<'f>> {
    Some(Box::new(|info, findings| check(&pod.class.spec, (&*info.node).into(), findings)))
}

pub(in crate::scheduler) fn check(spec: &SchedulingSpec, node: NodeLabels, findings: &mut Findings) {
    for (key, value) in spec.node_selector.iter().filter(|(key, value)| node.get(key) != Some(value)) {
        findings.fail(|| FilterFailure::NodeSelector(Requirement::equals(key, value)));
    }
    let terms = spec.terms();
    if !findings.is_settled() && !terms.is_empty() && !terms.iter().any(|term| term.matches(node)) {
        findings.fail_all(|| unmet_of_closest(terms, node));
    }
}

fn unmet_of_closest(terms: &[Term], node: NodeLabels) -> Vec<FilterFailure> {
    let unmet = terms.iter().filter(|term| !term.is_empty()).map(|term| Vec::from_iter(term.unmet(node)));
    match unmet.min_by_key(Vec::len) {
        Some(unmet) => unmet.into_iter().cloned().map(FilterFailure::NodeAffinity).collect(),
        None => vec![FilterFailure::EmptyTerm],
    }
}
