//! VolumeZone: a volume's labels of zone and region bind it, as node affinity does.

use super::Filter;
use crate::cluster::Pod;
use crate::scheduler::{FilterFailure, Simulation};

pub(super) fn prepare<'f>(simulation: &'f Simulation, pod: &'f Pod) -> Option<Filter<'f>> {
    let volumes = Vec::from_iter(simulation.cluster().storage.claims_of(pod).filter_map(|claim| claim.volume));
    if volumes.is_empty() {
        return None;
    }
    Some(Box::new(move |info, findings| {
        for volume in volumes.iter().filter(|volume| !volume.is_in_zone_of(&info.node)) {
            findings.fail(|| FilterFailure::Volume(volume.name.to_string()));
        }
    }))
}
