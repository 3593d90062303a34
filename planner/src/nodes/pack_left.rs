//! PackLeft: which members of a pool take new pods.

use std::cmp::Reverse;

use valet_api::PackLeft;

use super::group::{Group, Pool};
use super::seat::{Place, Seat};
use super::{Fullness, marks::Keys, write::Draft};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PackState {
    Use,
    Avoid,
    Deny,
}

impl PackState {
    /// The value of the label and of the taint.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Use => "Use",
            Self::Avoid => "Avoid",
            Self::Deny => "Deny",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        [Self::Use, Self::Avoid, Self::Deny].into_iter().find(|state| state.as_str() == name)
    }

    fn effect(self) -> Option<&'static str> {
        match self {
            Self::Use => None,
            Self::Avoid => Some("PreferNoSchedule"),
            Self::Deny => Some("NoSchedule"),
        }
    }
}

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
pub(super) struct Ranked<'a> {
    pub index: usize,
    pub state: PackState,
    pub fullness: Fullness,
    group: &'a Group,
    pool: &'a Pool,
}

impl Ranked<'_> {
    pub fn settle(&self, draft: &mut Draft) -> Packed {
        mark(draft, &self.group.layout.keys, self.pool.packing.as_ref().map(|packing| (self.state, packing)));
        Packed {
            group: self.group.name.clone(),
            assignment: self.pool.name.clone(),
            node: draft.node.name.clone(),
            state: self.state,
            fullness: self.fullness,
        }
    }
}

/// Ranks the available members of each packed pool, and sets right the marks of the group's other nodes.
/// `places` says where each seat is after this plan's writes.
pub(super) fn rank<'a>(
    group: &'a Group,
    seats: &[Seat],
    places: &[Place],
    has_pods: bool,
    drafts: &mut [Draft],
) -> Vec<Ranked<'a>> {
    let (layout, keys) = (&group.layout, &group.layout.keys);
    let mut members = vec![Vec::new(); layout.pools.len() + 1];
    for (seat, &place) in seats.iter().zip(places) {
        let packing = layout.pool(place).and_then(|pool| pool.packing.as_ref());
        match layout.position(place) {
            Some(at) if has_pods && packing.is_some() && seat.is_available() => {
                members[at].push(Reverse((seat.occupancy.fullness, seat.index)));
            }
            // An unavailable member keeps its last state, so that a blink costs it no write.
            _ if keys.mark_as_packed(seat.node) => {
                let state = seat.node.label(&keys.packing).and_then(PackState::named);
                mark(&mut drafts[seat.index], keys, state.zip(packing));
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
        // Two thresholds need no sort, and the members stay in the order of the nodes, which memory likes.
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
            Ranked { index, state, fullness, group, pool }
        }));
    }
    ranked
}

fn mark(draft: &mut Draft, keys: &Keys, state: Option<(PackState, &PackLeft)>) {
    draft.label(&keys.packing, state.map(|(state, _)| state.as_str()));
    let taint = state.and_then(|(state, packing)| {
        let key = if packing.autoscaler_safe { &keys.safe_packing } else { &keys.packing };
        Some((key.as_str(), state.as_str(), state.effect()?))
    });
    draft.taint(|taint| keys.is_packing_taint(taint), taint);
}
