//! Wakes a loop at the earliest of the times that it was asked to.

use std::cell::Cell;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

/// A later request never postpones an earlier one, so a stream of changes is served in batches and cannot starve the loop.
#[derive(Default)]
pub struct Requeue {
    due: Cell<Option<Instant>>,
    changed: Notify,
}

impl Requeue {
    pub fn within(&self, delay: Duration) {
        if let Some(due) = Instant::now().checked_add(delay)
            && self.due.get().is_none_or(|earlier| due < earlier)
        {
            self.due.set(Some(due));
            self.changed.notify_one();
        }
    }

    pub async fn wait(&self) {
        loop {
            match self.due.get() {
                Some(due) if due <= Instant::now() => return self.due.set(None),
                Some(due) => drop(timeout_at(due, self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }
}
