//! The pods that the scheduler has found no node for, and a simulation on which to find them one.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;

use super::as_member::AsMember;
use super::new_members::NewMembers;
use super::snapshot::Snapshot;
use super::solver::Solver;
use crate::catalog::{Layout, Membership};
use crate::cluster::{Node, Pod};
use crate::k8s::Taint;
use crate::scheduler::{NodeId, Simulation, steps_for};

/// However many pods of one namespace wait, a plan takes the steps for no more than these. The next plan goes on.
const PODS_PER_PLAN: usize = 500;
/// A pod that is like one of these gets no node either. Those of a split come in turns, one for each subset.
const LAST_UNPLACED: usize = 16;

pub(super) struct Pending<'p> {
    pub simulation: Simulation<'p>,
    /// The largest first, which packs them into fewer nodes.
    pods: Vec<Arc<Pod>>,
}

impl<'p> Pending<'p> {
    /// `None` if no pod waits. One for which the scheduler is making room needs nothing of valet.
    pub fn new(cluster: &Snapshot<'p>) -> Option<Self> {
        let all = cluster.pods?;
        let waiting = all.unschedulable().filter(|pod| !all.is_making_room_for(pod));
        let mut pods =
            Vec::from_iter(waiting.map(|pod| if pod.is_pinned() { Arc::new(pod.exact()) } else { pod.clone() }));
        if pods.is_empty() {
            return None;
        }
        pods.sort_by(|a, b| {
            (Reverse(&a.requests), a.unschedulable_since()).cmp(&(Reverse(&b.requests), b.unschedulable_since()))
        });
        let groups = cluster.groups.clone();
        // valet itself lifts these for a pod that waits.
        let is_passing = move |taint: &Taint, _: &Node| {
            groups.iter().any(|group| {
                group.layout.keys.is_packing_taint(taint) || group.layout.startup_taint.as_ref() == Some(&taint.key)
            })
        };
        Some(Self { simulation: Simulation::of_nodes(cluster.state, &cluster.nodes).ignoring_taints(is_passing), pods })
    }

    /// The same pods, on a fork.
    pub fn fork(&self) -> Self {
        Self { simulation: self.simulation.fork(), pods: self.pods.clone() }
    }

    pub fn pods(&self) -> &[Arc<Pod>] {
        &self.pods
    }

    /// Gives the nodes the memberships that the solver has come to.
    pub fn apply(&mut self, solver: &Solver, layout: &Layout) {
        for (pool, members) in solver.members.iter().enumerate() {
            let new_members = NewMembers::new(AsMember::new(layout, Membership::Pool(pool)));
            for node in members.iter().map(|&member| &solver.nodes[member]) {
                if node.membership != Membership::Pool(pool) || node.is_leaving {
                    new_members.join(&mut self.simulation, NodeId(node.index));
                }
            }
        }
    }

    /// Hands each pod to `place`, which returns whether it has placed it. The others go on waiting.
    pub fn serve(&mut self, mut place: impl FnMut(&mut Simulation<'p>, &Arc<Pod>) -> bool) {
        let (mut steps, mut unplaced) = (HashMap::<String, usize>::default(), Vec::<Arc<Pod>>::new());
        for pod in std::mem::take(&mut self.pods) {
            let (before, taken) = (self.simulation.steps(), steps.entry(pod.class.namespace.clone()).or_default());
            let is_like_the_last = unplaced.iter().rev().take(LAST_UNPLACED).any(|last| last.is_scheduled_like(&pod));
            let is_hopeless = *taken > steps_for(PODS_PER_PLAN) || is_like_the_last;
            if is_hopeless || !place(&mut self.simulation, &pod) {
                unplaced.push(pod);
            }
            *taken += self.simulation.steps() - before;
        }
        self.pods = unplaced;
    }
}
