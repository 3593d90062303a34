//! Runs the three reasons that improve a cluster which breaks no rule, and offers their moves to the policies.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use serde_json::json;
use valet_api::v1alpha1::MoveReason;

use super::mover::{Mover, Relocation};
use super::planner::{Candidate, Cause, Planner};
use super::policy::Policy;
use super::reasons::packing::Emptying;
use super::reasons::pending_pods::{Room, make_room};
use super::reasons::spread::{Evening, even_out};
use crate::cluster::Pod;
use crate::k8s::Uid;
use crate::scheduler::NodeId;

/// Room is sought for so many waiting pods of a namespace in one plan.
const WAITING_PER_NAMESPACE: usize = 50;

impl<'a> Planner<'a, '_> {
    pub(super) fn find_gains(&mut self, policies: &[&Policy]) {
        let wants = |reason| policies.iter().any(|policy| policy.moves_for(reason));
        if !wants(MoveReason::Packing) {
            self.memory.packing = Default::default();
        }
        if ![MoveReason::PendingPods, MoveReason::Spread, MoveReason::Packing].into_iter().any(wants) {
            return;
        }
        let moving = |pod: &Pod| self.moving.contains_key(&pod.uid);
        let mover = &mut Mover::new(&mut self.checker, &self.workloads, policies, moving);
        let emptying = self.memory.packing.nodes.iter().filter(|planned| !planned.is_audited);
        let closed = emptying.filter_map(|planned| mover.simulation.id_of(&planned.node)).collect();
        let rooms = if wants(MoveReason::PendingPods) { rooms(mover, &closed) } else { Vec::new() };
        let workloads = (0..self.workloads.all.len()).filter(|_| wants(MoveReason::Spread));
        let evenings = Vec::from_iter(workloads.map(|workload| even_out(mover, workload, &closed)));
        let stuck = evenings.iter().filter_map(|evening| evening.stuck.clone());
        let stuck =
            Vec::from_iter(stuck.filter_map(|(pod, why)| Some((mover.deciding(MoveReason::Spread, pod)?, pod, why))));
        let (nodes, again_at) =
            if wants(MoveReason::Packing) { self.memory.packing.advance(mover) } else { Default::default() };

        again_at.into_iter().for_each(|time| self.wake(time));
        rooms.into_iter().for_each(|(run, pod, room)| self.offer_room(run, pod, room));
        evenings.into_iter().for_each(|evening| self.offer_evening(evening));
        stuck.into_iter().for_each(|(run, pod, blocker)| self.runs[run].tally.block(pod, &blocker));
        self.offer_nodes(nodes);
    }

    /// Returns whether any of them is due. Only the first move of a workload can be.
    fn offer_all(&mut self, reason: MoveReason, subject: Uid, why: &str, moves: Vec<Relocation<'a>>) -> bool {
        let (since, mut offered, mut is_any_due) =
            (self.memory.causes.note(subject, self.now), HashSet::default(), false);
        for Relocation { policy: run, workload, pod, target, .. } in moves {
            self.runs[run].tally.count(reason, 1, 0);
            if self.runs[run].policy.evicts() && offered.insert(workload) {
                let planned = Some(Cause { reason, why: why.to_owned(), subset: None, target: Some(target) });
                is_any_due |= self.offer(run, Candidate { workload, pod, since, planned });
            }
        }
        is_any_due
    }

    fn offer_room(&mut self, run: usize, waiting: &Pod, Room { node, moves }: Room<'a>) {
        let cluster = self.checker.view.cluster;
        let Some(node) = self.checker.destinations.simulation.info(node).and_then(|info| cluster.node(&info.node.name))
        else {
            return;
        };
        let is_leaving = |pod: &Pod| self.moving.contains_key(&pod.uid);
        let is_under_way = cluster.pods.on(node).of_workloads().any(is_leaving);
        if moves.is_empty() && !is_under_way && self.memory.causes.since(waiting.uid).is_none() {
            return;
        }
        self.runs[run].tally.count(MoveReason::PendingPods, 0, 1);
        // An Event is for its own namespace to read.
        let is_neighbour = moves.iter().all(|it| it.pod.class.namespace == waiting.class.namespace);
        let why =
            format!("for {}, which waits for room there", if is_neighbour { &waiting.name } else { "another pod" });
        let is_done = moves.is_empty();
        let is_due = self.offer_all(MoveReason::PendingPods, waiting.uid, &why, moves);
        let holds = self.runs[run].policy.evicts() && (is_due || is_under_way || is_done);
        if holds && waiting.nominated_node() != Some(&node.name) {
            let patch =
                json!({"metadata": {"uid": waiting.uid_for_event()}, "status": {"nominatedNodeName": node.name}});
            self.plan.nominations.push((waiting.key(), patch));
        }
    }

    fn offer_evening(&mut self, Evening { moves, keys, .. }: Evening<'a>) {
        let Some(first) = moves.first() else { return };
        self.runs[first.policy].tally.count(MoveReason::Spread, 0, 1);
        let (workload, why) =
            (self.workloads.all[first.workload].uid, format!("for its spread over {}", keys.join(" and ")));
        self.offer_all(MoveReason::Spread, workload, &why, moves);
    }

    fn offer_nodes(&mut self, nodes: Vec<Emptying<'a>>) {
        for (position, planned) in self.memory.packing.nodes.iter().enumerate() {
            let later_moves = if position < nodes.len() { 0 } else { planned.moves.len() };
            self.runs[planned.policy].tally.count(MoveReason::Packing, later_moves as u32, 1);
            self.memory.causes.note(Uid::new(&planned.node), self.now);
        }
        for Emptying { node, group, moves } in nodes {
            let Some(info) = self.checker.destinations.simulation.info(node) else { continue };
            let (subject, run) = (Uid::new(&info.node.name), moves[0].policy);
            let (policy, since) = (self.runs[run].policy, self.memory.causes.note(subject, self.now));
            // One replacement that is refused keeps them all, so all are tried before the first goes.
            let is_next = policy.evicts() && policy.is_open(self.now) && self.has_lasted(since, policy);
            let untried =
                Vec::from_iter(moves.iter().filter(|it| is_next && self.checker.dry_run_of(it.pod).is_none()));
            if untried.is_empty() {
                self.offer_all(MoveReason::Packing, subject, &format!("for nag/{group}, to empty that node"), moves);
            } else {
                untried.into_iter().for_each(|it| _ = self.has_dry_run(it.pod));
                self.runs[run].tally.count(MoveReason::Packing, moves.len() as u32, 0);
                self.runs[run].tally.waiting += 1;
            }
        }
    }
}

