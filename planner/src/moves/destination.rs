//! Finds a node for each replacement, on a simulation that counts the moves which are under way.

use std::cell::OnceCell;

use super::blocker::Blocker;
use super::filters::steering_away;
use super::growth::Growth;
use super::obstacle::obstacle;
use super::view::EvictionView;
use crate::cluster::{Node, Pod};
use crate::drift::Replacement;
use crate::scheduler::{NoFit, NodeId, Ranking, Simulation, Unknown, Verdict};

#[derive(Clone)]
pub(crate) struct Destination {
    /// The replacement.
    pub(super) pod: Pod,
    node: NodeId,
    /// The elastic pool that has to take the node first.
    growth: Option<usize>,
}

/// The node that a reason has picked for a replacement, and its subset if it has a split.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Target {
    pub node: NodeId,
    pub subset: Option<usize>,
}

/// What becomes of a pod before its replacement is scheduled.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OldPod {
    Leaves,
    /// It runs on, outside its ReplicaSet.
    Stays,
}

pub(crate) struct Destinations<'a> {
    view: EvictionView<'a>,
    pub simulation: Simulation<'a>,
    growth: OnceCell<Vec<Growth<'a>>>,
    /// The last replacement that had nowhere to go, and why. That holds for the next replica, until something moves.
    last_failure: Option<(Pod, Blocker)>,
}

/// The cluster as the scheduler will see it when the replacement comes.
pub(super) fn when_scheduled<'a>(simulation: &Simulation<'a>, old: &Pod, old_pod: OldPod) -> Simulation<'a> {
    let mut then = simulation.fork();
    if old_pod == OldPod::Leaves {
        then.remove(old);
    } else if old.class.spec.pod_constraints().next().is_some() {
        then.remove(old);
        let node = old.node.as_deref().and_then(|name| simulation.id_of(name));
        node.into_iter().for_each(|node| then.place(old.released(), node));
    }
    then
}

impl Destination {
    pub(super) fn needs_growth(&self) -> bool {
        self.growth.is_some()
    }
}

impl<'a> Destinations<'a> {
    pub fn new(view: EvictionView<'a>) -> Self {
        let simulation = Simulation::with_packed_nodes_open(view.cluster);
        Self { view, simulation, growth: OnceCell::new(), last_failure: None }
    }

    /// A node that the replacement of `old` would fit, or why it has none. `admitted` is the pod that a dry run has returned.
    pub(super) fn find(
        &mut self,
        old: &Pod,
        replacement: &Replacement<'a>,
        admitted: Option<Pod>,
        old_pod: OldPod,
    ) -> Result<Destination, Blocker> {
        let (sure, pod) = match admitted {
            Some(pod) => (None, pod),
            None => {
                let pod = replacement.pod(old).map_err(|refusal| Blocker::Refused(refusal.clone()))?;
                (replacement.without_foreign_tolerations(&pod), pod)
            }
        };
        if let Some((_, blocker)) = self.last_failure.as_ref().filter(|(last, _)| last.is_scheduled_like(&pod)) {
            return Err(blocker.clone());
        }
        let then = when_scheduled(&self.simulation, old, old_pod);
        let blocker = match self.search(&then, sure.as_ref().unwrap_or(&pod)) {
            // The scheduler would preempt before the pool has grown.
            Ok((Destination { growth: Some(_), .. }, _)) | Err(_) if then.would_preempt(&pod) => Blocker::WouldPreempt,
            Ok((destination, None)) => return Ok(destination),
            Ok((_, Some(unknown))) => Blocker::Unknown(unknown),
            Err(_) if sure.is_some() && self.search(&then, &pod).is_ok() => {
                Blocker::Unknown(Unknown::ForeignToleration)
            }
            Err(_) => obstacle(replacement, &pod, &then, self.growth()),
        };
        // Where a pod minds other pods, it matters which of them leaves.
        if pod.class.spec.pod_constraints().next().is_none() && pod.class.device_claims.is_empty() {
            self.last_failure = Some((pod, blocker.clone()));
        }
        Err(blocker)
    }

    /// The replacement on this node, if it is sure to fit there.
    pub(super) fn on(&self, node: NodeId, old: &Pod, pod: Pod, old_pod: OldPod) -> Result<Destination, Blocker> {
        let then = when_scheduled(&self.simulation, old, old_pod);
        let info = then.info(node).filter(|info| self.is_open(&pod, &info.node));
        let fits = info.is_some_and(|info| then.filters(&pod).quick_verdict(info) == Verdict::Fits);
        if fits { Ok(Destination { pod, node, growth: None }) } else { Err(Blocker::NoRoomElsewhere) }
    }

    /// Whether an elastic pool may still take a node for the pod.
    pub(super) fn could_grow_for(&self, pod: &Pod) -> bool {
        self.growth().iter().any(|growth| growth.find(&self.simulation, pod) != Err(NoFit::Fails))
    }

