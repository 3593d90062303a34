//! Node groups: which node belongs to which pool, and the writes that get it there.
//!
//! [`Node`], [`Group`] and [`Footprint`] deserialize from the API's JSON. [`plan`] turns a [`Snapshot`] of them into
//! what to write now; [`target`] is the same without pacing.

mod assign;
mod group;
mod marks;
mod moves;
mod node;
mod pace;
mod pack_left;
mod picker;
mod plan;
mod pod;
mod resources;
mod seat;
mod status;
mod steps;
mod strand;
mod tally;
mod workload;
mod write;

pub use group::Group;
pub use moves::{Move, Reason};
pub use node::Node;
pub use pack_left::{PackState, Packed};
pub use plan::{Outcome, Plan, Snapshot, plan, target};
pub use pod::Footprint;
pub use resources::Fullness;
use resources::Resources;
pub use workload::Workload;
pub use write::{NodeWrite, cleanup};
