//! The planner's reports on one state of the cluster.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use valet_api::v1alpha1::{MoveReason, PodMove};
use valet_client::PastEvent;
use valet_planner::cluster::{ClusterState, Workload};
use valet_planner::moves::{EvictionView, Policy, packing_outcomes};
use valet_planner::report::{self, GroupRow, Inventory, NodeRow, OccupantRow, PodState, WorkloadRow};

use crate::map::Notes;
use crate::parts::cut;

pub struct Snapshot {
    pub state: ClusterState,
    pub inventory: Inventory,
    pub groups: Vec<GroupRow>,
    /// By name.
    pub nodes: Vec<NodeFacts>,
    pub occupants: Vec<OccupantRow>,
    pub policies: Vec<Arc<Policy>>,
    /// The latest first.
    pub moves: Vec<NodeMove>,
    /// The pods' moves that are under way, for the map.
    pub notes: Notes,
    pub taken_at: Timestamp,
}

pub struct NodeFacts {
    pub row: Arc<NodeRow>,
    pub pods: usize,
    pub misplaced: usize,
}

/// What the controller's Event says of one or more moves.
#[derive(Clone)]
pub struct NodeMove {
    pub group: String,
    pub time: Timestamp,
    pub message: String,
}

impl NodeMove {
    pub fn of(event: PastEvent) -> Option<Self> {
        Some(Self {
            group: cut(&event.involved_object.name?),
            time: event.last_timestamp?,
            message: cut(&event.message),
        })
    }
}

impl Snapshot {
    pub fn new(state: ClusterState, policies: Vec<Arc<Policy>>, moves: Vec<NodeMove>, earlier: Option<&Self>) -> Self {
        let view = EvictionView::new(&state, Timestamp::now());
        let deciding = Vec::from_iter(policies.iter().map(Arc::as_ref));
        let (inventory, mut packing) = (report::inventory(view, &deciding), packing_outcomes(view, &deciding));
        let mut counts = HashMap::<_, (usize, usize)>::new();
        for row in inventory.workloads.iter().flat_map(|workload| &workload.pods) {
            let (all, misplaced) = counts.entry(row.pod.node.as_deref()).or_default();
            (*all, *misplaced) = (*all + 1, *misplaced + usize::from(row.state == PodState::Misplaced));
        }
        let facts = state.nodes.iter().map(|node| {
            let (pods, misplaced) = counts.get(&Some(&*node.name)).copied().unwrap_or_default();
            let row =
                NodeRow { packing: packing.remove(&node.name), ..NodeRow::new(node, &state.catalog, &state.pods) };
            NodeFacts { row: Self::share(earlier, row), pods, misplaced }
        });
        Self {
            nodes: facts.collect(),
            groups: GroupRow::all(&state, view.now),
            occupants: report::occupants(&state.catalog, &state.nodes, state.pods.iter().map(Arc::as_ref)),
            notes: notes(&policies),
            taken_at: view.now,
            state,
            inventory,
            policies,
            moves,
        }
    }

    /// The `earlier` snapshot's row, if that is the same.
    fn share(earlier: Option<&Self>, row: NodeRow) -> Arc<NodeRow> {
        let known = earlier.and_then(|it| Some(&it.nodes[it.node_at(&row.name)?].row));
        known.filter(|known| ***known == row).cloned().unwrap_or_else(|| Arc::new(row))
    }

    pub fn workload(&self, workload: &Workload) -> Option<&WorkloadRow> {
        let all = &self.inventory.workloads;
        all.binary_search_by(|row| row.workload.cmp(workload)).ok().map(|at| &all[at])
    }

    /// The position of a node among the `nodes`, and among those of the `state`.
    pub fn node_at(&self, name: &str) -> Option<usize> {
        self.nodes.binary_search_by(|node| (*node.row.name).cmp(name)).ok()
    }
}

fn notes(policies: &[Arc<Policy>]) -> Notes {
    let mut notes = Notes::new("a pod is moving");
    for record in policies.iter().flat_map(|policy| &policy.status.active_moves) {
        let (workload, why) = (&record.workload, why_moved(record));
        let [from, to] = [&record.from, &record.to].map(|node| node.as_deref().unwrap_or("a node to be found"));
        record.from.iter().for_each(|node| notes.add(node, &format!("{workload} to {to}, {why}")));
        record.to.iter().for_each(|node| notes.add(node, &format!("{workload} from {from}")));
    }
    notes
}

pub fn why_moved(record: &PodMove) -> &'static str {
    match record.reason.unwrap_or_default() {
        MoveReason::Rules if record.subset.is_some() => "for its split",
        MoveReason::Rules => "for the rules",
        MoveReason::Drains => "for a drain",
        MoveReason::Spread => "for its spread",
        MoveReason::Packing => "to empty the node",
        MoveReason::PendingPods => "to make room",
    }
}
