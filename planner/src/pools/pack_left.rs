//! PackLeft: which members of a pool take new pods.

use std::cmp::Reverse;

use valet_api::v1alpha1::PackLeft;

use super::group_node::GroupNode;
use super::write::NodeDraft;
use crate::catalog::{Group, Keys, Membership, PackState, Pool};
use crate::k8s::{Fullness, Taint};

/// How many empty Deny members are next in line for pods with a priority. The others get a further taint, because the
/// scheduler alone would always start on the node with the most CPU and memory, however few GPUs that has.
const NEXT_IN_LINE: usize = 10;

/// An available member of a PackLeft pool.
#[derive(Clone, Debug, PartialEq)]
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
    pub is_staying: bool,
    pub fullness: Fullness,
    is_in_reserve: bool,
    group: &'a Group,
    pool: &'a Pool,
}

impl RankedMember<'_> {
    pub fn finish(&self, draft: &mut NodeDraft) -> Packed {
        let state = self.pool.packing.as_ref().map(|packing| (self.state, packing));
        set_state(draft, &self.group.layout.keys, state, self.is_in_reserve);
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
    let mut has_workload_pods = vec![false; drafts.len()];
    let mut members = vec![Vec::new(); layout.pools.len() + 1];
    for (node, &membership) in nodes.iter().zip(memberships) {
        let packing = layout.pool(membership).and_then(|pool| pool.packing.as_ref());
        match layout.position(membership) {
            Some(at) if has_pods && packing.is_some() && node.is_available() => {
                has_workload_pods[node.index] = node.occupancy.has_workload_pods;
                // A member that is leaving comes last, however full it is.
                let is_staying = !drafts[node.index].taints().iter().any(|taint| taint.key == keys.leaving);
                members[at].push(Reverse((is_staying, node.occupancy.fullness, node.index)));
            }
            // An unavailable member keeps its last state, so that a short outage causes no write.
            _ if keys.packing_is_on(node.object) => {
                let state = node.object.label(&keys.packing).and_then(PackState::named);
                set_state(&mut drafts[node.index], keys, state.zip(packing), node.object.has_taint(&keys.packed_node));
            }
            _ => {}
        }
    }

    let mut ranked = Vec::new();
    for (pool, members) in layout.all_pools().zip(members) {
        let Some(packing) = &pool.packing else { continue };
        let is_full = |fullness: Fullness| fullness.is_above(packing.full_percent as usize);
        let used = members
            .iter()
            .filter(|Reverse((is_staying, fullness, _))| *is_staying && is_full(*fullness))
            .count()
            .max(1);
        let avoided = (members.len() * packing.percent_avoid as usize / 100).max(packing.num_avoid as usize).max(1);
        let in_use = members.iter().filter(|Reverse((.., index))| has_workload_pods[*index]).count();
        // A few thresholds need no sort. The members stay in the order of the nodes, so later steps read memory in order.
        let mut scratch = members.clone();
        let mut nth = |rank: usize| (rank < scratch.len()).then(|| *scratch.select_nth_unstable(rank).1);
        let (first_avoided, first_denied) = (nth(used), nth(used + avoided));
        let first_in_reserve = nth(in_use.max(used + avoided) + NEXT_IN_LINE);
        ranked.extend(members.into_iter().map(|member| {
            let state = match [first_avoided, first_denied].map(|first| first.is_some_and(|first| member >= first)) {
                [false, _] => PackState::Use,
                [true, false] => PackState::Avoid,
                [true, true] => PackState::Deny,
            };
            let Reverse((is_staying, fullness, index)) = member;
            let is_in_reserve = !has_workload_pods[index] && first_in_reserve.is_some_and(|first| member >= first);
            RankedMember { index, state, is_staying, fullness, is_in_reserve, group, pool }
        }));
    }
    ranked
}

fn set_state(draft: &mut NodeDraft, keys: &Keys, state: Option<(PackState, &PackLeft)>, is_in_reserve: bool) {
    draft.label(&keys.packing, state.map(|(state, _)| state.as_str()));
    draft.label(&keys.packed_node, state.map(|_| short_name(&draft.node.name)).as_deref());
    // A pod with a priority tolerates the NoSchedule taint, and is left with the other.
    for (is_hard, effect) in [(true, "NoSchedule"), (false, "PreferNoSchedule")] {
        let has_it = |state: PackState| state == PackState::Deny || (state == PackState::Avoid && !is_hard);
        let taint = state.filter(|&(state, _)| has_it(state));
        let taint = taint.map(|(state, packing)| (keys.packing_taint(packing), state.as_str(), effect));
        let holds_state = |taint: &Taint| keys.is_packing_taint(taint) && taint.key != keys.packed_node;
        draft.taint(|taint| holds_state(taint) && (taint.effect == "NoSchedule") == is_hard, taint);
    }
    let is_in_reserve = is_in_reserve && matches!(state, Some((PackState::Deny, _)));
    draft.taint(
        |taint| taint.key == keys.packed_node,
        is_in_reserve.then_some((&keys.packed_node, "", "PreferNoSchedule")),
    );
}

/// A node's name can be too long for a label's value. This is its FNV-1a hash, which no release changes.
fn short_name(name: &str) -> String {
    let hash = name
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3));
    format!("{hash:016x}")
}
