//! NodePorts: no two pods of a node bind the same port of it.

use super::Filter;
use crate::cluster::Pod;
use crate::scheduler::{FilterFailure, Simulation};

pub(super) fn prepare<'f>(_: &'f Simulation, pod: &'f Pod) -> Option<Filter<'f>> {
    if pod.class.host_ports.is_empty() {
        return None;
    }
    Some(Box::new(|info, findings| {
        for port in &pod.class.host_ports {
            let mut taken = info.pods.bound.iter().flat_map(|other| &other.class.host_ports);
            if taken.any(|other| port.conflicts_with(other)) {
                findings.fail(|| FilterFailure::HostPort(*port));
            }
        }
    }))
}
