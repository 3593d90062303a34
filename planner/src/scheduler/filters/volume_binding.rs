//! VolumeBinding: the node reaches each volume that is bound, and each other claim can get one there.

use super::{Filter, Findings, Reserved, STORAGE};
use crate::cluster::{ClaimSpec, Node, PersistentVolume, Pod, PodClaim, StorageClass};
use crate::k8s::Key;
use crate::scheduler::{ClaimProblem, FilterFailure, NodeInfo, Simulation, Unknown};

/// What one claim needs of a node.
enum Need<'f> {
    Reach(&'f PersistentVolume),
    Volume(Unbound<'f>),
    /// No node will do.
    Problem(ClaimProblem),
    /// It has yet to be created, and its volume is then made in some place.
    Luck,
}

/// A claim that waits for its pod to get a node.
struct Unbound<'f> {
    spec: &'f ClaimSpec,
    class: &'f StorageClass,
    selected_node: Option<&'f str>,
    /// The volumes that it could be bound to, from the smallest.
    volumes: Vec<&'f PersistentVolume>,
}

pub(super) fn prepare<'f>(simulation: &'f Simulation, pod: &'f Pod) -> Option<Filter<'f>> {
    if !pod.has_claims() {
        return None;
    }
    if let Some(kind) = simulation.cluster().partly_read(&STORAGE) {
        return Some(Box::new(move |_, findings| findings.cannot_judge(Unknown::Unreadable(kind))));
    }
    let needs = needs(simulation, pod);
    Some(Box::new(move |info, findings| drop(bind(&needs, &info.node, simulation, findings))))
}

impl Simulation<'_> {
    /// Whether one of the pod's claims rules out every node, so that a search need try none.
    pub(crate) fn has_unusable_claim(&self, pod: &Pod) -> bool {
        let cluster = self.cluster();
        cluster.storage.claims_of(pod).any(|claim| problem(&claim).is_some()) && cluster.partly_read(&STORAGE).is_none()
    }
}

pub(super) fn reserve(simulation: &Simulation, pod: &Pod, info: &NodeInfo) -> Vec<Reserved> {
    let volumes = bind(&needs(simulation, pod), &info.node, simulation, &mut Findings::without_reasons());
    volumes.into_iter().map(|volume| Reserved::Volume(volume.name.clone())).collect()
}

/// From the smallest claim, which is the order in which the scheduler binds them.
fn needs<'f>(simulation: &'f Simulation, pod: &'f Pod) -> Vec<(Key, Need<'f>)> {
    let mut claims = Vec::from_iter(simulation.cluster().storage.claims_of(pod));
    claims.sort_by_key(|claim| claim.spec.map(|spec| spec.size));
    claims.into_iter().map(|claim| (Key::clone(&claim.key), need(&claim, simulation))).collect()
}

/// What keeps the claim's pod off every node.
fn problem(claim: &PodClaim) -> Option<ClaimProblem> {
    let Some(stored) = claim.stored else { return claim.spec.is_none().then_some(ClaimProblem::Missing) };
    if stored.is_deleted {
        Some(ClaimProblem::Deleted)
    } else if stored.is_lost || stored.is_bound {
        (stored.is_lost || claim.volume.is_none()).then_some(ClaimProblem::VolumeMissing)
    } else {
        let waits_for_pod = stored.volume.is_none() && claim.class.is_some_and(StorageClass::waits_for_pod);
        (!waits_for_pod).then_some(ClaimProblem::Unbound)
    }
}

fn need<'f>(claim: &PodClaim<'f>, simulation: &'f Simulation) -> Need<'f> {
    if let Some(problem) = problem(claim) {
        return Need::Problem(problem);
    }
    if let Some(volume) = claim.volume {
        return Need::Reach(volume);
    }
    let Some((spec, class)) = claim.spec.zip(claim.class.filter(|class| class.waits_for_pod())) else {
        return Need::Luck;
    };
    let selected_node = claim.stored.and_then(|stored| stored.selected_node.as_deref());
    let volumes = match selected_node {
        Some(_) => Vec::new(),
        None => volumes_for(&claim.key, spec, class, simulation),
    };
    Need::Volume(Unbound { spec, class, selected_node, volumes })
}

fn volumes_for<'f>(
    claim: &Key,
    spec: &ClaimSpec,
    class: &StorageClass,
    simulation: &'f Simulation,
) -> Vec<&'f PersistentVolume> {
    let all = simulation.cluster().storage.volumes.values();
    simulation.count_steps(all.len());
    let suiting = all.map(AsRef::as_ref).filter(|volume: &&PersistentVolume| volume.suits(claim, spec, class.name()));
    let mut volumes = Vec::from_iter(suiting);
    // One that is set aside for the claim is the only choice.
    if let Some(own) = volumes.iter().find(|volume| volume.claim.is_some()) {
        return vec![own];
    }
    volumes.retain(|volume| !simulation.is_reserved(&Reserved::Volume(volume.name.clone())));
    volumes.sort_by_key(|volume| volume.capacity);
    volumes
}

/// Returns the free volumes that the claims would take.
fn bind<'f>(
    needs: &[(Key, Need<'f>)],
    node: &Node,
    simulation: &Simulation,
    findings: &mut Findings,
) -> Vec<&'f PersistentVolume> {
    let mut taken = Vec::<&PersistentVolume>::new();
    for (claim, need) in needs {
        let problem = match need {
            Need::Problem(problem) => Some(*problem),
            Need::Luck => {
                findings.cannot_judge(Unknown::NewVolume(claim.name().to_owned()));
                None
            }
            Need::Reach(volume) => {
                if !volume.has_affinity_to(node.into()) {
                    findings.fail(|| FilterFailure::Volume(volume.name.to_string()));
                }
                None
            }
            Need::Volume(unbound) => {
                simulation.count_steps(unbound.volumes.len());
                let is_free = |volume: &PersistentVolume| taken.iter().all(|other| other.name != volume.name);
                let found = unbound
                    .volumes
                    .iter()
                    .copied()
                    .find(|volume| volume.has_affinity_to(node.into()) && is_free(volume));
                taken.extend(found);
                found.map_or_else(|| problem_of_provisioning(unbound, node, simulation), |_| None)
            }
        };
        if let Some(problem) = problem {
            findings.fail(|| FilterFailure::Claim(claim.name().to_owned(), problem));
        }
    }
    taken
}

fn problem_of_provisioning(claim: &Unbound, node: &Node, simulation: &Simulation) -> Option<ClaimProblem> {
    if claim.selected_node.is_some_and(|selected| selected != node.name) || !claim.class.can_provision_for(node) {
        return Some(ClaimProblem::NoVolume);
    }
    let storage = &simulation.cluster().storage;
    storage.drivers.named(&claim.class.provisioner).filter(|driver| driver.reports_capacity())?;
    simulation.count_steps(storage.capacities.values().len());
    let has_enough = storage.capacities.values().any(|capacity| {
        capacity.class == claim.class.name()
            && capacity.largest_volume >= Some(claim.spec.size)
            && capacity.nodes.as_ref().is_some_and(|selector| selector.matches(&node.labels))
    });
    (!has_enough).then_some(ClaimProblem::NoCapacity)
}
