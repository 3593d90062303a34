//! Packing: the pods of a PackLeft pool's emptiest members fit on its others, so that those members can go.
//!
//! A node either gives all its pods or takes some, so no pod is moved twice. The plan is kept until it has been carried out,
//! since one that was made afresh after each move might change its mind.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use jiff::{SignedDuration, Timestamp};
use valet_api::v1alpha1::MoveReason;

use crate::catalog::{Group, Membership};
use crate::cluster::Pod;
use crate::k8s::{Fullness, Resources, Uid};
use crate::moves::blocker::Blocker;
use crate::moves::memory::{PackingMemory, PlannedNode, after};
use crate::moves::mover::{Mover, Relocation};
use crate::scheduler::{NodeId, NodeInfo};

/// So many nodes are emptied side by side.
const AT_ONCE: usize = 5;
/// A plan that has got stuck is made again after this.
const LONGEST_KEPT: SignedDuration = SignedDuration::from_mins(5);
/// A node that has taken a moved pod is not emptied for so long.
const SPARED: SignedDuration = SignedDuration::from_mins(10);

pub(in crate::moves) struct Emptying<'a> {
    pub node: NodeId,
    pub group: String,
    pub moves: Vec<Relocation<'a>>,
}

#[derive(Default)]
pub(in crate::moves) struct Packing<'a> {
    pub emptied: Vec<Emptying<'a>>,
    /// Each with the pod that keeps it.
    pub kept: Vec<(NodeId, &'a Pod, Blocker)>,
    /// Each with the first pod that it takes.
    pub filled: HashMap<NodeId, &'a Pod>,
}

/// For every pool that packs. The `spared` nodes only take pods.
pub(in crate::moves) fn plan<'a>(mover: &mut Mover<'a, '_>, spared: &HashSet<NodeId>) -> Packing<'a> {
    let mut packing = Packing::default();
    for group in mover.checker.view.cluster.catalog.packing_groups().filter(|group| group.is_moving_nodes()) {
        for mut members in pools_of(group, mover) {
            members.retain(|member| packing.emptied.iter().all(|emptying| emptying.node != member.node));
            pack(mover, group, members, spared, &mut packing);
        }
    }
    packing
}

struct Member {
    node: NodeId,
    free: Resources,
}

/// For each pool, its available members that have a pod, from the fullest.
fn pools_of(group: &Group, mover: &Mover) -> Vec<Vec<Member>> {
    let (layout, mut pools) = (&group.layout, Vec::<(Membership, Vec<&NodeInfo>)>::new());
    for info in mover.simulation.nodes().filter_map(|(node, _)| mover.simulation.info(node)) {
        let membership = layout.membership_of(&info.node);
        let packs = layout.pool(membership).is_some_and(|pool| pool.packing.is_some());
        if packs && info.node.is_available() && info.pods.of_workloads().next().is_some() {
            match pools.iter_mut().find(|(pool, _)| *pool == membership) {
                Some((_, members)) => members.push(info),
                None => pools.push((membership, vec![info])),
            }
        }
    }
    pools.into_iter().map(|(_, members)| fullest_first(members)).collect()
}

/// By their share of the whole pool. By its own size a small node would count as full, and be kept for a few pods.
fn fullest_first(mut members: Vec<&NodeInfo>) -> Vec<Member> {
    let mut allocatable = Resources::default();
    members.iter().for_each(|info| allocatable.add(&info.node.allocatable));
    members.sort_by_cached_key(|info| Reverse((Fullness::by_scarcest(&info.pods.requested, &allocatable), info.id)));
    members.into_iter().map(|info| Member { node: info.id, free: info.pods.free_of(&info.node) }).collect()
}

fn pack<'a>(
    mover: &mut Mover<'a, '_>,
    group: &Group,
    mut members: Vec<Member>,
    spared: &HashSet<NodeId>,
    packing: &mut Packing<'a>,
) {
    for node in Vec::from_iter(members.iter().rev().map(|member| member.node)) {
        let has_newcomer = mover.simulation.info(node).map(|info| info.pods.of_workloads().count())
            != Some(mover.staying_on(node).len());
        let pods = largest_first(mover, node);
        if let Err((pod, blocker)) = check_all(mover, &pods) {
            packing.kept.push((node, pod, blocker));
            continue;
        } else if packing.filled.contains_key(&node) || spared.contains(&node) || has_newcomer {
            continue;
        }
        let with_room = |_: &Pod, new: &Pod| -> Box<dyn Iterator<Item = NodeId>> {
            let requests = new.requests.clone();
            Box::new(members.iter().filter(move |member| member.free.covers(&requests)).map(|member| member.node))
        };
        match mover.move_all(MoveReason::Packing, &pods, &with_room) {
            Err((pod, blocker)) => packing.kept.push((node, pod, blocker)),
            Ok(moves) => {
                members.retain(|member| member.node != node);
                for relocation in &moves {
                    packing.filled.entry(relocation.target.node).or_insert(relocation.pod);
                    let taker = members.iter_mut().find(|member| member.node == relocation.target.node);
                    taker.into_iter().for_each(|taker| taker.free.subtract(&relocation.pod.requests));
                }
                packing.emptied.push(Emptying { node, group: group.name.to_string(), moves });
            }
        }
    }
}

