//! Plans all groups at once, so that each node gets one write.

use jiff::Timestamp;
use valet_api::v1alpha1::GroupStatus;

use super::desired::desired_state;
use super::group_node::{GroupNode, group_nodes};
use super::moves::{Move, Reason};
use super::pace::{self, MoveBudget};
use super::pack_left::{self, RankedMember};
use super::plan::{GroupPlan, Plan};
use super::steps::{self, Step};
use super::unwritable::UnwritableNodes;
use super::write::NodeDraft;
use super::{status, unschedulable};
use crate::catalog::{Group, GroupMode, Membership};
use crate::k8s::{ClusterUsage, Node};

/// A cluster at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot<'a> {
    nodes: Vec<&'a Node>,
    groups: Vec<&'a Group>,
    pods: Option<&'a ClusterUsage>,
    unwritable: Option<&'a UnwritableNodes>,
}

impl<'a> Snapshot<'a> {
    /// `pods` must be all of them or `None`. Without them, a group whose moves depend on pods waits.
    pub fn new(
        nodes: impl IntoIterator<Item = &'a Node>,
        groups: impl IntoIterator<Item = &'a Group>,
        pods: Option<&'a ClusterUsage>,
    ) -> Self {
        let (mut nodes, mut groups) = (Vec::from_iter(nodes), Vec::from_iter(groups));
        nodes.sort_by_key(|node| &node.name);
        groups.sort_by_key(|group| &group.name);
        Self { nodes, groups, pods, unwritable: None }
    }

    /// The writes to these nodes wait until they are due to be tried again.
    pub fn with_unwritable(self, unwritable: &'a UnwritableNodes) -> Self {
        Self { unwritable: Some(unwritable), ..self }
    }
}

/// What to write now.
pub fn plan(cluster: &Snapshot, now: Timestamp) -> Plan {
    Planner::run(cluster, now, true)
}

/// The same as if no group had a `maxMovesPerMinute`.
pub fn plan_unpaced(cluster: &Snapshot, now: Timestamp) -> Plan {
    Planner::run(cluster, now, false)
}

struct Planner<'a> {
    cluster: &'a Snapshot<'a>,
    now: Timestamp,
    paced: bool,
    plan: Plan,
    drafts: Vec<NodeDraft<'a>>,
    ranked: Vec<RankedMember<'a>>,
    /// For each node, whether some group has yet to give it its assignment.
    waiting: Vec<bool>,
}

impl<'a> Planner<'a> {
    fn run(cluster: &'a Snapshot, now: Timestamp, paced: bool) -> Plan {
        let mut planner = Self {
            cluster,
            now,
            paced,
            plan: Plan::default(),
            drafts: cluster.nodes.iter().map(|node| NodeDraft::new(node)).collect(),
            ranked: Vec::new(),
            waiting: vec![false; cluster.nodes.len()],
        };
        for group in &cluster.groups {
            let outcome = planner.group(group);
            planner.plan.groups.push(outcome);
        }
        planner.lift_startup_taints();
        if let Some(pods) = cluster.pods {
            let again_at = unschedulable::open(&mut planner.ranked, &planner.drafts, &cluster.groups, pods, now);
            planner.plan.wake(again_at);
        }

        let Self { mut plan, mut drafts, ranked, .. } = planner;
        plan.packed = ranked.iter().map(|member| member.finish(&mut drafts[member.index])).collect();
        plan.writes = drafts.into_iter().filter_map(NodeDraft::finish).collect();
        // Pools before defaults, and the two halves of a swap side by side.
        let moves = &plan.moves;
        plan.writes.sort_by_cached_key(|write| {
            let urgency = |&at: &usize| (moves[at].reason == Reason::LeftOver, at);
            write.moves.iter().map(urgency).min()
        });
        if let Some(unwritable) = cluster.unwritable {
            plan.postpone(|write| unwritable.retry_at(&write.node, now));
        }
        plan
    }

    fn retry_at(&self, node: &str) -> Option<Timestamp> {
        self.cluster.unwritable?.retry_at(node, self.now)
    }

    fn group(&mut self, group: &'a Group) -> GroupPlan {
        let nodes = || group_nodes(&group.layout, &self.cluster.nodes, self.cluster.pods, self.now);
        let (status, finished) = match &group.mode {
            GroupMode::Orphaning => (group.status.clone(), true),
            GroupMode::Invalid => (status::invalid(group, self.now), false),
            GroupMode::Observed => {
                let mut members = nodes();
                members.retain(|node| node.matched && node.membership != Membership::Unassigned);
                (status::observed(group, &members, self.now), false)
            }
            GroupMode::Active | GroupMode::Paused | GroupMode::Cleaning => {
                let nodes = nodes();
                (self.keep(group, &nodes), group.meta.is_deleted && nodes.is_empty())
            }
        };
        let charged = status.recent_moves != group.status.recent_moves;
        GroupPlan { name: String::from(&*group.name), status, finished, charged }
    }

