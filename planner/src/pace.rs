//! The moves of the last minute, as the status of a group or a policy records them.

use jiff::{SignedDuration, Timestamp};
use valet_api::v1alpha1::RecentMoves;

const WINDOW: SignedDuration = SignedDuration::from_secs(60);

pub(crate) struct MoveBudget {
    pub limit: usize,
    entries: Vec<(Timestamp, usize)>,
}

impl MoveBudget {
    pub fn new(limit: usize, recorded: &[RecentMoves], now: Timestamp) -> Self {
        // An entry from a clock that runs far ahead must not stop all moves until that time.
        let entries = (recorded.iter())
            .filter_map(|entry| Some((entry.time.parse().ok()?, entry.count as usize)))
            .filter(|&(time, count)| count > 0 && now.duration_since(time).abs() < WINDOW)
            .collect();
        Self { limit, entries }
    }

    pub fn remaining(&self) -> usize {
        let spent = self.entries.iter().map(|(_, count)| count).sum();
        self.limit.saturating_sub(spent)
    }

    /// Records moves at the next whole second, which bounds the entries and errs toward waiting.
    pub fn charge(&mut self, count: usize, now: Timestamp) -> Vec<RecentMoves> {
        let time = Timestamp::from_second(now.as_second() + 1).unwrap_or(now);
        match self.entries.last_mut() {
            Some((last, total)) if *last == time => *total += count,
            _ => self.entries.push((time, count)),
        }
        let entry = |&(time, count): &(Timestamp, usize)| RecentMoves {
            time: time.to_string(),
            count: count.try_into().unwrap_or(u32::MAX),
        };
        self.entries.iter().map(entry).collect()
    }

    /// When the budget next grows.
    pub fn refills_at(&self) -> Option<Timestamp> {
        let oldest = self.entries.iter().map(|&(time, _)| time).min()?;
        oldest.checked_add(WINDOW).ok()
    }
}

/// Undoes part of the last [`MoveBudget::charge`].
pub(crate) fn refund(recorded: &mut Vec<RecentMoves>, moves: usize) {
    if let Some(last) = recorded.last_mut() {
        last.count = last.count.saturating_sub(moves.try_into().unwrap_or(u32::MAX));
    }
    recorded.pop_if(|last| last.count == 0);
}
