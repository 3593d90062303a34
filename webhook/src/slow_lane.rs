//! Reviews that may take long run on threads of their own, one for each namespace at a time. So however many a
//! namespace sends, they hold up neither the workers, which answer quick reviews and probes, nor other namespaces.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinError,
    time::timeout,
};

/// How many run at once. Each may take some tens of megabytes.
const THREADS: usize = 2;
/// The bodies of one namespace that wait or run. This leaves most of the port's buffers to the others.
const QUEUE_BYTES: usize = 4 << 20;
/// What a small body counts as, which bounds the length of a queue.
const LEAST_BYTES: usize = 16 << 10;

pub(crate) struct SlowLane {
    threads: Arc<Semaphore>,
    queues: Mutex<HashMap<Arc<str>, Queue>>,
}

struct Queue {
    head: Arc<Semaphore>,
    bytes: usize,
    reviews: usize,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("valet is busy with other large pods or rules of this namespace; try again")]
pub(crate) struct Busy;

/// A review's place in its namespace's queue.
struct Place {
    lane: Arc<SlowLane>,
    namespace: Arc<str>,
    bytes: usize,
}

/// The right to run one review.
pub(crate) struct Turn {
    _thread: OwnedSemaphorePermit,
    _head: OwnedSemaphorePermit,
    _place: Place,
}

impl SlowLane {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self { threads: Arc::new(Semaphore::new(THREADS)), queues: Mutex::default() })
    }

    /// Waits for at most `patience`, with a body of this many bytes.
    pub(crate) async fn turn(
        self: &Arc<Self>,
        namespace: &str,
        bytes: usize,
        patience: Duration,
    ) -> Result<Turn, Busy> {
        let (place, head) = self.join(namespace.into(), bytes.max(LEAST_BYTES))?;
        let turn = async {
            let head = head.acquire_owned().await.ok()?;
            Some(Turn { _thread: self.threads.clone().acquire_owned().await.ok()?, _head: head, _place: place })
        };
        timeout(patience, turn).await.ok().flatten().ok_or(Busy)
    }

    fn join(self: &Arc<Self>, namespace: Arc<str>, bytes: usize) -> Result<(Place, Arc<Semaphore>), Busy> {
        let mut queues = self.queues();
        let empty = || Queue { head: Arc::new(Semaphore::new(1)), bytes: 0, reviews: 0 };
        let queue = queues.entry(namespace.clone()).or_insert_with(empty);
        // One may always wait, so that a client which sends its next review at once is never turned away.
        if queue.reviews > 1 && queue.bytes + bytes > QUEUE_BYTES {
            return Err(Busy);
        }
        queue.bytes += bytes;
        queue.reviews += 1;
        Ok((Place { lane: self.clone(), namespace, bytes }, queue.head.clone()))
    }

    fn queues(&self) -> MutexGuard<'_, HashMap<Arc<str>, Queue>> {
        self.queues.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn {
    /// The turn lasts as long as the work does, even if the client goes away.
    pub(crate) async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, JoinError> {
        tokio::task::spawn_blocking(move || {
            let _turn = self;
            work()
        })
        .await
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut queues = self.lane.queues();
        let Some(queue) = queues.get_mut(&self.namespace) else { return };
        queue.bytes -= self.bytes;
        queue.reviews -= 1;
        if queue.reviews == 0 {
            queues.remove(&self.namespace);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::poll;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(5);

    #[tokio::test(start_paused = true)]
    async fn a_namespace_has_one_turn_at_a_time_and_leaves_a_thread_to_the_others() {
        let lane = SlowLane::new();
        let first = lane.turn("a", 1, PATIENCE).await.unwrap();
        let mut second = Box::pin(lane.turn("a", 1, PATIENCE));
        assert!(poll!(&mut second).is_pending());
        let other = lane.turn("b", 1, Duration::ZERO).await.unwrap();

        let mut third_namespace = Box::pin(lane.turn("c", 1, PATIENCE));
        assert!(poll!(&mut third_namespace).is_pending());
        drop(first);
        assert!(poll!(&mut second).is_pending(), "c has waited for a thread for longer");
        drop(third_namespace.await.unwrap());
        drop((second.await.unwrap(), other));
        assert!(lane.queues().is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_queue_turns_away_at_once_and_a_slow_one_in_time() {
        let lane = SlowLane::new();
        let _running = lane.turn("a", QUEUE_BYTES, PATIENCE).await.unwrap();
        let mut waiting = Box::pin(lane.turn("a", QUEUE_BYTES, PATIENCE));
        assert!(poll!(&mut waiting).is_pending());
        let began = tokio::time::Instant::now();
        assert_eq!((lane.turn("a", 1, PATIENCE).await.err(), began.elapsed()), (Some(Busy), Duration::ZERO));
        assert_eq!((waiting.await.err(), began.elapsed()), (Some(Busy), PATIENCE));
        assert_eq!(lane.queues()["a"].bytes, QUEUE_BYTES);
    }
}
