//! The controller that keeps nodes in pools and moves misplaced pods: watches in, planner, writes out.
//!
//! All that a leader does runs in one task, so losing the Lease stops every write at once, and the cache needs no
//! locks.

mod announcer;
mod cluster;
mod events;
mod evictor;
mod flags;
mod gatekeeper;
mod groups;
mod metrics;
mod move_metrics;
mod name;
mod nominator;
mod policy_metrics;
mod reconciler;
mod requeue;
mod rest;
mod restorer;
mod rights;
mod rules;
mod run;
mod split_metrics;
mod splits;
mod splitter;
mod standby;
mod unscheduled;
mod writer;

pub use flags::Flags;
pub use run::run;
