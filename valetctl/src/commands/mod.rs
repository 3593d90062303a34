//! One module to a command.

pub mod assignment_create;
pub mod assignment_report;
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
pub mod simulate;
pub mod test;
pub mod ui;
pub mod ungate;
