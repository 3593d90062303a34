//! NodeResourcesFit: the node has room for the pod's requests, and for one more pod.

use super::Filter;
use crate::cluster::Pod;
use crate::k8s::Resources;
use crate::scheduler::{FilterFailure, NodeInfo, Simulation, Unknown};

pub(super) fn prepare<'f>(simulation: &'f Simulation, pod: &'f Pod) -> Option<Filter<'f>> {
    let devices = &simulation.cluster().devices;
    let of_devices = Vec::from_iter(pod.requests.iter().map(|(name, _)| name).filter(|name| devices.provide(name)));
    Some(Box::new(move |info, findings| {
        let free = free_for(pod, info);
        if free.covers(&pod.requests) {
            return;
        }
        let lacking = || pod.requests.iter().filter(|(resource, amount)| free.get(resource) < *amount);
        let insufficient =
            |(resource, requested): (&str, _)| FilterFailure::Insufficient { resource: resource.to_owned(), requested };
        if of_devices.is_empty() {
            return findings.fail_all(|| lacking().map(insufficient).collect());
        }
        for (resource, requested) in lacking() {
            if of_devices.contains(&resource) && !info.node.allocatable.get(resource).is_positive() {
                findings.cannot_judge(Unknown::DeviceResource(resource.to_owned()));
            } else {
                findings.fail(|| insufficient((resource, requested)));
            }
        }
    }))
}

/// Pods of negative priority are there to be preempted, so their room counts. valet plans on no other preemption.
fn free_for(pod: &Pod, info: &NodeInfo) -> Resources {
    let mut free = info.pods.free_of(&info.node);
    if info.pods.preemptible > 0 && !pod.class.never_preempts {
        let victims = info.pods.bound.iter().filter(|other| other.class.priority < pod.class.priority.min(0));
        victims.for_each(|victim| free.add(&victim.requests));
    }
    free
}
