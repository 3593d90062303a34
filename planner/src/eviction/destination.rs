//! Finds a node for each replacement, on a simulation that counts the moves which are under way.

use std::cell::OnceCell;
use std::rc::Rc;

use super::blocker::Blocker;
use super::filters::{is_opened_on_demand, steering_away};
use super::growth::Growth;
use super::obstacle::obstacle;
use super::view::EvictionView;
use crate::cluster::{Node, Pod};
use crate::drift::Replacement;
use crate::scheduler::{NoFit, NodeId, Simulation, Unknown};

#[derive(Clone)]
pub(crate) struct Destination {
    pod: Pod,
    node: NodeId,
    /// The elastic pool that has to take the node first.
    growth: Option<usize>,
}

pub(crate) struct Destinations<'a> {
    view: EvictionView<'a>,
    pub simulation: Simulation<'a>,
    growth: OnceCell<Vec<Growth<'a>>>,
    /// The last replacement that had nowhere to go, and why. That holds for the next replica, until something moves.
    last_failure: Option<(Pod, Blocker)>,
}

impl<'a> Destinations<'a> {
    pub fn new(view: EvictionView<'a>) -> Self {
        let is_opened = move |taint: &_, node: &_| is_opened_on_demand(&view.cluster.catalog, taint, node);
        let simulation = Simulation::new(view.cluster).ignoring_taints(is_opened);
        Self { view, simulation, growth: OnceCell::new(), last_failure: None }
    }

    /// Where the replacement would go once `old` has left, or why it has nowhere. If `old` stays, it runs until then.
    pub(super) fn find(
        &mut self,
        old: &Pod,
        replacement: &Rc<Replacement<'a>>,
        stays: bool,
    ) -> Result<Destination, Blocker> {
        let pod = replacement.pod(old).map_err(|refusal| Blocker::Refused(refusal.clone()))?;
        if let Some((_, blocker)) = self.last_failure.as_ref().filter(|(last, _)| last.is_scheduled_like(&pod)) {
            return Err(blocker.clone());
        }
        let mut after = self.simulation.fork();
        if !stays {
            after.remove(old);
        }
        let sure = replacement.without_foreign_tolerations(&pod);
        let blocker = match self.search(&after, sure.as_ref().unwrap_or(&pod)) {
            Ok((destination, None)) => return Ok(destination),
            Ok((_, Some(unknown))) => Blocker::Unknown(unknown),
            Err(_) if sure.is_some() && self.search(&after, &pod).is_ok() => {
                Blocker::Unknown(Unknown::ForeignToleration)
            }
            Err(_) => obstacle(replacement, &pod, &after, self.growth()),
        };
        // Where a pod minds other pods, it matters which of them leaves.
        if pod.class.spec.pod_constraints().next().is_none() && pod.class.device_claims.is_empty() {
            self.last_failure = Some((pod, blocker.clone()));
        }
        Err(blocker)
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
        let catalog = &self.view.cluster.catalog;
        let is_open = |node: &Node| node.is_available() && steering_away(catalog, &pod.class.spec, node).is_none();
        let destination = |node, growth| Destination { pod: pod.clone(), node, growth };
        let mut unsure = match simulation.find_where(pod, is_open) {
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

    /// Counts a move as begun: the old pod is stopping, and its replacement is placed.
    pub(super) fn begin(&mut self, old: &Pod, destination: Destination) {
        self.simulation.evict(old);
        self.reserve(destination);
    }

    /// Counts a move as over.
    pub(super) fn complete(&mut self, old: &Pod, destination: Destination) {
        self.simulation.remove(old);
        self.reserve(destination);
    }
}
