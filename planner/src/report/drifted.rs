//! The pods that need a restart, by workload.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::drift::{ClusterView, Detector, Drift, Restart};
use crate::k8s::{Owners, Phase, Pod, Workload};

#[derive(Clone, Debug)]
pub struct DriftReport {
    /// The pods that were looked at: all that have not ended.
    pub checked: usize,
    pub misplaced: Vec<DriftedWorkload>,
    pub held: Vec<DriftedWorkload>,
}

#[derive(Clone, Debug)]
pub struct DriftedWorkload {
    pub workload: Workload,
    pub pods: Vec<DriftedPod>,
    pub restart: Restart,
}

#[derive(Clone, Debug)]
pub struct DriftedPod {
    pub name: String,
    /// `None` for a pod that is not bound.
    pub node: Option<Arc<str>>,
    pub drift: Drift,
}

pub fn drift(view: ClusterView, pods: &[Pod]) -> DriftReport {
    let mut detector = Detector::new(view);
    let in_phase = |phase| pods.iter().filter(move |pod| pod.phase == phase);
    let mut drifted =
        |phase| by_workload(view.owners, in_phase(phase).filter_map(|pod| Some((pod, detector.check(pod)?))));
    let (misplaced, held) = (drifted(Phase::Bound), drifted(Phase::Unscheduled));
    DriftReport { checked: in_phase(Phase::Bound).count() + in_phase(Phase::Unscheduled).count(), misplaced, held }
}

pub(super) fn by_workload<'a>(owners: &Owners, pods: impl Iterator<Item = (&'a Pod, Drift)>) -> Vec<DriftedWorkload> {
    let mut workloads = BTreeMap::<_, Vec<_>>::new();
    for (pod, drift) in pods {
        let drifted = DriftedPod { name: pod.name.to_string(), node: pod.node.clone(), drift };
        workloads.entry(owners.workload_of(pod)).or_default().push(drifted);
    }
    let workloads = workloads.into_iter().map(|(workload, pods)| {
        let restart = Restart::of(&workload, pods.iter().any(|pod| pod.node.is_none()));
        DriftedWorkload { workload, pods, restart }
    });
    workloads.collect()
}
