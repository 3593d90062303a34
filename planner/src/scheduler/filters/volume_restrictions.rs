//! VolumeRestrictions: a ReadWriteOncePod claim serves one pod.
//!
//! A ReadWriteOnce volume attaches to one node. The scheduler does not check that, but a pod elsewhere would never start.

use std::collections::BTreeSet;

use super::Filter;
use crate::cluster::Pod;
use crate::scheduler::{ClaimProblem, FilterFailure, Simulation};

pub(super) fn prepare<'f>(simulation: &'f Simulation, pod: &'f Pod) -> Option<Filter<'f>> {
    // Each claim that is in use, with the one node that may use it too.
    let mut in_use = Vec::new();
    for claim in simulation.cluster().storage.claims_of(pod) {
        let Some(spec) = claim.spec else { continue };
        let users = simulation.pods_using(&claim.key).into_iter().filter(|user| !user.pod.is(pod));
        let nodes = BTreeSet::from_iter(users.map(|user| user.node));
        let modes = claim.volume.map_or(spec.modes, |volume| volume.modes);
        if spec.modes.is_for_one_pod() && !nodes.is_empty() {
            in_use.push((claim.key, ClaimProblem::UsedByAnotherPod, None));
        // One that pods use on several nodes evidently needs no attaching.
        } else if modes.is_for_one_node() && nodes.len() == 1 {
            in_use.push((claim.key, ClaimProblem::AttachedElsewhere, nodes.first().copied()));
        }
    }
    if in_use.is_empty() {
        return None;
    }
    Some(Box::new(move |info, findings| {
        for (claim, problem, _) in in_use.iter().filter(|(.., allowed)| *allowed != Some(info.id)) {
            findings.fail(|| FilterFailure::Claim(claim.name().to_owned(), *problem));
        }
    }))
}
