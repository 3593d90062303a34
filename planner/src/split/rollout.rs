//! Lets a rollout go on where an older revision holds a subset's room or its `max`.
//!
//! The new pod takes another subset, and the older revision gives up the contested one first. So the later pods find it free,
//! and the new revision ends on its split.

use super::owner_pods::{Member, OwnerPods};
use crate::cluster::{ClusterState, Pod};
use crate::k8s::Uid;
use crate::scheduler::{NoFit, Simulation};

/// The pods of a workload's other ReplicaSets.
#[derive(Default)]
pub(super) struct OtherRevisions<'a> {
    /// Each with the name of its subset.
    pods: Vec<(Member<'a>, String)>,
    /// How many pods the workload is to have.
    replicas: usize,
}

/// The subset that the split wants for a pod is held by another revision.
pub(super) struct Contest<'a> {
    /// That revision's pods there.
    pub holders: Vec<Member<'a>>,
    /// Where the pod goes instead. `None` if it is better off waiting, or exceeding `max` for a while.
    pub instead: Option<usize>,
}

impl<'a> OtherRevisions<'a> {
    pub fn of(owner: &OwnerPods<'a>, all: &[OwnerPods<'a>], cluster: &ClusterState) -> Self {
        let Some(pod) = owner.members.first().map(|member| member.pod) else { return Self::default() };
        let is_revision = |other: &&OwnerPods| {
            let theirs = other.members.first().map(|member| &member.pod.class);
            other.workload == owner.workload
                && theirs.is_some_and(|it| it.is_owned_by("apps/v1", "ReplicaSet") && it.owner != pod.class.owner)
        };
        let mut pods = Vec::new();
        for other in all.iter().filter(is_revision) {
            let named = |member: &Member<'a>| Some((*member, other.class.split.name(member.subset?).to_owned()));
            pods.extend(other.members.iter().filter_map(named));
        }
        let top =
            cluster.owners_of(pod).last().and_then(|top| cluster.owners.get(&pod.class.namespace, Uid::new(&top.uid)));
        let replicas = top.map_or(pods.len().max(owner.members.len()), |top| top.state.replicas as usize);
        Self { pods, replicas }
    }

    pub fn is_empty(&self) -> bool {
        self.pods.is_empty()
    }

    fn within(&self, owner: &OwnerPods, subset: usize) -> Vec<Member<'a>> {
        let name = owner.class.split.name(subset);
        self.pods.iter().filter(|(_, theirs)| theirs == name).map(|(member, _)| *member).collect()
    }

    /// `subsets` begin with the one that the split wants, and `counts` are of the revision's other pods.
    pub fn contest(
        &self,
        simulation: &Simulation,
        owner: &OwnerPods,
        pod: &Pod,
        (subsets, counts): (&[usize], &[usize]),
    ) -> Option<Contest<'a>> {
        let (&wanted, others) = subsets.split_first()?;
        let holders = Some(self.within(owner, wanted)).filter(|holders| !holders.is_empty())?;
        let has_room =
            |simulation: &Simulation, subset| simulation.find(&owner.pod_within(pod, subset)) != Err(NoFit::Fails);
        let is_at_max = |subset: usize| {
            counts[subset] + self.within(owner, subset).len() >= owner.class.split.split.subsets[subset].max
        };
        let is_room_held = !has_room(simulation, wanted) && {
            let mut without = simulation.fork();
            holders.iter().for_each(|holder| without.remove(holder.pod));
            has_room(&without, wanted)
        };
        if !is_room_held && !is_at_max(wanted) {
            return None;
        }
        let shares = owner.class.slots.shares(self.replicas.min(owner.horizon() + 4 * self.pods.len()));
        let with_room = Vec::from_iter(others.iter().copied().filter(|&other| has_room(simulation, other)));
        let within_its_share = with_room.iter().find(|&&other| counts[other] < shares[other] && !is_at_max(other));
        // A pod that gets Ready has the older revision free some room. Without one, the rollout would never go on.
        let is_only_hope = is_room_held && !owner.has_pod_on_its_way(pod);
        Some(Contest { holders, instead: within_its_share.or(with_room.first().filter(|_| is_only_hope)).copied() })
    }
}
