//! Which pods may be moved now, and how: policies and pods in, steps and each policy's status out.
//!
//! `reasons/` finds the pods to move, with a file for each reason; those that pick their own nodes try them on a `mover`.
//! `checks` holds the conditions for one pod: it asks
//! `protections` whether the pod must stay, and `destination` for a node that the replacement would fit. `progress/` follows the
//! moves that a status records. [`plan`] does all this for every policy, and `forecast` makes the same checks for people, with
//! `advice` on how to move each pod by hand.

mod advice;
mod blocker;
mod checks;
mod destination;
mod drain_forecast;
mod drain_log;
mod dry_run;
mod due;
mod filters;
mod forecast;
mod gains;
mod give_back;
mod growth;
mod memory;
mod mover;
mod next_step;
mod nomination;
mod obstacle;
mod outlook;
mod plan;
mod planner;
mod planning;
mod policy;
mod progress;
mod prospect;
mod protections;
mod quota;
mod reasons;
mod step;
mod surge;
mod tally;
mod turns;
mod view;
mod window;
mod workloads;

pub use advice::Restart;
pub use blocker::{Blocker, NoSurge};
pub use checks::Method;
pub(crate) use destination::Destinations;
pub(crate) use drain_forecast::{DrainEffect, drain_effects};
pub use drain_log::{DrainLog, Hold, HoldVerdict};
pub use dry_run::{DryRun, DryRunAnswer};
pub(crate) use forecast::{Forecast, Forecaster};
pub use give_back::{must_give_back, surplus_after_giving_back};
pub use memory::{EvictionMemory, MoveRefusal};
pub use nomination::{GatedReplacement, Nominations};
pub use outlook::{PackingOutcome, RoomOutlook, packing_outcomes, room_outlook};
pub use plan::{EvictionPlan, PolicyPlan};
pub use planning::plan;
pub use policy::Policy;
pub(crate) use prospect::Policies;
pub use prospect::{Prospect, Wait};
pub use quota::is_over_quota;
pub use reasons::pending_pods::NoRoomMade;
pub use step::{FailedMove, Move, Step};
pub use tally::{Outlook, without_rights};
pub use view::EvictionView;
