//! Plans all groups at once, so that each node gets one write.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;

use super::autoscaled::AutoscaledNodes;
use super::elastic::Headroom;
use super::group_node::{GroupNode, group_nodes};
use super::group_planning::GroupPlanner;
use super::moves::Reason;
use super::pack_left::{self, RankedMember};
use super::pending::Pending;
use super::plan::{GroupPlan, Plan, PoolFullness};
use super::snapshot::Snapshot;
use super::write::{NodeDraft, NodeWrite};
use super::{stability, status, unschedulable};
use crate::catalog::{Group, GroupMode, Membership, circles};
use crate::cluster::Node;
use crate::drift::Replacements;

/// Groups in a circle that still move nodes after this many rounds, and one more for each of them, never settle.
const ROUNDS_TO_SETTLE: usize = 6;

/// What to write now.
pub fn plan(cluster: &Snapshot, now: Timestamp) -> Plan {
    Planner::run(cluster, now, true, &unstable(cluster, now))
}

/// The same as if no group had a `maxMovesPerMinute`, and no time had to pass before a move.
pub fn plan_unpaced(cluster: &Snapshot, now: Timestamp) -> Plan {
    Planner::run(cluster, now, false, &unstable(cluster, now))
}

/// What each elastic pool may still grow by, beyond what it needs for the pods that wait now.
pub(crate) fn headroom(cluster: Snapshot, now: Timestamp) -> Vec<Headroom> {
    if !cluster.groups.iter().any(|group| group.layout.is_elastic()) {
        return Vec::new();
    }
    plan_unpaced(&Snapshot { asks_for_headroom: true, ..cluster }, now).headroom
}

/// Makes the nodes what they would be after the writes.
pub(super) fn apply(writes: &[NodeWrite], nodes: &mut [Arc<Node>]) {
    let writes: HashMap<_, _> = writes.iter().map(|write| (write.node.as_str(), write)).collect();
    for node in nodes {
        if let Some(write) = writes.get(node.name.as_str()) {
            write.apply(Arc::make_mut(node));
        }
    }
}

/// The groups of the circles that would move nodes for ever.
fn unstable<'a>(cluster: &Snapshot<'a>, now: Timestamp) -> BTreeSet<&'a str> {
    let never_settles = |circle: &Vec<&Group>| {
        let mut nodes: Vec<_> = cluster.nodes.iter().copied().cloned().map(Arc::new).collect();
        // A member that waits for its pods would hide that it is to move, so no pod is left on the nodes.
        let no_pods = Default::default();
        (0..ROUNDS_TO_SETTLE + circle.len()).all(|_| {
            let empty =
                Snapshot { pods: Some(&no_pods), last_known_pods: Some(&no_pods), ..Snapshot::new(cluster.state) };
            let cluster = empty.with_nodes(nodes.iter().map(Arc::as_ref)).with_groups(circle.clone());
            let writes = Planner::run(&cluster, now, false, &BTreeSet::new()).writes;
            apply(&writes, &mut nodes);
            writes.iter().any(NodeWrite::changes_labels)
        })
    };
    circles(&cluster.groups).into_iter().filter(never_settles).flatten().map(|group| &*group.name).collect()
}

struct Planner<'a, 'p> {
    cluster: &'a Snapshot<'p>,
    now: Timestamp,
    is_patient: bool,
    circles: Vec<Vec<&'p Group>>,
    unstable: &'a BTreeSet<&'p str>,
    named: BTreeSet<&'p str>,
    replacements: Replacements<'p>,
    pending: Option<Pending<'p>>,
    unplaced: Option<Pending<'p>>,
    plan: Plan,
    drafts: Vec<NodeDraft<'p>>,
    ranked: Vec<RankedMember<'p>>,
    /// For each node, whether some group has yet to give it its pool.
    waiting: Vec<bool>,
}

impl<'a, 'p> Planner<'a, 'p> {
    fn run(cluster: &'a Snapshot<'p>, now: Timestamp, is_patient: bool, unstable: &'a BTreeSet<&'p str>) -> Plan {
        let pending = Pending::new(cluster);
        let mut planner = Self {
            cluster,
            now,
            is_patient,
            circles: circles(&cluster.groups),
            unstable,
            named: cluster.state.catalog.named_groups(),
            replacements: Replacements::new(cluster.state),
            unplaced: pending.as_ref().map(Pending::fork),
            pending,
            plan: Plan::default(),
            drafts: cluster.nodes.iter().map(|node| NodeDraft::new(node)).collect(),
            ranked: Vec::new(),
            waiting: vec![false; cluster.nodes.len()],
        };
        for group in &cluster.groups {
            let mut outcome = planner.group(group);
            status::note_scope(&mut outcome.status, group, &cluster.state.catalog.scope);
            planner.plan.groups.push(outcome);
        }
        planner.lift_startup_taints();
        if let Some(pending) = planner.pending.take() {
            let again_at = unschedulable::open(&mut planner.ranked, &planner.drafts, pending, now);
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
            plan.wake(unwritable.forgets_at().filter(|time| *time > now));
        }
        plan
    }

