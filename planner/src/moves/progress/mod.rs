//! What has become of the moves that a policy's status records.
//!
//! A record names no replacement. That is any pod of the workload which is newer than all that it had when the move
//! began, so a new leader can tell as well as the old. `released` follows a move while its old pod still serves, and `evicted`
//! once that has been told to go.

mod evicted;
mod failures;
mod follower;
mod following;
mod new_pods;
mod record;
mod released;

pub(super) use failures::{Halts, retry_time};
pub(super) use follower::{Follower, Unbound};
pub(super) use record::{record, workload_of};
