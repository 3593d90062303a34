//! What is to be done now.

use jiff::Timestamp;
use serde_json::Value;
use valet_api::v1alpha1::PolicyStatus;

use super::dry_run::DryRun;
use super::step::{FailedMove, Move};
use super::tally::Outlook;
use crate::k8s::Key;

#[derive(Debug, Default)]
pub struct EvictionPlan {
    /// In the order given.
    pub policies: Vec<PolicyPlan>,
    /// Some pod is due, so the plan holds only if the webhook is still as it was given.
    pub needs_webhook: bool,
    /// Further moves may begin once these have been answered.
    pub dry_runs: Vec<DryRun>,
    /// Waiting pods, each with the merge patch for its status that holds the room which is being made for it.
    pub nominations: Vec<(Key, Value)>,
    /// The merge patch for the ConfigMap of drains.
    pub drain_answers: Option<Value>,
    /// When time alone can change the plan.
    pub again_at: Option<Timestamp>,
}

#[derive(Debug)]
pub struct PolicyPlan {
    /// It records the `moves`, so it must be stored before they are made.
    pub status: PolicyStatus,
    pub moves: Vec<Move>,
    pub failures: Vec<FailedMove>,
    pub outlook: Outlook,
}
