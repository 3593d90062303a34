//! Whether a pod's replacement may start before the pod goes, and the mark that the pod gets for that.

use jiff::{SignedDuration, Timestamp};

use super::blocker::NoSurge;
use super::policy::Policy;
use super::workloads::WorkloadPods;
use crate::cluster::{ClusterState, Pod, Replaced};
use crate::k8s::controllers::TEMPLATE_HASH_LABEL;
use crate::text;

/// A command that still runs has ended its move by this long after the timeout.
const ABANDONED: SignedDuration = SignedDuration::from_secs(60);

/// As far as the workload and the pod's claims tell. The replacement needs a node and quota too.
pub(super) fn check(pod: &Pod, workload: &WorkloadPods, cluster: &ClusterState) -> Result<(), NoSurge> {
    if !workload.is_a("Deployment") || pod.label(TEMPLATE_HASH_LABEL).is_none() {
        Err(NoSurge::NoDeployment)
    } else if workload.state().is_none_or(|state| state.max_surge == 0) {
        Err(NoSurge::Strategy)
    } else if !cluster.storage.are_shared(pod) {
        Err(NoSurge::Claim)
    } else {
        Ok(())
    }
}

pub(super) fn mark(pod: &Pod, workload: &WorkloadPods, policy: &Policy, why: &str, now: Timestamp) -> Option<Replaced> {
    let time = Timestamp::from_second(now.as_second()).ok()?;
    let timeout = SignedDuration::from_secs(policy.spec.replacement_timeout_seconds.into());
    Some(Replaced {
        by: policy.title(),
        why: text::line(why, 500),
        time,
        until: time.checked_add(timeout + ABANDONED).ok().filter(|_| policy.is_by_hand),
        replicas: workload.replicas(),
        hash: pod.label(TEMPLATE_HASH_LABEL)?.to_owned(),
        replica_set: pod.class.owner.as_ref()?.into(),
        deployment: workload.controller?.into(),
    })
}