    fn keep(&mut self, group: &'a Group, nodes: &[GroupNode<'a>]) -> GroupStatus {
        let (layout, now, pods) = (&group.layout, self.now, self.cluster.pods);
        let target = desired_state(layout, nodes);
        let mut steps = steps::steps(group, nodes, &target);
        let in_grace = nodes.iter().filter(|node| node.counts && node.membership.pool().is_some());
        self.plan.wake(
            in_grace.filter_map(|node| node.unavailability).map(|unavailability| unavailability.grace_ends).min(),
        );

        let paused = group.mode == GroupMode::Paused;
        let chooses_by_pods = !paused && steps::depend_on_pods(layout, nodes, &target, &steps);
        self.plan.needs_pods |= chooses_by_pods || group.needs_pods();
        let waits_for_pods = chooses_by_pods && pods.is_none();

        let mut charged = None;
        if paused || waits_for_pods {
            steps.iter_mut().for_each(|step| step.held = true);
        } else if let Some(limit) = layout.moves_per_minute.filter(|_| self.paced) {
            // The write to such a node is postponed, so its move must not take another's turn.
            let waits = |step: &Step| self.retry_at(&nodes[step.node].object.name).is_some();
            steps.iter_mut().filter(|step| waits(step)).for_each(|step| step.paced = false);
            let mut recent = MoveBudget::new(limit, &group.status.recent_moves, now);
            pace::hold(&mut steps, &recent, layout, nodes, &target);
            let spent = steps.iter().filter(|step| step.paced && !step.held).count();
            charged = (spent > 0).then(|| recent.charge(spent, now));
            self.plan.wake(recent.refills_at().filter(|_| steps.iter().any(|step| step.held)));
        }
        let mut status = status::planned(group, nodes, &target, &steps, waits_for_pods, now);
        if let Some(recent_moves) = charged {
            status.recent_moves = recent_moves;
        }

        if !paused {
            steps.extend(steps::repairs(layout, nodes, &steps));
        }
        let mut memberships: Vec<_> = nodes.iter().map(|node| node.membership).collect();
        for step in &steps {
            self.record(group, &nodes[step.node], step);
            if !step.held {
                memberships[step.node] = step.to;
            }
        }
        if !paused {
            self.ranked.extend(pack_left::rank(group, nodes, &memberships, pods.is_some(), &mut self.drafts));
        }
        status
    }

    fn record(&mut self, group: &Group, node: &GroupNode, step: &Step) {
        let (layout, key) = (&group.layout, group.layout.keys.member.as_str());
        let to = layout.pool(step.to).map(|pool| pool.name.as_str());
        if step.held {
            self.waiting[node.index] |= group.mode != GroupMode::Paused;
        } else {
            let draft = &mut self.drafts[node.index];
            draft.label(key, to);
            draft.taint(|taint| taint.key == key, layout.taint(step.to).map(|(value, effect)| (key, value, effect)));
            draft.moves.push(self.plan.moves.len());
        }
        self.plan.moves.push(Move {
            group: String::from(&*group.name),
            node: node.object.name.clone(),
            from: node.object.label(key).map(str::to_owned),
            to: to.map(str::to_owned),
            reason: step.reason,
            paced: step.paced,
            held: step.held,
        });
    }

    /// A node is opened to pods only when every group that relies on its taint has dealt with it.
    fn lift_startup_taints(&mut self) {
        let groups = self.cluster.groups.iter();
        let groups: Vec<_> = groups.filter_map(|group| Some((group, group.layout.startup_taint.as_ref()?))).collect();
        for (draft, _) in self.drafts.iter_mut().zip(&self.waiting).filter(|(_, waiting)| !**waiting) {
            let node = draft.node;
            for (group, key) in &groups {
                let stalls = |(other, same): &(&&Group, &String)| {
                    same == key && other.mode != GroupMode::Active && other.layout.matches(node)
                };
                if node.has_taint(key) && node.is_ready() && group.layout.matches(node) && !groups.iter().any(stalls) {
                    draft.taint(|taint| taint.key == **key, None);
                }
            }
        }
    }
}
