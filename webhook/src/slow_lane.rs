//! Reviews that may take long run on threads of their own, one for each namespace at a time. So however many a
//! namespace sends, they hold up neither the workers, which answer quick reviews and probes, nor other namespaces.
//!
//! The allocator keeps, for each thread, the most memory that the thread ever needed. So the threads are always the
//! same, and the second is used only while the first has another namespace's review.

use std::{
    collections::{BTreeSet, HashMap},
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    time::Duration,
};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, oneshot},
    time::timeout,
};

/// How many run at once. Each may take some tens of megabytes.
const THREADS: usize = 2;
/// The bodies of one namespace that wait or run. This leaves most of the port's buffers to the others.
const QUEUE_BYTES: usize = 4 << 20;
/// What a small body counts as, which bounds the length of a queue.
const LEAST_BYTES: usize = 16 << 10;

pub(crate) struct SlowLane {
    threads: Vec<mpsc::Sender<Job>>,
    /// The threads that have no review, and a permit for each.
    idle: Mutex<BTreeSet<usize>>,
    permits: Arc<Semaphore>,
    queues: Mutex<HashMap<Arc<str>, Queue>>,
}

type Job = Box<dyn FnOnce() + Send>;

#[derive(Debug, thiserror::Error)]
#[error("a thread for slow reviews has ended")]
pub(crate) struct ThreadEnded;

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
    thread: usize,
    _permit: OwnedSemaphorePermit,
    _head: OwnedSemaphorePermit,
    place: Place,
}

impl SlowLane {
    pub(crate) fn start() -> io::Result<Arc<Self>> {
        let start_thread = |_| {
            let (sender, jobs) = mpsc::channel::<Job>();
            std::thread::Builder::new().name("slow-lane".into()).spawn(|| jobs.into_iter().for_each(|job| job()))?;
            Ok(sender)
        };
        Ok(Arc::new(Self {
            threads: (0..THREADS).map(start_thread).collect::<io::Result<_>>()?,
            idle: Mutex::new((0..THREADS).collect()),
            permits: Arc::new(Semaphore::new(THREADS)),
            queues: Mutex::default(),
        }))
    }

    /// For large work that is no review. It waits for one review at most.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, ThreadEnded> {
        self.run_on(0, work).await
    }

    async fn run_on<T: Send + 'static>(
        &self,
        thread: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, ThreadEnded> {
        let (sender, result) = oneshot::channel();
        self.threads[thread].send(Box::new(move || drop(sender.send(work())))).map_err(|_| ThreadEnded)?;
        result.await.map_err(|_| ThreadEnded)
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
            let permit = self.permits.clone().acquire_owned().await.ok()?;
            let thread = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop_first()?;
            Some(Turn { thread, _permit: permit, _head: head, place })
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
    ) -> Result<T, ThreadEnded> {
        let (lane, thread) = (self.place.lane.clone(), self.thread);
        let work = move || {
            let _turn = self;
            work()
        };
        lane.run_on(thread, work).await
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.place.lane.idle.lock().unwrap_or_else(PoisonError::into_inner).insert(self.thread);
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
        let lane = SlowLane::start().unwrap();
        let first = lane.turn("a", 1, PATIENCE).await.unwrap();
        let mut second = Box::pin(lane.turn("a", 1, PATIENCE));
        assert!(poll!(&mut second).is_pending());
        let other = lane.turn("b", 1, Duration::ZERO).await.unwrap();

        assert_eq!((first.thread, other.thread), (0, 1));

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
        let lane = SlowLane::start().unwrap();
        let _running = lane.turn("a", QUEUE_BYTES, PATIENCE).await.unwrap();
        let mut waiting = Box::pin(lane.turn("a", QUEUE_BYTES, PATIENCE));
        assert!(poll!(&mut waiting).is_pending());
        let began = tokio::time::Instant::now();
        assert_eq!((lane.turn("a", 1, PATIENCE).await.err(), began.elapsed()), (Some(Busy), Duration::ZERO));
        assert_eq!((waiting.await.err(), began.elapsed()), (Some(Busy), PATIENCE));
        assert_eq!(lane.queues()["a"].bytes, QUEUE_BYTES);
    }
}
