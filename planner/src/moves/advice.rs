//! How a person can have a pod replaced, without breaking a budget, taking a workload to zero or wedging a DaemonSet.

use std::sync::Arc;

use valet_api::v1alpha1::Inclusion;

use super::blocker::Blocker;
use super::checks::{Checker, Method};
use super::protections::wishes_to_stay;
use super::workloads::WorkloadPods;
use crate::cluster::{Kind, Pod, Rollout};
use crate::drift::{Drift, Violation};

#[derive(Clone, Debug, PartialEq)]
pub enum Restart {
    /// `kubectl rollout restart`.
    Rollout,
    /// `valetctl evict`.
    Evict,
    /// Delete the Pending pods, and their controller replaces them.
    DeletePods,
    /// Delete the Pending pod and apply it again, since nothing recreates it.
    DeleteAndApply,
    /// The DaemonSet's namespace has to be among this group's `daemonSetNamespaces`.
    AdmitDaemonSet(Arc<str>),
    /// Nothing is safe until this has changed.
    Blocked(Blocker),
}

impl Restart {
    /// `obstacle` is what keeps its replacement off every node, and `method` what `valetctl evict` would do.
    pub(super) fn of(
        pod: &Pod,
        drift: Option<&Drift>,
        obstacle: Option<&Blocker>,
        method: &Result<Method, Blocker>,
        workload: &WorkloadPods,
        checker: &Checker,
    ) -> Self {
        if let Some(risk) = checker.view.data_at_risk(pod) {
            return Self::Blocked(Blocker::DataAtRisk(risk));
        }
        let (state, wish) = (workload.state().unwrap_or_default(), wishes_to_stay(pod, checker.view.now).next());
        match (drift, obstacle) {
            (Some(Drift::Misplaced(violations)), _) if pod.class.has_daemon_set_owner() => {
                let group = violations.iter().find_map(|violation| match violation {
                    Violation::ExclusivePool(group) if pod.class.is_daemon() => Some(group.clone()),
                    _ => None,
                });
                group.map_or(Self::Blocked(Blocker::DaemonSet), Self::AdmitDaemonSet)
            }
            (Some(Drift::Held(_)), obstacle) if obstacle.is_none_or(Blocker::may_be_tried) => {
                let pending = workload.pods.partition_point(|pod| pod.node.is_none());
                let is_all_pending = pending == workload.pods.len();
                match pod.class.owner {
                    _ if wish.is_some() => Self::Blocked(Blocker::NotIncluded(Inclusion::OptedOut)),
                    None => Self::DeleteAndApply,
                    Some(_) if !workload.survives_evictions(pending) => Self::Blocked(Blocker::JobWouldFail),
                    Some(_)
                        if workload.is_a("Deployment")
                            && workload.is_topmost()
                            && is_all_pending
                            && !state.is_paused =>
                    {
                        Self::Rollout
                    }
                    Some(_) => Self::DeletePods,
                }
            }
            (_, Some(obstacle)) => Self::Blocked(obstacle.clone()),
            // A rollout would take the well-placed pods too.
            (Some(Drift::OffSplit(_)), _) if method.as_ref().err().is_none_or(Blocker::is_passing) => Self::Evict,
            _ if may_roll(pod, workload, checker) => Self::Rollout,
            _ => match method {
                Err(blocker) if !blocker.is_passing() => Self::Blocked(blocker.clone()),
                _ => Self::Evict,
            },
        }
    }

    /// For several pods of one workload. A rollout takes them all, and `valetctl evict` only those that may go.
    pub(crate) fn of_all<'a>(mut each: impl Iterator<Item = &'a Self> + Clone) -> Option<Self> {
        let is_mixed = each.clone().any(|it| matches!(it, Self::Blocked(_)))
            && each.clone().any(|it| matches!(it, Self::Rollout | Self::Evict | Self::DeletePods));
        if is_mixed || each.clone().any(|it| *it == Self::Evict) { Some(Self::Evict) } else { each.next().cloned() }
    }
}

/// A rollout heeds no budget, and a Deployment's new pod starts beside the old one. An operator above may undo it.
fn may_roll(pod: &Pod, workload: &WorkloadPods, checker: &Checker) -> bool {
    let state = workload.state().unwrap_or_default();
    let Rollout::Replaces { max_unavailable } = state.rollout else { return false };
    max_unavailable < state.replicas
        && workload.is_topmost()
        && !state.is_paused
        && !workload.has_data_at_risk
        && !workload.has_protected_pod
        && workload.check_steady().is_ok()
        && !checker.view.cluster.lacks(Kind::PodDisruptionBudget)
        && checker.budgets_of(pod).all(|(_, left)| left >= max_unavailable)
        && (!workload.is_a("Deployment") || checker.view.cluster.storage.are_shared(pod))
}
