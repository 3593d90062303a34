//! One module to a command.

pub mod cleanup;
mod create;
pub mod drift;
pub mod evict;
pub mod explain;
pub mod group_create;
pub mod group_report;
pub mod lint;
pub mod mutate;
pub mod plan;
pub mod rule_create;
pub mod rule_report;
pub mod simulate;
pub mod test;
pub mod ui;
pub mod ungate;
