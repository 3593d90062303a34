//! Finds a pod's spot in its split. Only spread constraints and rollouts need the scheduler's model for that.

use foldhash::HashSet;

use super::owner_pods::{Member, OwnerPods};
use super::rollout::OtherRevisions;
use super::spot::Spot;
use super::spreading;
use crate::cluster::{ClusterState, Phase, Pod};
use crate::k8s::Uid;
use crate::scheduler::{Simulation, steps_for};

pub(super) struct Placer<'a> {
    cluster: &'a ClusterState,
    simulation: Option<Simulation<'a>>,
    /// The pods that were on their way to a node, and that the simulation has there.
    arrived: HashSet<Uid>,
    /// The simulation's steps at which the present namespace has had its share.
    last_step: usize,
}

pub(super) struct Placement<'a> {
    /// `None` if the pod is to wait at the gate for a new domain.
    pub spot: Option<Spot>,
    /// The pods of another revision that should go first, since they hold the subset that the split wants.
    pub holders: Vec<Member<'a>>,
    /// It takes another subset because of them.
    pub is_diverted: bool,
}

impl<'a> Placer<'a> {
    pub fn new(cluster: &'a ClusterState) -> Self {
        Self { cluster, simulation: None, arrived: HashSet::default(), last_step: 0 }
    }

    /// Begins on a namespace with this many pods.
    pub fn allow(&mut self, pods: usize) {
        self.last_step = self.steps() + steps_for(pods);
    }

    pub fn has_spent(&self) -> bool {
        self.steps() > self.last_step
    }

    fn steps(&self) -> usize {
        self.simulation.as_ref().map_or(0, Simulation::steps)
    }

    fn simulation(&mut self) -> &mut Simulation<'a> {
        self.simulation.get_or_insert_with(|| Simulation::with_packed_nodes_open(self.cluster))
    }

    /// `subsets` begin with the one that the split wants, and `counts` are of the owner's other pods.
    pub fn place<'p>(
        &mut self,
        (owner, revisions): (&OwnerPods<'p>, &OtherRevisions<'p>),
        pod: &Pod,
        (mut subsets, counts): (Vec<usize>, &[usize]),
    ) -> Placement<'p> {
        let mut placement = Placement { spot: None, holders: Vec::new(), is_diverted: false };
        if !owner.class.prefers && (owner.has_spread() || !revisions.is_empty()) {
            let simulation = self.without(owner, pod);
            if let Some(contest) = revisions.contest(&simulation, owner, pod, (&subsets, counts)) {
                subsets.sort_by_key(|&subset| Some(subset) != contest.instead);
                (placement.holders, placement.is_diverted) = (contest.holders, contest.instead.is_some());
            }
            if owner.has_spread() {
                return Placement { spot: spreading::find_spot(&simulation, owner, pod, &subsets), ..placement };
            }
        }
        Placement { spot: subsets.first().copied().map(Spot::anywhere_in), ..placement }
    }

    /// A node of the spot that the pod fits now.
    pub fn node_at(&mut self, owner: &OwnerPods, pod: &Pod, spot: &Spot) -> Option<String> {
        if owner.has_spread() {
            return spot.node.clone();
        }
        let simulation = self.without(owner, pod);
        let node = simulation.find(&owner.pod_within(pod, spot.subset)).ok()?;
        Some(simulation.info(node)?.node.name.clone())
    }

    /// Counts a running pod as replaced by one on the node.
    pub fn replace(&mut self, pod: &Pod, node: Option<&str>) {
        let simulation = self.simulation();
        simulation.remove(pod);
        if let Some(node) = node.and_then(|name| simulation.id_of(name)) {
            simulation.place(pod.successor(pod.class.clone(), (*pod.requests).clone()), node);
        }
    }

    /// The cluster without the pod, once its workload's other pods have arrived and those that are stopping have gone.
    fn without(&mut self, owner: &OwnerPods, pod: &Pod) -> Simulation<'a> {
        let cluster = self.cluster;
        for other in owner.members.iter().filter(|member| member.is_on_its_way() && !member.pod.is(pod)) {
            if self.arrived.insert(other.pod.uid) {
                let (simulation, planned) = (self.simulation(), owner.planned_node(other.pod));
                simulation.remove(other.pod);
                let found = || simulation.find(&owner.pod_within(other.pod, other.subset?)).ok();
                let node = if owner.has_spread() { planned.and_then(|name| simulation.id_of(name)) } else { found() };
                node.into_iter().for_each(|node| simulation.place(other.pod.clone(), node));
            }
        }
        let mut without = self.simulation().fork();
        let stopping = cluster.pods.in_namespace(&pod.class.namespace).filter(|it| it.phase == Phase::Terminating);
        stopping.filter(|it| cluster.workload_of(it) == owner.workload).for_each(|it| without.remove(it));
        without.remove(pod);
        without
    }
}
