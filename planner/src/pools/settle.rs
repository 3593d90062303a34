//! Plans to a fixed point: what the controller would come to, however long pacing takes.

use std::sync::Arc;

use jiff::Timestamp;

use super::moves::Move;
use super::plan::GroupPlan;
use super::planning::{apply, plan_unpaced};
use super::snapshot::Snapshot;
use crate::cluster::{ClusterState, Node};

/// One group may select by another's label, and then settles a round after it.
const MAX_ROUNDS: usize = 16;

#[derive(Clone, Debug)]
pub struct Settled {
    /// As they would end up, in the order given. Those that no plan writes are the same ones.
    pub nodes: Vec<Arc<Node>>,
    /// By group and node. Those that wait for pods, and those of a stopped group, are `held`.
    pub moves: Vec<Move>,
    pub groups: Vec<GroupPlan>,
}

pub fn settle(cluster: &ClusterState, now: Timestamp) -> Settled {
    let mut settled = Settled { nodes: cluster.nodes.clone(), moves: Vec::new(), groups: Vec::new() };
    for _ in 0..MAX_ROUNDS {
        let plan = plan_unpaced(&Snapshot::new(cluster).with_nodes(settled.nodes.iter().map(Arc::as_ref)), now);
        settled.groups = plan.groups;
        // A move that is held comes up in every round.
        settled.moves.retain(|it| !it.held);
        settled.moves.extend(plan.moves);
        if plan.writes.is_empty() {
            break;
        }
        apply(&plan.writes, &mut settled.nodes);
    }
    settled.moves.sort_by(|a, b| (&a.group, &a.node).cmp(&(&b.group, &b.node)));
    settled
}
