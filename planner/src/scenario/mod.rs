//! What would happen if nodes were lost or drained, or workloads were added or scaled: a question in, outcomes out.
//!
//! A [`Question`] gives one or more [`Scenario`]s. Each changes a copy of the cluster, and `run` lets that come to rest: the
//! pools settle, `scheduling` places the pods that wait, and so on in turn. `workloads` makes the pods that were asked for, and
//! `summary` and `remarks` say what has come of it all, as an [`Outcome`].
//!
//! `tests/tests/simulate` makes each kind of loss happen on a real control plane, and compares.

mod node_queue;
mod outcome;
mod question;
mod remarks;
mod run;
mod scheduling;
mod simulator;
mod summary;
mod workloads;

pub use outcome::{Loss, Outcome, Shortage, WorkloadFinding, WorkloadOutcome, tally};
pub use question::{NewWorkload, NodeQuery, Question, ReplicaCount, Scale};
pub use simulator::{Scenario, Simulator};
