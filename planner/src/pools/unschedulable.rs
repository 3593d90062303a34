//! Opens Deny nodes for pods that cannot be scheduled, so that packing never leaves one Pending.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::pack_left::RankedMember;
use super::pending::Pending;
use super::write::NodeDraft;
use crate::catalog::PackState;
use crate::scheduler::{NoFit, NodeId, Verdict};

/// A pod that has waited this long gets every node that it may fit. Its scheduler may have filters that valet does not know.
const PATIENCE: SignedDuration = SignedDuration::from_secs(15);

/// Turns Deny into Avoid where it is needed, in every group at once. Returns when to open more.
///
/// Each pod is placed on the fullest closed node that it fits, so a burst opens as many nodes as it fills.
pub(super) fn open(
    ranked: &mut [RankedMember],
    drafts: &[NodeDraft],
    mut pending: Pending,
    now: Timestamp,
) -> Option<Timestamp> {
    let denied = ranked.iter().filter(|member| member.state == PackState::Deny);
    let denied = BTreeSet::from_iter(denied.map(|member| Reverse((member.is_staying, member.fullness, member.index))));
    let denied = Vec::from_iter(denied.into_iter().map(|Reverse((.., index))| NodeId(index)));
    if denied.is_empty() {
        return None;
    }
    for (index, draft) in drafts.iter().enumerate().filter(|(_, draft)| !draft.moves.is_empty()) {
        pending.simulation.relabel(NodeId(index), draft.after_write().into_owned());
    }

    let (mut opened, mut again_at) = (BTreeSet::new(), None);
    pending.serve(|simulation, pod| {
        let (filters, may_use) = (simulation.filters(pod), simulation.may_use(pod));
        let denied = denied.iter().copied().filter(|&node| may_use(node));
        let (Ok(node) | Err(NoFit::Unknown(node, _))) = filters.first(denied.clone(), |_| true) else {
            return false;
        };
        match pod.unschedulable_since().unwrap_or(now).checked_add(PATIENCE) {
            Ok(end) if end > now => again_at = again_at.into_iter().chain([end]).min(),
            _ => {
                let closed = denied.filter(|other| !opened.contains(other)).filter_map(|other| simulation.info(other));
                let possible = closed.filter(|info| !matches!(filters.quick_verdict(info), Verdict::Fails(_)));
                opened.extend(Vec::from_iter(possible.map(|info| info.id)));
            }
        }
        drop(filters);
        opened.insert(node);
        simulation.place(pod.clone(), node);
        true
    });
    for member in
        ranked.iter_mut().filter(|member| member.state == PackState::Deny && opened.contains(&NodeId(member.index)))
    {
        member.state = PackState::Avoid;
    }
    again_at
}
