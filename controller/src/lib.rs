//! The controller that keeps nodes in pools: watches in, planner, one writer out.
//!
//! All that a leader does runs in one task, so losing the Lease stops every write at once, and the cache needs no
//! locks.

mod cluster;
mod events;
mod flags;
mod groups;
mod metrics;
mod name;
mod namespaces;
mod pods;
mod reconciler;
mod requeue;
mod rules;
mod run;
mod writer;

pub use flags::Flags;
pub use run::run;
