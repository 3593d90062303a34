//! DynamicResources: the node has the devices that the pod's claims ask for.
//!
//! valet judges a count of plain devices of a class, on one node. Anything subtler takes the scheduler's own allocator.

use super::{Filter, Findings, Reserved};
use crate::cluster::{Allocation, DeviceClass, DeviceId, Kind, Pod, ResourceClaim, ResourceSlice};
use crate::k8s::ClaimRef;
use crate::scheduler::{FilterFailure, NodeInfo, Simulation, Unknown};

const DEVICES: [Kind; 4] = [Kind::ResourceClaim, Kind::ResourceClaimTemplate, Kind::DeviceClass, Kind::ResourceSlice];

/// Why a claim gets no devices.
enum Shortage {
    Certain,
    Unknown,
}

pub(super) fn prepare<'f>(simulation: &'f Simulation, pod: &'f Pod) -> Option<Filter<'f>> {
    if pod.class.device_claims.is_empty() {
        return None;
    }
    if let Some(kind) = simulation.cluster().partly_read(&DEVICES) {
        return Some(Box::new(move |_, findings| findings.cannot_judge(Unknown::Unreadable(kind))));
    }
    Some(Box::new(move |info, findings| drop(allocate(simulation, pod, info, findings))))
}

pub(super) fn reserve(simulation: &Simulation, pod: &Pod, info: &NodeInfo) -> Vec<Reserved> {
    allocate(simulation, pod, info, &mut Findings::without_reasons()).into_iter().map(Reserved::Device).collect()
}

/// Returns the devices that the pod would take.
fn allocate(simulation: &Simulation, pod: &Pod, info: &NodeInfo, findings: &mut Findings) -> Vec<DeviceId> {
    let mut allocator = Allocator { simulation, info, taken: Vec::new() };
    let mut seen = Vec::<&ClaimRef>::new();
    for reference in &pod.class.device_claims {
        // A template makes a claim each time that it is named.
        if !reference.is_template && seen.contains(&reference) {
            continue;
        }
        seen.push(reference);
        let claim = simulation.cluster().devices.claim(&pod.class.namespace, reference);
        match claim.filter(|claim| !claim.is_deleted).map_or(Err(Shortage::Certain), |claim| allocator.serve(claim)) {
            Ok(()) => {}
            Err(Shortage::Certain) => findings.fail(|| FilterFailure::Devices(reference.name.clone())),
            Err(Shortage::Unknown) => findings.cannot_judge(Unknown::Devices(reference.name.clone())),
        }
    }
    allocator.taken
}

struct Allocator<'s, 'a, 'n> {
    simulation: &'s Simulation<'a>,
    info: &'s NodeInfo<'n>,
    taken: Vec<DeviceId>,
}

impl Allocator<'_, '_, '_> {
    fn serve(&mut self, claim: &ResourceClaim) -> Result<(), Shortage> {
        if let Some(Allocation { terms, .. }) = claim.allocation.as_ref().filter(|allocation| self.lasts(allocation)) {
            let is_reached = terms.is_empty() || terms.iter().any(|term| term.matches((&*self.info.node).into()));
            return if is_reached { Ok(()) } else { Err(Shortage::Certain) };
        }
        for (class, count) in claim.requests.as_ref().ok_or(Shortage::Unknown)? {
            let class = self.simulation.cluster().devices.classes.named(class).ok_or(Shortage::Certain)?;
            self.take(class, *count)?;
        }
        Ok(())
    }

    fn take(&mut self, class: &DeviceClass, count: usize) -> Result<(), Shortage> {
        let (own, shared) =
            (self.simulation.start.slices_of(Some(self.info.id)), self.simulation.start.slices_of(None));
        let (plain, mut doubtful) = self.free_devices(class, own);
        let (left, taken): (Vec<_>, Vec<_>) = plain.into_iter().partition(|device| !self.taken.contains(device));
        if left.len() >= count {
            self.taken.extend(&left[..count]);
            return Ok(());
        }
        let (elsewhere, doubtful_elsewhere) = self.free_devices(class, shared);
        doubtful += elsewhere.len() + doubtful_elsewhere;
        // The pod's earlier requests might have made do with devices that this class does not select.
        let unselected = own.iter().flat_map(|slice| slice.devices.iter().map(|device| class.selects(slice, device)));
        doubtful += unselected.filter(|is_selected| *is_selected == Some(false)).count().min(taken.len());
        Err(if doubtful > 0 { Shortage::Unknown } else { Shortage::Certain })
    }

    /// The free plain devices of the class, and how many others might serve it.
    fn free_devices(&self, class: &DeviceClass, slices: &[&ResourceSlice]) -> (Vec<DeviceId>, usize) {
        let (mut plain, mut doubtful) = (Vec::new(), 0);
        for slice in slices {
            self.simulation.count_steps(slice.devices.len());
            for device in &slice.devices {
                match class.selects(slice, device) {
                    Some(false) => {}
                    _ if !device.is_plain => doubtful += 1,
                    _ if !self.is_free(device.id) => {}
                    Some(true) => plain.push(device.id),
                    None => doubtful += 1,
                }
            }
        }
        (plain, doubtful)
    }

    fn is_free(&self, device: DeviceId) -> bool {
        !self.simulation.start.allocation_of(device).is_some_and(|allocation| self.lasts(allocation))
            && !self.simulation.is_reserved(&Reserved::Device(device))
    }

    /// An allocation ends once the last of its pods is gone.
    fn lasts(&self, allocation: &Allocation) -> bool {
        allocation.users.is_empty() || allocation.users.iter().any(|user| !self.simulation.has_removed(*user))
    }
}
