//! The plan for one group whose pools valet keeps.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use valet_api::v1alpha1::{GroupStatus, RecentMoves};

use super::autoscaled::AutoscaledNodes;
use super::dependents::GroupPods;
use super::elastic;
use super::group_node::{GroupNode, GroupNodes};
use super::moves::{Move, Reason};
use super::pace;
use super::pending::Pending;
use super::plan::Plan;
use super::progress::{Progress, Stop};
use super::release::{Release, release};
use super::snapshot::Snapshot;
use super::solver::{DesiredState, Solver};
use super::status;
use super::steps::{self, Step};
use super::waiting_pods;
use super::write::NodeDraft;
use crate::catalog::{Group, GroupMode, Membership};
use crate::drift::Replacements;
use crate::pace::MoveBudget;

/// `kubectl apply` creates a group a moment before the rules that say which pods its pools are for. The time of an edit
/// is in whole seconds, so this is one second at least.
const WAIT_FOR_RULES: SignedDuration = SignedDuration::from_secs(2);
/// For this long after an edit, a pool that only the rules tie to pods waits for the list of pods before it grows.
const WAIT_FOR_PODS: SignedDuration = SignedDuration::from_mins(5);

pub(super) struct GroupPlanner<'a, 'p> {
    pub group: &'p Group,
    pub cluster: &'a Snapshot<'p>,
    pub autoscaled: &'a AutoscaledNodes<'p>,
    pub replacements: &'a Replacements<'p>,
    /// All the pods that wait, and those of them that no elastic pool has found a node for yet.
    pub pending: Option<&'a Pending<'p>>,
    pub unplaced: Option<&'a mut Pending<'p>>,
    /// Whether some rule names the group.
    pub is_named: bool,
    /// The other groups of its circle, if that does not settle.
    pub unstable_with: Option<String>,
    /// False for a plan that looks ahead, which waits neither for the pace nor for time to pass.
    pub is_patient: bool,
    pub now: Timestamp,
    pub plan: &'a mut Plan,
    pub drafts: &'a mut [NodeDraft<'p>],
    /// For each of the cluster's nodes, whether some group has yet to give it its pool.
    pub waiting: &'a mut [bool],
}

