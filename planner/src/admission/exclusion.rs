//! Keeps a pod out of the exclusive pools that no cluster rule lets it into.

use std::collections::HashSet;
use std::sync::Arc;

use super::resolved_rule::ResolvedRule;
use crate::catalog::{AdmissionAttributes, ClosedPools, Miss, Source};
use crate::k8s::{Operator, Requirement, Values};

/// One group's exclusive pools, as a NotIn on its key.
pub(super) struct Exclusion {
    pub group: Arc<str>,
    pub not_in: Requirement,
}

impl Exclusion {
    pub fn source(&self) -> Source {
        Source::Group(self.group.clone())
    }
}

/// The pools of one group that a pod is kept out of, and those that it would be were they not only audited.
pub(super) struct ClosedToPod {
    pub exclusive: Option<Requirement>,
    pub audited: Option<Requirement>,
}

pub(super) fn closed_to(
    pod: &AdmissionAttributes,
    group: &str,
    pools: &ClosedPools,
    rules: &[ResolvedRule],
) -> Result<ClosedToPod, Miss> {
    if pod.is_mirror {
        return Err(Miss::MirrorPod);
    }
    if pod.is_daemon && pools.daemon_set_namespaces.iter().any(|open| open == "*" || open == pod.namespace) {
        return Err(Miss::DaemonSetNamespace);
    }
    let granted: HashSet<_> = rules.iter().flat_map(|rule| rule.grants(group)).collect();
    let not_in = |closed: &Values| {
        let barred: Values = closed.iter().filter(|pool| !granted.contains(pool)).collect();
        (!barred.is_empty()).then(|| Requirement::new(&pools.key, Operator::NotIn, barred))
    };
    match (not_in(&pools.exclusive), not_in(&pools.audited)) {
        (None, None) => Err(Miss::Granted),
        (exclusive, audited) => Ok(ClosedToPod { exclusive, audited }),
    }
}
