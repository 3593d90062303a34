//! Reading request bodies within a deadline and a shared budget of memory.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    body::{Body, HttpBody as _},
    http::StatusCode,
};
use http_body_util::BodyExt;
use prometheus_client::metrics::counter::Counter;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout},
};
use valet_runtime::{
    Metrics,
    port::{Charge, Connection},
};

const LIMIT: usize = 8 << 20;
/// A body up to this size, as nearly every review is, counts against its connection and never waits.
const SMALL: usize = 128 << 10;
/// The memory for all larger bodies together. A body that does not fit waits unread, in its sender's buffers.
const BUDGET: usize = 2 * LIMIT;
const DEADLINE: Duration = Duration::from_secs(10);
/// In bytes a second. A large body that lags behind this rate loses its share to the bodies that wait.
const SLOWEST_RATE: f64 = (2 << 20) as f64;
/// The lag allowed is this divided by the bodies that wait, so that a queue of stalled bodies clears before the deadline.
const QUEUE_LAG: Duration = Duration::from_secs(4);
const SHORTEST_LAG: Duration = Duration::from_millis(100);
const LONGEST_LAG: Duration = Duration::from_secs(1);
/// About what a request's task and stream take, apart from its body.
pub(crate) const REQUEST: usize = 4 << 10;

tokio::task_local! {
    /// A request's extensions could carry the connection too, but at the price of allocations for every review.
    pub(crate) static CONNECTION_OF_REQUEST: Arc<Connection>;
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("the review is larger than the limit of {} MiB", LIMIT >> 20)]
    TooLarge,
    #[error("the body did not arrive within {DEADLINE:?}")]
    TooSlow,
    #[error("too many large reviews are under way")]
    NoRoom,
    #[error("the body is broken: {0}")]
    Broken(#[from] axum::Error),
}

impl Error {
    pub(crate) fn status(&self) -> StatusCode {
        match self {
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::NoRoom => StatusCode::TOO_MANY_REQUESTS,
            Self::Broken(_) => StatusCode::BAD_REQUEST,
        }
    }
}

pub(crate) struct Budget {
    large: Arc<Semaphore>,
    /// How many large bodies wait for a share.
    waiting: AtomicU32,
    shed: Counter,
}

/// A whole request body, which holds its share of the budget until it is dropped.
pub(crate) struct BufferedBody {
    pub(crate) bytes: Vec<u8>,
    /// A large body has a share. Until then its bytes count against its connection.
    share: Option<OwnedSemaphorePermit>,
    charge: Charge,
}

/// Counts a body as waiting until it is dropped.
struct Waiting<'a>(&'a AtomicU32);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Budget {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let shed = metrics.shed("https", "large_bodies");
        Self { large: Arc::new(Semaphore::new(BUDGET)), waiting: AtomicU32::new(0), shed }
    }

    /// Must be called in the task of the request, which knows its connection.
    pub(crate) async fn read(&self, mut incoming: Body) -> Result<BufferedBody, Error> {
        let mut body = BufferedBody { bytes: Vec::new(), share: None, charge: charge(0) };
        let mut queued = false;
        let error = match timeout(DEADLINE, self.fill(&mut body, &mut incoming, &mut queued)).await {
            Ok(Ok(())) => {
                body.charge.set_busy(true);
                body.charge.connection().reviewed();
                return Ok(body);
            }
            Ok(Err(error)) => error,
            Err(_) if queued => Error::NoRoom,
            Err(_) => return Err(Error::TooSlow),
        };
        if matches!(error, Error::NoRoom) {
            self.shed.inc();
        }
        discard(incoming);
        Err(error)
    }

    async fn fill(&self, body: &mut BufferedBody, incoming: &mut Body, queued: &mut bool) -> Result<(), Error> {
        let declared = incoming.size_hint().exact().map(|size| usize::try_from(size).unwrap_or(usize::MAX));
        let most = declared.unwrap_or(LIMIT);
        if most > LIMIT {
            return Err(Error::TooLarge);
        }
        while let Some(frame) = incoming.frame().await {
            let Ok(data) = frame?.into_data() else { continue };
            let size = body.bytes.len() + data.len();
            if size > most {
                return Err(Error::TooLarge);
            }
            let expected = declared.unwrap_or(size);
            if expected <= SMALL {
                body.bytes.reserve(expected - body.bytes.len());
                body.bytes.extend_from_slice(&data);
                body.charge.resize(body.bytes.capacity());
                continue;
            }
            body.charge.resize(body.bytes.capacity() + data.len());
            *queued = true;
            self.take_share(body, most).await;
            *queued = false;
            body.bytes.extend_from_slice(&data);
            return self.fill_large(&mut body.bytes, incoming, most).await;
        }
        Ok(())
    }

    /// The whole share is taken at once, because bodies that each held a part could deadlock.
    async fn take_share(&self, body: &mut BufferedBody, size: usize) {
        self.waiting.fetch_add(1, Relaxed);
        let _waiting = Waiting(&self.waiting);
        body.charge.set_busy(true);
        body.share = self.large.clone().acquire_many_owned(size as u32).await.ok();
        body.charge.connection().progressed();
        body.charge.set_busy(false);
        body.charge.resize(0);
        body.bytes.reserve_exact(size - body.bytes.len());
    }

    /// Reads the rest of a body that has a share, unless it falls behind while others wait.
    async fn fill_large(&self, bytes: &mut Vec<u8>, incoming: &mut Body, most: usize) -> Result<(), Error> {
        // The time up to which the sender has kept to the slowest rate.
        let mut kept_up = Instant::now();
        loop {
            match timeout(SHORTEST_LAG / 2, incoming.frame()).await {
                Ok(None) => return Ok(()),
                Ok(Some(frame)) => {
                    let data = frame?.into_data().unwrap_or_default();
                    if bytes.len() + data.len() > most {
                        return Err(Error::TooLarge);
                    }
                    bytes.extend_from_slice(&data);
                    kept_up = Instant::now().min(kept_up + Duration::from_secs_f64(data.len() as f64 / SLOWEST_RATE));
                }
                Err(_) => {}
            }
            let lag = QUEUE_LAG.checked_div(self.waiting.load(Relaxed));
            if lag.is_some_and(|lag| kept_up.elapsed() > lag.clamp(SHORTEST_LAG, LONGEST_LAG)) {
                return Err(Error::NoRoom);
            }
        }
    }
}

fn charge(bytes: usize) -> Charge {
    CONNECTION_OF_REQUEST.with(|connection| connection.charge(bytes))
}

/// Reads and drops the rest of a body in the background. Closing a socket with unread bytes
/// resets the connection, and the client would never see why it was refused.
pub(crate) fn discard(mut incoming: Body) {
    let charge = charge(REQUEST);
    tokio::spawn(timeout(DEADLINE, async move {
        let _charge = charge;
        while let Some(Ok(_)) = incoming.frame().await {}
    }));
}