impl<'p> GroupPlanner<'_, 'p> {
    /// Returns the status, and unless the group is stopped each node's membership after the writes.
    pub fn run(mut self, found: &GroupNodes) -> (GroupStatus, Option<Vec<Membership>>) {
        let (group, nodes, now) = (self.group, &found.nodes[..], self.now);
        let layout = &group.layout;
        let blank = Default::default();
        let earlier = self.cluster.memory.and_then(|memory| memory.0.get(&group.name)).unwrap_or(&blank);
        let pods = GroupPods::new(layout, nodes, self.cluster, self.replacements, earlier, now);

        let mut solver = Solver::new(&layout.pools, nodes, &pods, self.autoscaled);
        solver.reach_sizes();
        let elasticity = elastic::resize(&mut solver, layout, self.unplaced.take());
        let cut_off = waiting_pods::serve(&mut solver, layout, self.pending);
        if self.cluster.asks_for_headroom && group.is_moving_nodes() {
            self.plan.headroom.extend(elastic::headroom(&solver, layout));
        }
        (0..layout.pools.len()).for_each(|pool| solver.keep_unreplaced(pool));
        let target = solver.target;
        self.plan.memory.0.insert(group.name.clone(), pods.uses());

        let in_grace = nodes.iter().filter(|node| node.counts && node.membership.pool().is_some());
        self.plan.wake(in_grace.filter_map(|node| node.unavailability).map(|it| it.grace_ends).min());
        self.plan.wake(found.outage.and_then(|outage| outage.ends_at()));
        self.plan.wake(elasticity.again_at);
        self.plan.wake(self.autoscaled.changes_at);

        let all_steps = steps::steps(group, nodes, &target);
        let stop = self.stop(nodes, &target, &all_steps);
        let mut progress = Progress { stop, unhelped: elasticity.unhelped, cut_off, ..Progress::default() };
        let (mut steps, draining) = self.release(all_steps, nodes, &pods, &mut progress);
        let is_relisting = matches!(progress.stop, Some(Stop::Pods)) && self.cluster.last_known_pods.is_some();
        let failed = nodes.iter().filter(|node| is_relisting && !node.is_available() && !node.counts);
        let failed = BTreeSet::from_iter(failed.filter_map(|node| node.membership.pool()));
        let is_let_through = |step: &Step| step.is_safe_failover(layout, &failed);
        let stopped = Vec::from_iter(steps.extract_if(.., |step| progress.stop.is_some() && !is_let_through(step)));
        let paces = progress.stop.is_none() || !steps.is_empty();
        let recent_moves = paces.then(|| self.pace(&mut steps, &draining, nodes, &target)).flatten();
        steps.extend(stopped.into_iter().chain(draining).map(|step| Step { held: true, ..step }));
        let mut status = status::planned(group, nodes, &target, &steps, &progress, &pods, self.autoscaled);
        status.recent_moves = recent_moves.unwrap_or(status.recent_moves);

        let writes_nodes = !matches!(progress.stop, Some(Stop::Paused | Stop::Unstable(_)));
        if writes_nodes {
            steps.extend(steps::repairs(layout, nodes, &steps));
        }
        let mut memberships: Vec<_> = nodes.iter().map(|node| node.membership).collect();
        for step in &steps {
            let waits_for_pods =
                if progress.draining.contains_key(&step.node) { pods.dependents(step.node).pods } else { 0 };
            self.record(&nodes[step.node], step, waits_for_pods, writes_nodes);
            if !step.held {
                memberships[step.node] = step.to;
            }
        }
        // Until the pods are known, it is not known which members should be leaving.
        if progress.stop.is_none() {
            self.mark_leaving(nodes, &steps, &progress);
        }
        (status, writes_nodes.then_some(memberships))
    }

    /// Why none of the group's moves may be made.
    fn stop(&mut self, nodes: &[GroupNode], target: &DesiredState, steps: &[Step]) -> Option<Stop> {
        let (group, has_pods) = (self.group, self.cluster.pods.is_some());
        if group.mode == GroupMode::Paused {
            return Some(Stop::Paused);
        }
        if let Some(others) = self.unstable_with.take() {
            return Some(Stop::Unstable(others));
        }
        let chooses_by_pods = steps::depend_on_pods(&group.layout, nodes, target, steps);
        // Only an empty node is new, and so leaves a pool that the group does not have without pacing.
        let may_be_new = steps.iter().any(|step| step.from == Membership::Dropped && step.paced) && group.is_active();
        self.plan.needs_pods |=
            chooses_by_pods || may_be_new || group.needs_pods() || (self.is_named && group.is_active());
        if chooses_by_pods && !has_pods {
            return Some(Stop::Pods);
        }

        // A failover waits for nothing.
        let is_failover = nodes.iter().any(|node| node.membership.pool().is_some() && !node.is_available());
        let grows = steps
            .iter()
            .any(|step| step.joins().is_some() && step.reason != Reason::Growth && !nodes[step.node].is_new);
        let edited = group.meta.spec_changed.filter(|_| grows && !is_failover && self.is_patient)?;
        let (stop, wait) = match self.is_named {
            true if !has_pods => (Stop::Pods, WAIT_FOR_PODS),
            true => return None,
            false => {
                let is_forming = nodes.iter().all(|node| node.membership.pool().is_none());
                let has_choice =
                    nodes.iter().zip(&target.memberships).any(|(node, it)| node.matched && it.pool.is_none());
                let may_matter = !has_pods || nodes.iter().any(|node| node.occupancy.has_workload_pods);
                let chooses_by_rules = (has_choice || group.layout.pools.len() > 1) && may_matter;
                (is_forming && (chooses_by_rules || self.autoscaled.are_heeded()))
                    .then_some((Stop::Rules, WAIT_FOR_RULES))?
            }
        };
        (self.now.duration_since(edited).abs() < wait).then(|| {
            self.plan.wake(edited.checked_add(wait).ok());
            stop
        })
    }

    /// Parts the steps into those that only the pace can hold back, and those that wait for pods. A member that is kept
    /// has no step.
    fn release(
        &mut self,
        all: Vec<Step>,
        nodes: &[GroupNode],
        pods: &GroupPods,
        progress: &mut Progress,
    ) -> (Vec<Step>, Vec<Step>) {
        let (layout, mut steps, mut waiting) = (&self.group.layout, Vec::new(), Vec::new());
        for step in all {
            let (at, node) = (step.node, &nodes[step.node]);
            match release(layout, &step, node, pods, self.is_patient) {
                Release::Now => steps.push(step),
                Release::Kept(until) => {
                    self.plan.needs_pods |= self.group.is_active();
                    self.plan.wake(until);
                    progress.kept.insert(at);
                    steps.extend(Step::retaint(layout, at, node).filter(|repair| !repair.paced));
                }
                Release::Unknown => {
                    self.plan.needs_pods |= self.group.is_active();
                    progress.awaits_pods = true;
                    waiting.push(Step { held: true, ..step });
                }
                Release::Draining { since, again_at } => {
                    self.plan.needs_pods |= self.group.is_active();
                    self.plan.wake(again_at.filter(|_| progress.stop.is_none()));
                    progress.draining.insert(at, since);
                    waiting.push(Step { held: true, ..step });
                }
            }
        }
        (steps, waiting)
    }

    /// Returns the new record of paced moves, if any is made.
    fn pace(
        &mut self,
        steps: &mut Vec<Step>,
        draining: &[Step],
        nodes: &[GroupNode],
        target: &DesiredState,
    ) -> Option<Vec<RecentMoves>> {
        let (group, now) = (self.group, self.now);
        // A member is not given up while its replacement drains, or has refused a write.
        let late = draining.iter().chain(steps.iter().filter(|step| nodes[step.node].is_unwritable));
        let unreplaced: BTreeSet<_> = late.filter_map(Step::joins).collect();
        let stalled: Vec<_> =
            steps.extract_if(.., |step| step.replaced_in.is_some_and(|pool| unreplaced.contains(&pool))).collect();

        let charged = group.layout.moves_per_minute.filter(|_| self.is_patient).and_then(|limit| {
            // The write to such a node is postponed, so its move must not take another's turn.
            let is_postponed = |node: &str| self.cluster.unwritable.is_some_and(|it| it.retry_at(node, now).is_some());
            steps
                .iter_mut()
                .filter(|step| is_postponed(&nodes[step.node].object.name))
                .for_each(|step| step.paced = false);
            let mut recent = MoveBudget::new(limit, &group.status.recent_moves, now);
            pace::hold(steps, draining, &recent, &group.layout, nodes, target);
            let spent = steps.iter().filter(|step| step.paced && !step.held).count();
            let charged = (spent > 0).then(|| recent.charge(spent, now));
            self.plan.wake(recent.refills_at().filter(|_| steps.iter().any(|step| step.held)));
            charged
        });
        steps.extend(stalled.into_iter().map(|step| Step { held: true, paced: false, ..step }));
        charged
    }

    fn record(&mut self, node: &GroupNode, step: &Step, waits_for_pods: usize, writes_nodes: bool) {
        let (layout, key) = (&self.group.layout, self.group.layout.keys.member.as_str());
        let to = layout.label(step.to);
        if step.held {
            self.waiting[node.index] |= writes_nodes || self.group.is_active();
        } else {
            let draft = &mut self.drafts[node.index];
            draft.label(key, to);
            draft.taint(|taint| taint.key == key, layout.taint(step.to).map(|(value, effect)| (key, value, effect)));
            draft.moves.push(self.plan.moves.len());
            self.plan.replaced.extend(step.replaced_in.map(|_| self.plan.moves.len()));
        }
        self.plan.moves.push(Move {
            group: String::from(&*self.group.name),
            node: node.object.name.clone(),
            from: node.object.label(key).map(str::to_owned),
            to: to.map(str::to_owned),
            reason: step.reason,
            paced: step.paced,
            held: step.held,
            waits_for_pods,
        });
    }

    /// A member keeps its leaving taint while only the pace or its replacement holds it.
    fn mark_leaving(&mut self, nodes: &[GroupNode], steps: &[Step], progress: &Progress) {
        let (layout, key) = (&self.group.layout, &self.group.layout.keys.leaving);
        let held = steps.iter().filter(|step| step.held && step.from != step.to);
        let destinations: BTreeMap<_, _> = held.map(|step| (step.node, step.to)).collect();
        for (at, node) in nodes.iter().enumerate() {
            let taint = destinations.get(&at).zip(node.drain).and_then(|(&to, drain)| {
                let since = progress.draining.get(&at).copied().or(node.object.tainted_since(key, drain.effect()))?;
                let next_pool = layout.label(to).filter(|_| drain.is_soft);
                Some((next_pool.unwrap_or_default(), drain.effect(), since))
            });
            if taint.is_some() || node.is_leaving {
                self.drafts[node.index].dated_taint(key, taint);
            }
        }
    }
}