    fn group(&mut self, group: &'p Group) -> GroupPlan {
        let (cluster, now, name) = (self.cluster, self.now, String::from(&*group.name));
        let plain = |status, finished| GroupPlan { name: name.clone(), status, finished, ..GroupPlan::default() };
        match group.mode {
            GroupMode::Orphaning => return plain(group.status.clone(), true),
            GroupMode::Invalid => return plain(status::invalid(group, now), false),
            _ => {}
        }
        let circle = self.circles.iter().find(|circle| circle.iter().any(|it| it.name == group.name));
        let seen = circle.map(|circle| stability::seen_by(group, circle, &self.drafts));
        let seen: Option<Vec<&Node>> = seen.as_ref().map(|nodes| nodes.iter().map(AsRef::as_ref).collect());
        let autoscaled = AutoscaledNodes::new(group, cluster, now);
        let mut found = group_nodes(group, seen.as_ref().unwrap_or(&cluster.nodes), cluster, &autoscaled, now);
        if group.mode == GroupMode::Observed {
            found.nodes.retain(|node| node.matched && node.membership != Membership::Unassigned);
            return GroupPlan {
                fullness: self.fullness(group, &found.nodes),
                ..plain(status::observed(group, &found.nodes, now), false)
            };
        }

        let others = |circle: &Vec<&Group>| {
            Vec::from_iter(circle.iter().map(|it| &*it.name).filter(|it| *it != name)).join(", ")
        };
        let planner = GroupPlanner {
            group,
            cluster,
            autoscaled: &autoscaled,
            replacements: &self.replacements,
            pending: self.pending.as_ref(),
            unplaced: self.unplaced.as_mut(),
            is_named: self.named.contains(&*name),
            unstable_with: circle.filter(|_| self.unstable.contains(&*name)).map(others),
            is_patient: self.is_patient,
            now,
            plan: &mut self.plan,
            drafts: &mut self.drafts,
            waiting: &mut self.waiting,
        };
        let (status, memberships) = planner.run(&found);
        if let Some(memberships) = memberships {
            self.ranked.extend(pack_left::rank(
                group,
                &found.nodes,
                &memberships,
                cluster.pods.is_some(),
                &mut self.drafts,
            ));
        }
        GroupPlan {
            charged: status.recent_moves != group.status.recent_moves,
            fullness: self.fullness(group, &found.nodes),
            ..plain(status, group.meta.is_deleted && found.nodes.is_empty())
        }
    }

    fn fullness(&self, group: &Group, nodes: &[GroupNode]) -> Vec<PoolFullness> {
        let Some(pods) = self.cluster.pods else { return Vec::new() };
        let mut members = vec![Vec::new(); group.layout.pools.len() + 1];
        for node in nodes.iter().filter(|node| node.is_available()) {
            group.layout.position(node.membership).into_iter().for_each(|at| members[at].push(node.object));
        }
        let pools = group.layout.all_pools().zip(members);
        pools
            .filter_map(|(pool, members)| {
                Some(PoolFullness { assignment: pool.name.clone(), scarcest: pods.scarcest(members)? })
            })
            .collect()
    }

    /// A node is opened to pods only when every group that relies on its taint has dealt with it.
    fn lift_startup_taints(&mut self) {
        let groups = self.cluster.groups.iter();
        let groups: Vec<_> = groups.filter_map(|group| Some((group, group.layout.startup_taint.as_ref()?))).collect();
        for (draft, _) in self.drafts.iter_mut().zip(&self.waiting).filter(|(_, waiting)| !**waiting) {
            let node = draft.node;
            for (group, key) in &groups {
                let stalls = |(other, same): &(&&Group, &String)| {
                    let is_stopped = !other.is_active() || self.unstable.contains(&*other.name);
                    same == key && is_stopped && other.layout.matches(node)
                };
                if node.has_taint(key) && node.is_ready() && group.layout.matches(node) && !groups.iter().any(stalls) {
                    draft.taint(|taint| taint.key == **key, None);
                }
            }
        }
    }
}
