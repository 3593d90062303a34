//! Why a pod stays where it is, wherever its replacement could go.

use jiff::Timestamp;
use valet_api::v1alpha1::{Inclusion, PolicySpec};

use super::blocker::Blocker;
use super::view::EvictionView;
use super::workloads::WorkloadPods;
use crate::cluster::Pod;

pub(super) fn check(pod: &Pod, workload: &WorkloadPods, spec: &PolicySpec, view: EvictionView) -> Result<(), Blocker> {
    let class = &pod.class;
    if class.owner.is_none() || class.has_mirror_annotation {
        return Err(Blocker::BarePod);
    }
    if class.has_daemon_set_owner() {
        return Err(Blocker::DaemonSet);
    }
    if class.is_critical() {
        return Err(Blocker::SystemCritical);
    }
    let mut needed = workload.is_a("Job").then_some(Inclusion::Jobs).into_iter().chain(wishes_to_stay(pod, view.now));
    if let Some(left_out) = needed.find(|inclusion| !spec.include.contains(inclusion)) {
        return Err(Blocker::NotIncluded(left_out));
    }
    if workload.is_known_kind && workload.state().is_none_or(|state| state.is_over) {
        return Err(Blocker::UnknownOwner);
    }
    if !workload.survives_evictions(1) {
        return Err(Blocker::JobWouldFail);
    }
    view.data_at_risk(pod).map_or(Ok(()), |risk| Err(Blocker::DataAtRisk(risk)))
}

/// What a policy must include to move the pod, whatever its kind of workload.
pub(super) fn wishes_to_stay(pod: &Pod, now: Timestamp) -> impl Iterator<Item = Inclusion> + use<> {
    let has_local_data = pod.class.has_local_storage && pod.node.is_some();
    let wishes = [(pod.is_opted_out(now), Inclusion::OptedOut), (has_local_data, Inclusion::LocalStorage)];
    wishes.into_iter().filter(|(applies, _)| *applies).map(|(_, inclusion)| inclusion)
}
