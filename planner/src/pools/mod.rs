//! Which node belongs to which pool, and the writes that get it there: nodes and groups in, node writes out.
//!
//! For each group, `desired` works out the memberships that its nodes should have, `steps` takes the difference, and
//! `pace` holds back what may not happen yet. [`plan`] does that for all groups at once.

mod desired;
mod group_node;
mod minimize_moves;
mod moves;
mod pace;
mod pack_left;
mod picker;
mod plan;
mod planning;
mod pool_size;
mod settle;
mod solver;
mod status;
mod steps;
mod unschedulable;
mod unwritable;
mod write;

pub use moves::{Move, Reason};
pub use pack_left::Packed;
pub use plan::{GroupPlan, Plan};
pub use planning::{Snapshot, plan, plan_unpaced};
pub use settle::{Settled, settle};
pub use unwritable::UnwritableNodes;
pub use write::{NodeWrite, cleanup};
