//! Keeps the work that one sort of change causes to a tenth of the leader's time.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::Instant;

#[derive(Default)]
pub struct Rest {
    until: Cell<Option<Instant>>,
    is_asked: Cell<bool>,
}

impl Rest {
    /// Notes such a change, and returns how long it has to wait.
    pub fn ask(&self) -> Duration {
        self.is_asked.set(true);
        self.until.get().map_or(Duration::ZERO, |time| time.saturating_duration_since(Instant::now()))
    }

    /// Work that no such change has asked for earns no rest.
    pub fn worked(&self, took: Duration) {
        if self.is_asked.take() {
            self.until.set(Some(Instant::now() + 10 * took));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_work_that_was_asked_for_delays_the_next() {
        let (rest, hour) = (Rest::default(), Duration::from_hours(1));
        rest.worked(hour);
        assert_eq!(rest.ask(), Duration::ZERO);
        rest.worked(hour);
        rest.worked(100 * hour);
        assert!((9 * hour..=10 * hour).contains(&rest.ask()));
    }
}
