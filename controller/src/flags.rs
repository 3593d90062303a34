//! The command line.

use crate::name::NAME;

/// Keeps nodes in the pools that NodeAssignmentGroups describe, moves pods as PodEvictionPolicies allow, and writes each object's status.
#[derive(Debug, clap::Parser)]
#[command(name = NAME, version)]
pub struct Flags {
    #[command(flatten)]
    pub(crate) common: valet_runtime::Flags,

    /// Write only while holding the Lease valet-controller; turn off only for a single replica
    #[arg(long, env = "VALET_LEADER_ELECT", value_name = "true|false", action = clap::ArgAction::Set)]
    #[arg(num_args = 0..=1, default_value_t = true, default_missing_value = "true", hide_possible_values = true)]
    pub(crate) leader_elect: bool,
}
