//! How long a watch waits before it tries again.

use std::time::Duration;

use tokio::time::Instant;

use crate::backoff::Backoff;

/// An API server that has just started refuses calls until it has loaded its roles, CRDs and watch caches.
const STARTUP: Duration = Duration::from_secs(30);
/// A connection may break while the history is checked, and a list costs far more than asking again.
const RECHECKS: u32 = 3;

#[derive(Default)]
pub(crate) struct Retry {
    failures: Backoff,
    /// `None` until a watch is lost.
    losses: Option<Backoff>,
    last_away: Option<Instant>,
    failed_checks: u32,
}

impl Retry {
    /// The API server does not answer. The pause does not grow, because rules go unseen for as long as it lasts.
    pub(crate) fn away(&mut self) -> Duration {
        *self = Self { last_away: Some(Instant::now()), ..Self::default() };
        short_pause()
    }

    /// A request failed.
    pub(crate) fn failed(&mut self) -> Duration {
        if self.is_starting() { short_pause() } else { self.failures.pause() }
    }

    /// Whether the API server has lately been away.
    fn is_starting(&self) -> bool {
        self.last_away.is_some_and(|away| away.elapsed() < STARTUP)
    }

    /// A check of the history has failed. Returns whether to make another, rather than list again.
    pub(crate) fn may_check_again(&mut self) -> bool {
        self.failed_checks += 1;
        self.is_starting() || self.failed_checks <= RECHECKS
    }

    /// A list or a watch had begun, and cannot go on. Each loss costs a list, so only the first in a row has no pause.
    pub(crate) fn lost(&mut self) -> Duration {
        let pause = self.losses.as_mut().map_or(Duration::ZERO, Backoff::pause);
        self.losses.get_or_insert_default();
        pause
    }

    /// A request succeeded.
    pub(crate) fn answered(&mut self) {
        self.failures.reset();
        self.failed_checks = 0;
    }

    /// A watch has lasted.
    pub(crate) fn settled(&mut self) {
        self.losses = None;
    }
}

fn short_pause() -> Duration {
    Duration::from_millis(rand::random_range(100..=250))
}
