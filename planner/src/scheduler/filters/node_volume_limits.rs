//! NodeVolumeLimits: a node attaches only as many volumes of a driver as its CSINode says.

use std::collections::BTreeSet;

use super::Filter;
use crate::cluster::{PersistentVolume, Pod, Storage};
use crate::k8s::stable_hash;
use crate::scheduler::{FilterFailure, Simulation};

/// A volume's driver, and what tells it from that driver's others.
type Handle<'f> = (&'f str, u64);

pub(super) fn prepare<'f>(simulation: &'f Simulation, pod: &'f Pod) -> Option<Filter<'f>> {
    let storage = &simulation.cluster().storage;
    let wanted = BTreeSet::from_iter(handles(storage, pod));
    let drivers = BTreeSet::from_iter(wanted.iter().map(|(driver, _)| *driver));
    if drivers.is_empty() {
        return None;
    }
    Some(Box::new(move |info, findings| {
        let Some(csi_node) = storage.csi_nodes.named(&info.node.name) else { return };
        simulation.count_steps(info.pods.bound.len());
        let in_use = BTreeSet::from_iter(info.pods.bound.iter().flat_map(|other| handles(storage, other)));
        // As the scheduler does, this counts twice a volume that is still attached and that the pod wants.
        let lingering = simulation.start.volumes_attached_to(&info.node).iter().filter_map(|volume| handle_of(volume));
        let lingering = BTreeSet::from_iter(lingering.filter(|handle| !in_use.contains(handle)));
        for &driver in &drivers {
            let is_its = |handle: &&Handle| handle.0 == driver;
            let new = wanted.iter().filter(is_its).filter(|handle| !in_use.contains(handle)).count();
            let attached = in_use.iter().chain(&lingering).filter(is_its).count();
            if new > 0 && csi_node.limit_of(driver).is_some_and(|limit| attached + new > limit) {
                findings.fail(|| FilterFailure::AttachLimit(driver.to_owned()));
            }
        }
    }))
}

/// A claim with no volume yet counts for the driver of its class.
fn handles<'f>(storage: &'f Storage, pod: &'f Pod) -> impl Iterator<Item = Handle<'f>> {
    storage.claims_of(pod).filter_map(|claim| match claim.volume {
        Some(volume) => handle_of(volume),
        None => Some((claim.spec.and(claim.class)?.driver(), stable_hash(&claim.key))),
    })
}

fn handle_of(volume: &PersistentVolume) -> Option<Handle<'_>> {
    volume.handle.as_ref().map(|(driver, handle)| (&**driver, *handle))
}
