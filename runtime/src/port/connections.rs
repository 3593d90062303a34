//! The open connections of a port. A request only updates atomics, unless it exceeds the budget.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv4Addr},
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{
            AtomicBool, AtomicU64, AtomicUsize,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
    time::Duration,
};

use axum::body::Bytes;
use prometheus_client::metrics::counter::Counter;
use tokio::{
    net::TcpStream,
    sync::{OwnedSemaphorePermit, Semaphore},
    task::AbortHandle,
    time::{Instant, timeout},
};

use super::{
    limits::Limits,
    ranking::{self, Usage},
};
use crate::metrics::Metrics;

/// About as much as TLS and HTTP buffer together before a request's handler reads it.
const READ_BUFFERS: usize = 32 << 10;
/// Ranking visits every connection, so above the budget it is done once for this many bytes and not for each request.
const RANKING_STEP: usize = 128 << 10;

pub struct Port {
    limits: Limits,
    descriptors: Arc<Semaphore>,
    open: Mutex<HashMap<u64, Arc<Connection>>>,
    next_id: AtomicU64,
    bytes: AtomicUsize,
    /// All the bytes that were ever added above the budget.
    excess: AtomicUsize,
    shed_for_connections: Counter,
    shed_for_bytes: Counter,
}

pub struct Connection {
    port: Arc<Port>,
    id: u64,
    peer: IpAddr,
    opened: Instant,
    task: OnceLock<AbortHandle>,
    /// Microseconds from `opened` until a request last began or was answered.
    progressed: AtomicU64,
    bytes: AtomicUsize,
    /// The part of `bytes` that stands for the read buffers.
    received: AtomicUsize,
    busy: AtomicUsize,
    reviewed: AtomicBool,
}

/// Bytes that count against a connection until this is dropped.
pub struct Charge {
    connection: Arc<Connection>,
    bytes: usize,
    busy: bool,
}

/// A connection's place in its port, which ends with the connection's task.
struct Registration {
    connection: Arc<Connection>,
    _descriptor: Option<OwnedSemaphorePermit>,
}

impl Port {
    pub fn new(limits: Limits, metrics: &Metrics) -> Arc<Self> {
        let counter = |limit| metrics.shed(limits.name, limit);
        Arc::new(Self {
            limits,
            descriptors: Arc::new(Semaphore::new(limits.connections)),
            open: Mutex::default(),
            next_id: AtomicU64::new(0),
            bytes: AtomicUsize::new(0),
            excess: AtomicUsize::new(0),
            shed_for_connections: counter("connections"),
            shed_for_bytes: counter("bytes"),
        })
    }

    /// Makes room for `stream`, and serves it in a task that is aborted if the connection is shed.
    pub async fn spawn<F: Future + Send + 'static>(
        self: &Arc<Self>,
        stream: TcpStream,
        serve: impl FnOnce(TcpStream, Arc<Connection>) -> F,
    ) {
        // A socket without a peer is dead, which the first read reports.
        let peer = stream.peer_addr().map_or(Ipv4Addr::UNSPECIFIED.into(), |address| address.ip());
        let descriptor = self.descriptor().await;
        let connection = Arc::new(Connection {
            port: self.clone(),
            id: self.next_id.fetch_add(1, Relaxed),
            peer,
            opened: Instant::now(),
            task: OnceLock::new(),
            progressed: AtomicU64::new(0),
            bytes: AtomicUsize::new(0),
            received: AtomicUsize::new(0),
            busy: AtomicUsize::new(0),
            reviewed: AtomicBool::new(false),
        });
        self.open().insert(connection.id, connection.clone());
        let registration = Registration { connection: connection.clone(), _descriptor: descriptor };
        // Without the box, the task would hold the large future twice: as a capture and as what it awaits.
        let served = Box::pin(serve(stream, connection.clone()));
        let task = tokio::spawn(async move {
            let _registration = registration;
            served.await;
        });
        connection.task.get_or_init(|| task.abort_handle());
    }

    async fn descriptor(&self) -> Option<OwnedSemaphorePermit> {
        loop {
            let wait = if self.descriptors.available_permits() == 0 { self.make_room() } else { self.limits.grace };
            if let Ok(permit) = timeout(wait, self.descriptors.clone().acquire_owned()).await {
                return permit.ok();
            }
        }
    }

    /// Closes a connection, unless the least valuable one is still new. Returns when to try again.
    fn make_room(&self) -> Duration {
        let mut open = self.open();
        if open.len() >= self.limits.connections
            && let Some(usage) = ranking::for_connection(&usages(&open))
        {
            if usage.age < self.limits.grace {
                return self.limits.grace - usage.age;
            }
            let connection = open.remove(&usage.id);
            drop(open);
            close(connection, &self.shed_for_connections);
        }
        self.limits.grace
    }

    fn free_bytes(&self) {
        loop {
            let mut open = self.open();
            let Some(id) = ranking::for_bytes(&usages(&open), self.limits.bytes).map(|usage| usage.id) else { return };
            // A connection whose task is only just being spawned cannot be aborted yet.
            if open.get(&id).is_none_or(|connection| connection.task.get().is_none()) {
                return;
            }
            let connection = open.remove(&id);
            drop(open);
            close(connection, &self.shed_for_bytes);
        }
    }

    fn open(&self) -> MutexGuard<'_, HashMap<u64, Arc<Connection>>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn usages(open: &HashMap<u64, Arc<Connection>>) -> Vec<Usage> {
    let now = Instant::now();
    open.values().map(|connection| connection.usage(now)).collect()
}

