//! The record of one move.

use jiff::{SignedDuration, Timestamp};
use valet_api::v1alpha1::{MoveReason, PodMove};

use crate::cluster::Pod;
use crate::k8s::Uid;
use crate::moves::checks::Checker;
use crate::moves::workloads::WorkloadPods;
use crate::text;

/// A pod that is untouched after this long never will be, as when a leader died between the record and the call.
pub(super) const UNCONFIRMED: SignedDuration = SignedDuration::from_secs(40);

/// Of a move that begins now.
pub(in crate::moves) fn record(pod: &Pod, workload: &WorkloadPods, checker: &mut Checker) -> PodMove {
    let title = workload.top.map(|top| format!("{}/{}", top.kind.to_lowercase(), top.name));
    let ready = workload.ready + workload.replaced.iter().filter(|pod| pod.is_ready).count();
    PodMove {
        namespace: workload.namespace.into(),
        pod: pod.name.to_string(),
        pod_hash: pod.uid.to_string(),
        workload: text::line(&title.unwrap_or_default(), 320),
        workload_hash: workload.uid.to_string(),
        owner_hash: pod.class.owner.as_ref().map(|owner| Uid::new(&owner.uid).to_string()).unwrap_or_default(),
        rules_hash: rules_hash(pod, checker),
        replicas: workload.replicas(),
        short: Some(workload.replicas().saturating_sub(ready as u32)).filter(|short| *short > 0),
        from: pod.node.as_deref().map(str::to_owned),
        newest_pod_time: workload.newest.to_string(),
        time: format!("{:.0}", checker.view.now),
        ..PodMove::default()
    }
}

pub(super) fn rules_hash(pod: &Pod, checker: &mut Checker) -> String {
    format!("{:016x}", checker.detector.replacement(pod).rules_hash())
}

pub(in crate::moves) fn workload_of(record: &PodMove) -> (&str, Uid) {
    (&record.namespace, Uid::parse(&record.workload_hash))
}

pub(super) fn old_pod_among<'a>(pods: &[&'a Pod], record: &PodMove) -> Option<&'a Pod> {
    let uid = Uid::parse(&record.pod_hash);
    pods.iter().copied().find(|pod| pod.uid == uid)
}

pub(super) fn is_drain(record: &PodMove) -> bool {
    record.reason == Some(MoveReason::Drains)
}

/// So long after the move began. A time from a clock that runs ahead must not keep a move under way until then.
pub(super) fn since_start(record: &PodMove, wait: SignedDuration, now: Timestamp) -> Timestamp {
    let began = record.time.parse::<Timestamp>().ok().filter(|time| time.duration_since(now) < UNCONFIRMED);
    began.and_then(|time| time.checked_add(wait).ok()).unwrap_or(Timestamp::MIN)
}