fn largest_first<'a>(mover: &Mover<'a, '_>, node: NodeId) -> Vec<&'a Pod> {
    let mut pods = mover.staying_on(node);
    let allocatable = mover.simulation.info(node).map(|info| info.node.allocatable.clone()).unwrap_or_default();
    pods.sort_by_cached_key(|pod| (Reverse(Fullness::by_scarcest(&pod.requests, &allocatable)), pod.key()));
    pods
}

/// A node is emptied whole or not at all, so every pod must be free to go, and under a policy that acts if any does.
fn check_all<'a>(mover: &mut Mover<'a, '_>, pods: &[&'a Pod]) -> Result<(), (&'a Pod, Blocker)> {
    let mut audited = Vec::new();
    for &pod in pods {
        mover.charged_to(pod, |mover| mover.check_now(MoveReason::Packing, pod)).map_err(|blocker| (pod, blocker))?;
        let policy = mover.deciding(MoveReason::Packing, pod);
        audited.extend(policy.filter(|&policy| !mover.policies[policy].evicts()).map(|_| pod));
    }
    audited.first().filter(|_| audited.len() < pods.len()).map_or(Ok(()), |pod| Err((pod, Blocker::OnlyAudited)))
}

impl PackingMemory {
    /// Brings the plan up to date. Returns the nodes whose turn it is, and when time alone could change the plan.
    pub(in crate::moves) fn advance<'a>(
        &mut self,
        mover: &mut Mover<'a, '_>,
    ) -> (Vec<Emptying<'a>>, Option<Timestamp>) {
        let (now, mut due) = (mover.checker.view.now, Vec::new());
        for record in mover.policies.iter().flat_map(|policy| &policy.status.active_moves) {
            self.spared.extend(record.to.clone().map(|node| (node, after(now, SPARED))));
        }
        self.spared.retain(|_, until| *until > now);
        let policies = Vec::from_iter(mover.policies.iter().map(|it| (Uid::new(&it.name), it.meta.generation)));
        if policies != self.policies || self.made_at.is_none_or(|time| now >= after(time, LONGEST_KEPT)) {
            (self.nodes, self.next_at) = (Vec::new(), None);
        }
        // An audit's plan is never carried out, so it is always made afresh.
        let may_plan = self.next_at.is_none_or(|time| time <= now);
        self.nodes.retain(|planned| !(may_plan && planned.is_audited));
        self.nodes
            .retain(|planned| due.len() >= AT_ONCE || planned.confirm(mover).map(|found| due.push(found)).is_some());
        if !self.nodes.is_empty() || !may_plan {
            return (due, self.next_at.filter(|time| *time > now));
        }

        let spared = self.spared.keys().filter_map(|name| mover.simulation.id_of(name)).collect();
        let mut packing = plan(mover, &spared);
        self.nodes = packing.emptied.iter().filter_map(|emptying| PlannedNode::of(emptying, mover)).collect();
        // A plan for the largest cluster takes seconds.
        let rest = SignedDuration::from_millis(1000 + 50 * mover.checker.view.cluster.nodes.len() as i64);
        (self.policies, self.made_at, self.next_at) = (policies, Some(now), Some(after(now, rest)));
        packing.emptied.truncate(AT_ONCE);
        (packing.emptied, self.spared.values().min().copied())
    }
}

impl PlannedNode {
    fn of(emptying: &Emptying, mover: &Mover) -> Option<Self> {
        let name = |node: NodeId| Some(mover.simulation.info(node)?.node.name.clone());
        let policy = mover.policies[emptying.moves.first()?.policy];
        Some(Self {
            node: name(emptying.node)?,
            group: emptying.group.clone(),
            policy: emptying.moves.first()?.policy,
            is_audited: !policy.evicts(),
            moves: emptying.moves.iter().map(|it| Some((it.pod.uid, name(it.target.node)?))).collect::<Option<_>>()?,
        })
    }

    /// The moves that are left. `None` if there are none, or if they would no longer empty the node.
    fn confirm<'a>(&self, mover: &mut Mover<'a, '_>) -> Option<Emptying<'a>> {
        let cluster = mover.checker.view.cluster;
        cluster.catalog.group(&self.group).filter(|group| group.is_moving_nodes() && group.packs())?;
        let node =
            cluster.node(&self.node).filter(|node| node.is_available()).and(mover.simulation.id_of(&self.node))?;
        let is_in_use =
            |target: &NodeId| mover.simulation.info(*target).is_some_and(|it| it.pods.of_workloads().next().is_some());
        let target = |(pod, name): &(Uid, String)| Some((*pod, mover.simulation.id_of(name).filter(is_in_use)?));
        let targets = HashMap::from_iter(self.moves.iter().filter_map(target));
        let planned = |old: &Pod, _: &Pod| -> Box<dyn Iterator<Item = NodeId>> {
            Box::new(targets.get(&old.uid).copied().into_iter())
        };
        let pods = Some(largest_first(mover, node)).filter(|pods| !pods.is_empty())?;
        let moves = mover.move_all(MoveReason::Packing, &pods, &planned).ok()?;
        Some(Emptying { node, group: self.group.clone(), moves })
    }
}
