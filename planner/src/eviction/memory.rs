//! What one plan hands to the next. A new leader can do without it, and only waits longer.

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};

use super::moves::Move;
use crate::k8s::Uid;

const AFTER_CHANGE: SignedDuration = SignedDuration::from_secs(1);
const AFTER_REFUSAL: SignedDuration = SignedDuration::from_secs(10);

#[derive(Debug, Default)]
pub struct EvictionMemory {
    /// When each pod that is misplaced now was first seen so.
    pub(super) misplaced_since: HashMap<Uid, Timestamp>,
    /// By workload: until when it is left alone, and the API server's answer if that refused a move.
    pub(super) pauses: HashMap<Uid, (Timestamp, Option<String>)>,
}

impl EvictionMemory {
    /// Notes a move that was not made: the API server gave this `refusal`, or else the cache was behind.
    pub fn unmade(&mut self, unmade: &Move, refusal: Option<&str>, now: Timestamp) {
        let until = now.saturating_add(if refusal.is_some() { AFTER_REFUSAL } else { AFTER_CHANGE }).unwrap_or(now);
        self.pauses.insert(unmade.workload_uid, (until, refusal.map(|answer| crate::text::line(answer, 300))));
    }
}
