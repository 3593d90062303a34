//! What Packing and PendingPods would do, for people who ask.

use std::collections::BTreeMap;
use std::fmt;

use foldhash::HashSet;
use serde::Serialize;
use serde_json::json;
use valet_api::v1alpha1::MoveReason;

use super::blocker::Blocker;
use super::checks::Checker;
use super::mover::Mover;
use super::policy::Policy;
use super::reasons::packing;
use super::reasons::pending_pods::{NoRoomMade, make_room};
use super::view::EvictionView;
use super::workloads::Workloads;
use crate::as_text;
use crate::cluster::Pod;
use crate::k8s::Key;

/// What Packing makes of a member of a PackLeft pool that has pods.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "outcome")]
pub enum PackingOutcome {
    Emptied {
        moves: usize,
    },
    Kept {
        #[serde(serialize_with = "as_text::one")]
        pod: Key,
        #[serde(serialize_with = "as_text::one")]
        why: Blocker,
    },
    /// It takes this pod, and maybe more, from a member that is emptied.
    Filled {
        #[serde(serialize_with = "as_text::one")]
        pod: Key,
    },
}

/// Whether moves would give a waiting pod a node.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", untagged)]
pub enum RoomOutlook {
    /// `policy` is the one that makes them, if any does.
    Moves {
        node: String,
        moves: usize,
        policy: Option<String>,
    },
    None {
        cause: NoRoomMade,
    },
}

/// If no policy lists the reason, as one with the default fields would.
fn under<'a, T>(
    view: EvictionView<'a>,
    policies: &[&Policy],
    reason: MoveReason,
    ask: impl FnOnce(&mut Mover<'a, '_>) -> T,
) -> T {
    let default = Policy::compile("", &json!({"moveFor": [reason]}));
    let policies = if policies.iter().any(|policy| policy.moves_for(reason)) { policies } else { &[&default] };
    ask(&mut Mover::new(&mut Checker::new(view, None), &Workloads::new(view), policies, |_| false))
}

/// By the node's name.
pub fn packing_outcomes(view: EvictionView, policies: &[&Policy]) -> BTreeMap<String, PackingOutcome> {
    if view.cluster.catalog.packing_groups().next().is_none() {
        return BTreeMap::new();
    }
    under(view, policies, MoveReason::Packing, |mover| {
        let plan = packing::plan(mover, &HashSet::default());
        let filled = plan.filled.into_iter().map(|(node, pod)| (node, PackingOutcome::Filled { pod: pod.key() }));
        let kept = plan.kept.into_iter().map(|(node, pod, why)| (node, PackingOutcome::Kept { pod: pod.key(), why }));
        let emptied = plan.emptied.into_iter().map(|it| (it.node, PackingOutcome::Emptied { moves: it.moves.len() }));
        let named = |(node, outcome)| Some((mover.simulation.info(node)?.node.name.clone(), outcome));
        filled.chain(kept).chain(emptied).filter_map(named).collect()
    })
}

/// `None` unless the scheduler has found no node for the pod, and room is all that it lacks.
pub fn room_outlook(view: EvictionView, policies: &[&Policy], pod: &Pod) -> Option<RoomOutlook> {
    let pod = view.cluster.pods.get(&pod.class.namespace, &pod.name).filter(|pod| pod.is_unschedulable())?;
    under(view, policies, MoveReason::PendingPods, |mover| match make_room(mover, pod, &HashSet::default()) {
        Err(NoRoomMade::NotForRoom) => None,
        Err(cause) => Some(RoomOutlook::None { cause }),
        Ok(room) => {
            let policy = mover.deciding(MoveReason::PendingPods, pod).map(|at| mover.policies[at]);
            let policy = policy.filter(|policy| policy.evicts()).map(|policy| policy.name.clone());
            let (node, moves) = (mover.simulation.info(room.node)?.node.name.clone(), room.moves.len());
            (moves > 0).then_some(RoomOutlook::Moves { node, moves, policy })
        }
    })
}

impl fmt::Display for PackingOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Emptied { moves: 1 } => f.write_str("1 move would empty it"),
            Self::Emptied { moves } => write!(f, "{moves} moves would empty it"),
            Self::Kept { pod, why } => write!(f, "kept by {pod}: {why}"),
            Self::Filled { pod } => write!(f, "kept for {pod}, which it would take"),
        }
    }
}

impl fmt::Display for RoomOutlook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Moves { node, moves, policy } => {
                write!(
                    f,
                    "moving {moves} pod{} off {node} would make room for it; ",
                    if *moves == 1 { "" } else { "s" }
                )?;
                match policy {
                    Some(policy) => write!(f, "pep/{policy} does that"),
                    None => f.write_str("a policy with moveFor: [PendingPods] would do that"),
                }
            }
            Self::None { cause: NoRoomMade::ElasticPoolGrows } => f.write_str("an elastic pool can grow for it"),
            Self::None { cause: NoRoomMade::NodeIsStarting } => f.write_str("a node that is starting would take it"),
            Self::None { .. } => f.write_str("no moves would make room for it"),
        }
    }
}
