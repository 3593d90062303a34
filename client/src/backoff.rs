//! Pauses between attempts.

use std::time::Duration;

/// Doubles from 100 ms to 3 s, with jitter so that replicas do not retry together.
/// The ceiling is low because a cluster may be waiting for valet to recover.
#[derive(Debug, Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Counts a failure and returns how long to wait before the next attempt.
    pub fn pause(&mut self) -> Duration {
        let full = Duration::from_millis(100 << self.failures).min(Duration::from_secs(3));
        self.failures = (self.failures + 1).min(5);
        full.mul_f64(rand::random_range(0.5..=1.0))
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }
}
