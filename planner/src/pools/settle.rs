//! Plans to a fixed point: what the controller would come to, however long pacing takes.

use std::collections::HashMap;

use jiff::Timestamp;

use super::moves::Move;
use super::plan::GroupPlan;
use super::planning::{Snapshot, plan_unpaced};
use crate::catalog::Catalog;
use crate::k8s::{ClusterUsage, Node};

/// One group may select by another's label, and then settles a round after it.
const MAX_ROUNDS: usize = 16;

#[derive(Clone, Debug)]
pub struct Settled {
    /// As they would end up, in the order given.
    pub nodes: Vec<Node>,
    /// By group and node. Those of a paused group are `held`.
    pub moves: Vec<Move>,
    pub groups: Vec<GroupPlan>,
}

pub fn settle(catalog: &Catalog, nodes: &[Node], pods: &ClusterUsage, now: Timestamp) -> Settled {
    let mut settled = Settled { nodes: nodes.to_vec(), moves: Vec::new(), groups: Vec::new() };
    for round in 0..MAX_ROUNDS {
        let plan = plan_unpaced(&Snapshot::new(&settled.nodes, catalog.groups(), Some(pods)), now);
        settled.groups = plan.groups;
        // A paused group's moves come up in every round.
        settled.moves.extend(plan.moves.into_iter().filter(|it| round == 0 || !it.held));
        if plan.writes.is_empty() {
            break;
        }
        let writes: HashMap<_, _> = plan.writes.iter().map(|write| (write.node.as_str(), write)).collect();
        for node in &mut settled.nodes {
            if let Some(write) = writes.get(node.name.as_str()) {
                write.apply(node);
            }
        }
    }
    settled.moves.sort_by(|a, b| (&a.group, &a.node).cmp(&(&b.group, &b.node)));
    settled
}
