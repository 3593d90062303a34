//! What one plan leaves for the next, because no object records it.
//!
//! A new leader starts without it. An elastic pool then counts its nodes as idle from that moment, and tries once more
//! to grow for a pod that growth did not help.

use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

use super::growth_trial::Trials;

#[derive(Clone, Debug, Default)]
pub struct PoolMemory(pub(super) HashMap<Arc<str>, GroupMemory>);

#[derive(Clone, Debug, Default)]
pub(super) struct GroupMemory {
    /// By the member's name.
    pub uses: HashMap<String, NodeUse>,
    pub trials: Trials,
    /// Of the group's spec, an edit of which starts the trials afresh.
    pub generation: Option<i64>,
}

/// Whether pods depend on a member's label.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum NodeUse {
    Needed,
    NeededUntil(Timestamp),
    /// No pod has depended on it since it was first seen in an elastic pool, at this time.
    IdleSince(Timestamp),
}
