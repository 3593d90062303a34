//! Finds a node for each replacement, on a simulation that counts the moves which are under way.

use std::cell::OnceCell;

use super::blocker::Blocker;
use super::filters::{is_opened_on_demand, steering_away};
use super::growth::Growth;
use super::obstacle::obstacle;
use super::view::EvictionView;
use crate::cluster::{Node, Pod};
use crate::drift::Replacement;
use crate::scheduler::{Fit, NoFit, NodeId, Ranking, Simulation, Unknown, Verdict};

#[derive(Clone)]
pub(crate) struct Destination {
    /// The replacement.
    pub(super) pod: Pod,
    node: NodeId,
    /// The elastic pool that has to take the node first.
    growth: Option<usize>,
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

impl Destination {
    pub(super) fn needs_growth(&self) -> bool {
        self.growth.is_some()
    }
}

impl<'a> Destinations<'a> {
    pub fn new(view: EvictionView<'a>) -> Self {
        let is_opened = move |taint: &_, node: &_| is_opened_on_demand(&view.cluster.catalog, taint, node);
        let simulation = Simulation::new(view.cluster).ignoring_taints(is_opened);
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
        let then = self.when_scheduled(old, old_pod);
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

    /// The cluster as the scheduler will see it when the replacement comes.
    fn when_scheduled(&self, old: &Pod, old_pod: OldPod) -> Simulation<'a> {
        let mut then = self.simulation.fork();
        if old_pod == OldPod::Leaves {
            then.remove(old);
        } else if old.class.spec.pod_constraints().next().is_some() {
            then.remove(old);
            self.node_of(old).into_iter().for_each(|node| then.place(old.released(), node));
        }
        then
    }

    fn node_of(&self, pod: &Pod) -> Option<NodeId> {
        self.simulation.id_of(pod.node.as_deref()?)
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
        let (then, after) = (self.when_scheduled(old, old_pod), self.when_scheduled(old, OldPod::Leaves));
        let mut crowded = then.fork();
        for other in larger {
            crowded
                .find_where(other, Node::is_available)
                .into_iter()
                .for_each(|node| crowded.place(other.clone(), node));
        }
        let volumes = cluster.storage.limiting(pod);
        let is_allowed = |(_, node): &(NodeId, &Node)| {
            let is_opened = |taint: &_| is_opened_on_demand(&cluster.catalog, taint, node);
            self.is_open(pod, node)
                && Fit::new(&pod.class.spec).with_volumes(&volumes).ignoring_taints(&is_opened).fits(node)
        };
        let allowed = Vec::from_iter(after.nodes().filter(is_allowed));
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

    fn is_open(&self, pod: &Pod, node: &Node) -> bool {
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
