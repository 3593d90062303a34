//! Answers to people's questions, as data. Whoever shows a report makes the text.
//!
//! A report that serializes does so in the shape of valetctl's `-o json`.

mod as_text;
mod drifted;
mod explain;
mod leftovers;
mod node_filter;
mod pools;
mod preview;
mod rule_history;
mod rules;
mod splits;

pub use drifted::{DriftReport, DriftedPod, DriftedWorkload, IdleWorkload, Obstacle, drift};
pub use explain::{Explanation, SchedulerNote, explain, foresee};
pub use leftovers::Leftovers;
pub use node_filter::{Cause, CauseKind, Exclusion};
pub use pools::{GroupRow, NodeRow, PoolRow};
pub use preview::{GroupPreview, Preview, UnlabelledPod, immutable_change, preview};
pub use rule_history::{RuleHistory, RuleState};
pub use rules::{RuleRow, rules};
pub use splits::{PodSplit, SplitRow, split_of};