    /// The best of the nodes that the replacement fits. If it can, it leaves room for the `larger` replacements that are still
    /// to come. Returns `Err` with the best of them if all would harm the workload's spread, and a full node would not.
    pub(super) fn best<'p>(
        &self,
        old: &Pod,
        found: Destination,
        old_pod: OldPod,
        larger: impl Iterator<Item = &'p Pod>,
    ) -> Result<Destination, Box<Destination>> {
        if found.growth.is_some() {
            return Ok(found);
        }
        let (pod, cluster) = (&found.pod, self.view.cluster);
        let (then, after) =
            (when_scheduled(&self.simulation, old, old_pod), when_scheduled(&self.simulation, old, OldPod::Leaves));
        let mut crowded = then.fork();
        for other in larger {
            crowded
                .find_where(other, Node::is_available)
                .into_iter()
                .for_each(|node| crowded.place(other.clone(), node));
        }
        let allowed = after.allowed(pod).into_iter().map(|info| (info.id, &*info.node));
        let allowed = Vec::from_iter(allowed.filter(|(_, node)| self.is_open(pod, node)));
        let from = old.node.as_deref().and_then(|name| cluster.node(name));
        let ranking = Ranking::new(&after, pod, from, &Vec::from_iter(allowed.iter().map(|(_, node)| *node)));
        let (filters, crowded_filters) = (then.filters(pod), crowded.filters(pod));
        let fitting = allowed
            .iter()
            .filter(|(id, _)| then.info(*id).is_some_and(|info| filters.quick_verdict(info) == Verdict::Fits));
        let best = fitting.min_by_key(|(id, node)| {
            let takes_others_room =
                crowded.info(*id).is_some_and(|info| crowded_filters.quick_verdict(info) != Verdict::Fits);
            (ranking.harms_spread(node), takes_others_room, ranking.rank(*id, node))
        });
        let Some(&(id, node)) = best else { return Ok(found.clone()) };
        let destination = Destination { node: id, ..found.clone() };
        let has_better = ranking.harms_spread(node) && allowed.iter().any(|(_, node)| !ranking.harms_spread(node));
        if has_better { Err(Box::new(destination)) } else { Ok(destination) }
    }

    /// The node to which the replacement can be nominated. `None` if a pool has yet to take it.
    pub(super) fn name_of(&self, destination: &Destination) -> Option<String> {
        Some(self.simulation.info(destination.node).filter(|_| destination.growth.is_none())?.node.name.clone())
    }

    /// The same replacement, on the node that was planned for it.
    pub(super) fn as_planned(&self, found: Destination, planned: Option<&str>) -> Destination {
        match planned.and_then(|name| self.simulation.id_of(name)) {
            Some(node) => Destination { node, growth: None, ..found },
            None => found,
        }
    }

    pub(super) fn is_open(&self, pod: &Pod, node: &Node) -> bool {
        node.is_available() && steering_away(&self.view.cluster.catalog, &pod.class.spec, node).is_none()
    }

    /// Places a pod that replaces none, on a node that it fits or else on one that it may fit. Returns what valet cannot judge.
    pub fn place_new(&mut self, pod: &Pod) -> Result<Option<Unknown>, NoFit> {
        let (destination, unknown) = self.search(&self.simulation, pod)?;
        self.reserve(destination);
        Ok(unknown)
    }

    /// Among the nodes as they are, and then among those that an elastic pool would take. If the pod is not sure to fit any,
    /// one that it may fit, with what valet cannot judge.
    fn search(&self, simulation: &Simulation<'a>, pod: &Pod) -> Result<(Destination, Option<Unknown>), NoFit> {
        let destination = |node, growth| Destination { pod: pod.clone(), node, growth };
        let mut unsure = match simulation.find_where(pod, |node| self.is_open(pod, node)) {
            Ok(node) => return Ok((destination(node, None), None)),
            Err(NoFit::Unknown(node, unknown)) => Some((destination(node, None), Some(unknown))),
            Err(NoFit::Fails) => None,
        };
        for (pool, growth) in self.growth().iter().enumerate() {
            match growth.find(simulation, pod) {
                Ok(node) => return Ok((destination(node, Some(pool)), None)),
                Err(NoFit::Unknown(node, unknown)) => {
                    unsure = unsure.or(Some((destination(node, Some(pool)), Some(unknown))))
                }
                Err(NoFit::Fails) => {}
            }
        }
        unsure.ok_or(NoFit::Fails)
    }

    fn growth(&self) -> &[Growth<'a>] {
        self.growth.get_or_init(|| Growth::all(self.view, &self.simulation))
    }

    /// Counts the replacement as placed.
    pub(super) fn reserve(&mut self, Destination { pod, node, growth }: Destination) {
        if let Some((pool, all)) = growth.zip(self.growth.get_mut()) {
            all[pool].take(&mut self.simulation, node);
            all.iter_mut().for_each(|growth| _ = growth.candidates.remove(&node.0));
        }
        self.simulation.place(pod, node);
        self.last_failure = None;
    }

    /// Counts a move as begun: the old pod is on its way out, and its replacement is placed.
    pub(super) fn begin(&mut self, old: &Pod, destination: Destination, old_pod: OldPod) {
        if old_pod == OldPod::Leaves {
            self.simulation.evict(old);
        }
        self.reserve(destination);
    }

    /// Counts a move as over.
    pub(super) fn complete(&mut self, old: &Pod, destination: Destination) {
        self.simulation.remove(old);
        self.reserve(destination);
    }
}
