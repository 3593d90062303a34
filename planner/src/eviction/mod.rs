//! Which misplaced pods may be moved now: policies and pods in, moves and each policy's status out.
//!
//! `checks` holds the conditions for one pod, and asks `destination` for a node that the replacement would fit. `progress`
//! follows the moves that a status records. [`plan`] does both for every policy, and `forecast` makes the same checks
//! for people, with `advice` on how to move each pod by hand.

mod advice;
mod blocker;
mod checks;
mod destination;
mod filters;
mod forecast;
mod growth;
mod memory;
mod moves;
mod obstacle;
mod planning;
mod policy;
mod progress;
mod prospect;
mod status;
mod view;
mod window;
mod workloads;

pub use advice::Restart;
pub use blocker::{Blocker, Unrollable};
pub(crate) use destination::Destinations;
pub(crate) use forecast::{Forecast, Forecaster};
pub use memory::EvictionMemory;
pub use moves::{FailedMove, Method, Move};
pub use planning::{EvictionPlan, PolicyPlan, plan};
pub use policy::Policy;
pub(crate) use prospect::Policies;
pub use prospect::Prospect;
pub use status::{Outlook, without_rights};
pub use view::EvictionView;
