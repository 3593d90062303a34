//! Answers to people's questions, as data. Whoever shows a report makes the text.
//!
//! A report that serializes does so in the shape of valetctl's `-o json`.

mod cause;
mod drifted;
mod explain;
mod inventory;
mod leftovers;
mod node_filter;
mod node_verdicts;
mod occupants;
mod overrides;
mod pending;
mod pools;
mod preview;
mod replicas;
mod rule_history;
mod rules;
mod splits;

pub use cause::{Cause, CauseKind};
pub use drifted::{DriftReport, DriftedPod, DriftedWorkload, Obstacle, drift};
pub use explain::{Explanation, SchedulerNote, explain, explain_alone, explain_without_nodes, foresee};
pub use inventory::{Inventory, PodRow, PodState, WorkloadRow, inventory, prospect_of};
pub use leftovers::Leftovers;
pub use node_filter::Exclusion;
pub use occupants::{OccupantRow, occupants, waits_for};
pub use overrides::Override;
pub use pending::{Diagnoser, Diagnosis, HELD_BY_PLACEMENT};
pub use pools::{GroupRow, NodeRow, PoolRow};
pub use preview::{GroupPreview, Preview, UnlabelledPod, immutable_change, preview};
pub use replicas::Replicas;
pub use rule_history::{RuleHistory, RuleState};
pub use rules::{RuleRow, gives, rules, selects};
pub use splits::{PodSplit, SplitRow, split_of};
