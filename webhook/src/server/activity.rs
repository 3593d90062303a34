//! What a connection is doing, and for how long it has been.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::Instant,
};

pub(super) enum ConnectionState {
    Idle(Duration),
    /// Bytes have come, but no whole request head yet.
    Receiving(Duration),
    Busy,
}

#[derive(Clone)]
pub(super) struct Activity(Arc<Mutex<Record>>);

struct Record {
    requests: usize,
    receiving: bool,
    since: Instant,
}

/// The connection counts as busy until this guard is dropped.
pub(super) struct RequestGuard(Activity);

impl Activity {
    pub(super) fn new() -> Self {
        Self(Arc::new(Mutex::new(Record { requests: 0, receiving: false, since: Instant::now() })))
    }

    pub(super) fn request(&self) -> RequestGuard {
        self.record().requests += 1;
        RequestGuard(self.clone())
    }

    pub(super) fn state(&self) -> ConnectionState {
        match *self.record() {
            Record { requests: 1.., .. } => ConnectionState::Busy,
            Record { receiving: true, since, .. } => ConnectionState::Receiving(since.elapsed()),
            Record { since, .. } => ConnectionState::Idle(since.elapsed()),
        }
    }

    pub(super) fn received(&self) {
        let mut record = self.record();
        if !record.receiving {
            (record.receiving, record.since) = (true, Instant::now());
        }
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for RequestGuard {
    fn drop(&mut self) {
        let mut record = self.0.record();
        *record = Record { requests: record.requests - 1, receiving: false, since: Instant::now() };
    }
}

/// A stream that reports how many bytes come.
pub(super) struct Observed<S, F> {
    stream: S,
    received: F,
}

impl<S, F: Fn(usize)> Observed<S, F> {
    pub(super) fn new(stream: S, received: F) -> Self {
        Self { stream, received }
    }
}

impl<S: AsyncRead + Unpin, F: Fn(usize) + Unpin> AsyncRead for Observed<S, F> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let result = Pin::new(&mut self.stream).poll_read(cx, buffer);
        if buffer.filled().len() > before {
            (self.received)(buffer.filled().len() - before);
        }
        result
    }
}

impl<S: AsyncWrite + Unpin, F: Unpin> AsyncWrite for Observed<S, F> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