/// For the pods that wait, each with its policy: first those that room is being made for, then by priority and age.
fn rooms<'a>(mover: &mut Mover<'a, '_>, closed: &HashSet<NodeId>) -> Vec<(usize, &'a Pod, Room<'a>)> {
    let pods = &mover.checker.view.cluster.pods;
    // A pod of negative priority only keeps room warm, and one that has preempted others has its node.
    let waiting = pods.unschedulable().filter(|pod| pod.class.priority >= 0 && !pods.is_making_room_for(pod));
    let mut waiting = Vec::from_iter(waiting.map(AsRef::as_ref));
    waiting.sort_by_key(|pod: &&Pod| (pod.nominated_node().is_none(), Reverse(pod.class.priority), pod.created()));
    let (mut rooms, mut hopeless, mut tried) = (Vec::new(), Vec::<&Pod>::new(), HashMap::<_, usize>::default());
    for pod in waiting {
        let Some(run) = mover.deciding(MoveReason::PendingPods, pod) else { continue };
        let tries = tried.entry(&pod.class.namespace).or_default();
        if *tries >= WAITING_PER_NAMESPACE || hopeless.iter().any(|other| other.is_scheduled_like(pod)) {
            continue;
        }
        *tries += 1;
        match mover.charged_to(pod, |mover| Ok(make_room(mover, pod, closed))) {
            Ok(Ok(room)) => rooms.push((run, pod, room)),
            _ => hopeless.push(pod),
        }
    }
    rooms
}
