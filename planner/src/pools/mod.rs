//! Which node belongs to which pool, and the writes that get it there: nodes and groups in, node writes out.
//!
//! For each group, `dependents` finds the pods that need each node's label, `desired` works out the memberships that the
//! nodes should have, and `elastic` and `waiting_pods` change them for pods that wait. `steps` takes the difference, and
//! `release` and `pace` hold back what may not happen yet. [`plan`] does that for all groups at once.

mod as_member;
mod autoscaled;
mod dependents;
mod desired;
mod elastic;
mod group_node;
mod group_planning;
mod memory;
mod minimize_moves;
mod moves;
mod new_members;
mod outage;
mod pace;
mod pack_left;
mod pending;
mod picker;
mod plan;
mod planning;
mod pool_size;
mod progress;
mod ranking;
mod release;
mod settle;
mod snapshot;
mod solver;
mod stability;
mod status;
mod steps;
mod unschedulable;
mod unwritable;
mod waiting_pods;
mod write;

pub(crate) use elastic::Headroom;
pub use memory::PoolMemory;
pub use moves::{Move, Reason};
pub(crate) use new_members::NewMembers;
pub use pack_left::Packed;
pub use plan::{GroupPlan, Plan, PoolFullness};
pub(crate) use planning::headroom;
pub use planning::{plan, plan_unpaced};
pub use settle::{Settled, settle};
pub use snapshot::Snapshot;
pub use unwritable::UnwritableNodes;
pub use write::{NodeWrite, cleanup};
