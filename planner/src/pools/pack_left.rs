//! PackLeft: which members of a pool take new pods.

use std::cmp::Reverse;

use valet_api::v1alpha1::PackLeft;

use super::group_node::GroupNode;
use super::write::NodeDraft;
use crate::catalog::{Group, Keys, Membership, PackState, Pool};
use crate::k8s::Fullness;

/// An available member of a PackLeft pool.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Packed {
    pub group: String,
    pub assignment: String,
    pub node: String,
    pub state: PackState,
    pub fullness: Fullness,
}

/// A member's state, until it is known whether a pod needs the node opened.
pub(super) struct RankedMember<'a> {
    pub index: usize,
    pub state: PackState,
    pub fullness: Fullness,
    group: &'a Group,
    pool: &'a Pool,
}

impl RankedMember<'_> {
    pub fn finish(&self, draft: &mut NodeDraft) -> Packed {
        set_state(draft, &self.group.layout.keys, self.pool.packing.as_ref().map(|packing| (self.state, packing)));
        Packed {
            group: String::from(&*self.group.name),
            assignment: self.pool.name.clone(),
            node: draft.node.name.clone(),
            state: self.state,
            fullness: self.fullness,
        }
    }
}

/// Ranks the available members of each packed pool, and corrects the PackLeft labels and taints of the group's other nodes.
/// `memberships` says where each node is after this plan's writes.
pub(super) fn rank<'a>(
    group: &'a Group,
    nodes: &[GroupNode],
    memberships: &[Membership],
    has_pods: bool,
    drafts: &mut [NodeDraft],
) -> Vec<RankedMember<'a>> {
    let (layout, keys) = (&group.layout, &group.layout.keys);
    let mut members = vec![Vec::new(); layout.pools.len() + 1];
    for (node, &membership) in nodes.iter().zip(memberships) {
        let packing = layout.pool(membership).and_then(|pool| pool.packing.as_ref());
        match layout.position(membership) {
            Some(at) if has_pods && packing.is_some() && node.is_available() => {
                members[at].push(Reverse((node.occupancy.fullness, node.index)));
            }
            // An unavailable member keeps its last state, so that a short outage causes no write.
            _ if keys.packing_is_on(node.object) => {
                let state = node.object.label(&keys.packing).and_then(PackState::named);
                set_state(&mut drafts[node.index], keys, state.zip(packing));
            }
            _ => {}
        }
    }

    let mut ranked = Vec::new();
    for (pool, members) in layout.all_pools().zip(members) {
        let Some(packing) = &pool.packing else { continue };
        let is_full = |fullness: Fullness| fullness.is_above(packing.full_percent as usize);
        let used = members.iter().filter(|Reverse((fullness, _))| is_full(*fullness)).count().max(1);
        let avoided = (members.len() * packing.percent_avoid as usize / 100).max(packing.num_avoid as usize).max(1);
        // Two thresholds need no sort. The members stay in the order of the nodes, so later steps read memory in order.
        let mut scratch = members.clone();
        let mut nth = |rank: usize| (rank < scratch.len()).then(|| *scratch.select_nth_unstable(rank).1);
        let (first_avoided, first_denied) = (nth(used), nth(used + avoided));
        ranked.extend(members.into_iter().map(|member| {
            let state = match [first_avoided, first_denied].map(|first| first.is_some_and(|first| member >= first)) {
                [false, _] => PackState::Use,
                [true, false] => PackState::Avoid,
                [true, true] => PackState::Deny,
            };
            let Reverse((fullness, index)) = member;
            RankedMember { index, state, fullness, group, pool }
        }));
    }
    ranked
}

fn set_state(draft: &mut NodeDraft, keys: &Keys, state: Option<(PackState, &PackLeft)>) {
    draft.label(&keys.packing, state.map(|(state, _)| state.as_str()));
    let taint = state.and_then(|(state, packing)| {
        let key = if packing.autoscaler_safe { &keys.safe_packing } else { &keys.packing };
        Some((key.as_str(), state.as_str(), state.effect()?))
    });
    draft.taint(|taint| keys.is_packing_taint(taint), taint);
}
