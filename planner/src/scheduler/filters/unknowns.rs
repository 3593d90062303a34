//! No plugin of the scheduler's: what valet cannot judge of a pod, whichever the filter.

use super::Filter;
use crate::cluster::{Kind, Pod};
use crate::k8s::{DEFAULT_SCHEDULER, MAX_DEVICE_CLAIMS};
use crate::scheduler::{Simulation, Unknown};

pub(super) fn prepare<'f>(simulation: &'f Simulation, pod: &'f Pod) -> Option<Filter<'f>> {
    if let Some(unknown) = of_any_node(simulation, pod) {
        return Some(Box::new(move |_, findings| findings.cannot_judge(unknown.clone())));
    }
    // A stripped pod has lost its labels and its affinity, which matter only if one of the two minds the other.
    let minds_others = pod.class.spec.pod_constraints().next().is_some();
    Some(Box::new(move |info, findings| {
        if info.pods.bound.iter().any(|other| other.class.is_stripped && (minds_others || other.class.repels_pods)) {
            findings.cannot_judge(Unknown::LargeNeighbour);
        }
    }))
}

fn of_any_node(simulation: &Simulation, pod: &Pod) -> Option<Unknown> {
    let (class, cluster) = (&pod.class, simulation.cluster());
    let selects_namespaces =
        class.spec.pod_constraints().any(|constraint| constraint.term().namespace_selector.is_some());
    if class.is_stripped || class.is_cut_short || class.device_claims.len() >= MAX_DEVICE_CLAIMS {
        Some(Unknown::TooLarge)
    } else if class.spec.scheduler() != DEFAULT_SCHEDULER {
        Some(Unknown::OtherScheduler(class.spec.scheduler().to_owned()))
    } else if class.is_in_gang {
        Some(Unknown::Gang)
    } else if class.has_inline_disk {
        Some(Unknown::InlineDisk)
    } else {
        let read: &[Kind] = if selects_namespaces { &[Kind::Pod, Kind::Namespace] } else { &[Kind::Pod] };
        cluster.partly_read(read).map(Unknown::Unreadable)
    }
}