fn close(connection: Option<Arc<Connection>>, shed: &Counter) {
    if let Some(task) = connection.as_ref().and_then(|connection| connection.task.get()) {
        task.abort();
        shed.inc();
    }
}

impl Connection {
    /// Counts bytes read from the socket, until the next call of [`Self::progressed`].
    pub fn received(&self, bytes: usize) {
        let bytes = bytes.min(READ_BUFFERS.saturating_sub(self.received.load(Relaxed)));
        if bytes > 0 {
            // The total grows first, so that `progressed` on another thread never takes away more than was added.
            self.add(bytes);
            self.received.fetch_add(bytes, Release);
        }
    }

    /// The handshake has ended, or a request has begun or been answered.
    pub fn progressed(&self) {
        self.progressed.store(self.opened.elapsed().as_micros().try_into().unwrap_or(u64::MAX), Relaxed);
        self.subtract(self.received.swap(0, Acquire));
    }

    /// The connection has delivered a whole review.
    pub fn reviewed(&self) {
        self.reviewed.store(true, Relaxed);
    }

    pub fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        self.add(bytes);
        Charge { connection: self.clone(), bytes, busy: false }
    }

    fn add(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Relaxed);
        if self.port.bytes.fetch_add(bytes, Relaxed) + bytes > self.port.limits.bytes
            && self.port.excess.fetch_add(bytes, Relaxed) % RANKING_STEP + bytes >= RANKING_STEP
        {
            self.port.free_bytes();
        }
    }

    fn subtract(&self, bytes: usize) {
        self.bytes.fetch_sub(bytes, Relaxed);
        self.port.bytes.fetch_sub(bytes, Relaxed);
    }

    fn usage(&self, now: Instant) -> Usage {
        let age = now.saturating_duration_since(self.opened);
        Usage {
            id: self.id,
            peer: self.peer,
            bytes: self.bytes.load(Relaxed),
            reviewed: self.reviewed.load(Relaxed),
            busy: self.busy.load(Relaxed) > 0,
            age,
            quiet: age.saturating_sub(Duration::from_micros(self.progressed.load(Relaxed))),
        }
    }
}

impl Charge {
    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    pub fn resize(&mut self, bytes: usize) {
        match bytes.checked_sub(self.bytes) {
            Some(0) => {}
            Some(more) => self.connection.add(more),
            None => self.connection.subtract(self.bytes - bytes),
        }
        self.bytes = bytes;
    }

    /// Says whether the request waits for the server, and not for the client.
    pub fn set_busy(&mut self, busy: bool) {
        match (std::mem::replace(&mut self.busy, busy), busy) {
            (false, true) => _ = self.connection.busy.fetch_add(1, Relaxed),
            (true, false) => _ = self.connection.busy.fetch_sub(1, Relaxed),
            _ => {}
        }
    }

    /// Keeps the charge until the last of `answer` has been written.
    pub fn until_written(self, answer: Bytes) -> Bytes {
        struct Charged {
            answer: Bytes,
            _charge: Charge,
        }
        impl AsRef<[u8]> for Charged {
            fn as_ref(&self) -> &[u8] {
                &self.answer
            }
        }
        Bytes::from_owner(Charged { answer, _charge: self })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set_busy(false);
        self.connection.subtract(self.bytes);
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.connection.progressed();
        self.connection.port.open().remove(&self.connection.id);
    }
}
