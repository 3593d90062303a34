//! What one plan leaves for the next, because no object records it.
//!
//! A new leader starts without it. An elastic pool then counts its nodes as idle from that moment.

use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

/// By the names of the group and of the member.
#[derive(Clone, Debug, Default)]
pub struct PoolMemory(pub(super) HashMap<Arc<str>, HashMap<String, NodeUse>>);

/// Whether pods depend on a member's label.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum NodeUse {
    Needed,
    NeededUntil(Timestamp),
    /// No pod has depended on it since it was first seen in an elastic pool, at this time.
    IdleSince(Timestamp),
}
