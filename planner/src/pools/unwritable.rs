//! Nodes whose last write failed, as when an admission policy refuses it. They must not hold up the others.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

const FIRST_PAUSE: SignedDuration = SignedDuration::from_secs(1);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(60);

/// For each node, when its write last failed, and how long to wait from then. The wait doubles with each failure.
#[derive(Clone, Debug, Default)]
pub struct UnwritableNodes(HashMap<String, (Timestamp, SignedDuration)>);

impl UnwritableNodes {
    /// Returns whether this is the first failure in a row.
    pub fn failed(&mut self, node: &str, now: Timestamp) -> bool {
        let last = self.0.get(node).map(|&(_, pause)| pause);
        self.0.insert(node.to_owned(), (now, last.map_or(FIRST_PAUSE, |pause| LONGEST_PAUSE.min(pause * 2))));
        last.is_none()
    }

    pub fn written(&mut self, node: &str) {
        self.0.remove(node);
    }

    /// Forgets the nodes that were due a while ago and have not failed since: nothing needs to write them any more.
    pub fn forget_old(&mut self, now: Timestamp) {
        self.0.retain(|_, &mut (failed, pause)| now.duration_since(failed) < pause + LONGEST_PAUSE);
    }

    pub(super) fn contains(&self, node: &str) -> bool {
        self.0.contains_key(node)
    }

    /// When the next one is forgotten.
    pub(super) fn forgets_at(&self) -> Option<Timestamp> {
        self.0.values().filter_map(|&(failed, pause)| failed.checked_add(pause + LONGEST_PAUSE).ok()).min()
    }

    /// `None` if the node may be written now, which it also may if the clock has gone back.
    pub(super) fn retry_at(&self, node: &str, now: Timestamp) -> Option<Timestamp> {
        let &(failed, pause) = self.0.get(node)?;
        failed.checked_add(pause).ok().filter(|due| (failed..*due).contains(&now))
    }
}
