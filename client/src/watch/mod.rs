//! The list-then-watch loop, and its recovery.
//!
//! kube's watcher (5.3) is not used, because it hides what the watch metrics report. It yields nothing for a bookmark,
//! for a watch that ends on time or for a connection that went silent, so its caller cannot tell a quiet resource from
//! a dead link. It also lists again only for a 410 inside the stream, and otherwise retries the same
//! `resourceVersion` for ever.
//!
//! A restore of etcd stops the API servers. So a watch that ran for its whole time goes on as soon as the next one opens.
//! After any other end it goes on only if `history` finds that etcd has not been restored. Otherwise it lists again.

use std::sync::{Arc, atomic::Ordering::Relaxed};
use std::{ops::Range, time::Duration};

use futures::{AsyncBufReadExt, StreamExt, stream::BoxStream};
use kube::core::Status;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::sync::watch;
use tokio::time::{Instant, error::Elapsed, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::deadline::{SentOnce, once};
use crate::event::{Event, Key};
use crate::history::{Change, Outcome};
use crate::page::{Body, Page};
use crate::query::Query;
use crate::{client::Client, error::describe, retry::Retry, watch_metrics::WatchStats};

/// The API server is asked to end each watch after this long, which makes a
/// heartbeat: a connection that says nothing for longer is dead. Resuming is cheap.
const WATCH_SECONDS: u32 = 20;
/// A watch that is to catch up. By its end it has brought all that the API server had at its start.
const CATCH_UP_SECONDS: u32 = 1;
const IDLE_DEADLINE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
/// For a watch's headers, which the API server sends at once.
const OPEN_DEADLINE: Duration = Duration::from_secs(10);
/// When a watch that ran for its whole time ends. An end that is read later may be older than a restore.
const ON_TIME: Range<Duration> =
    Duration::from_secs(WATCH_SECONDS as u64 - 1)..Duration::from_secs(WATCH_SECONDS as u64 + 10);
const CAUGHT_UP: Range<Duration> = Duration::from_millis(900)..Duration::from_secs(10);
/// The loss of a watch that is older than this is no sign of a loop.
const SETTLED: Duration = Duration::from_secs(5);
const PROBE_DEADLINE: Duration = Duration::from_secs(5);
/// Attempts to reach an API server that is away are too frequent to report each.
const REPORT_INTERVAL: Duration = Duration::from_secs(3);
const PAGE_SIZE: u32 = 250;
/// One huge object should not leave a huge buffer behind.
const LINE_BYTES: usize = 64 << 10;

/// Never ends and never fails: errors are logged, counted and retried. `next()`
/// is cancel-safe. Dropping it closes the connection and ends its age metric.
pub type Watch<T> = BoxStream<'static, Event<T>>;

type Decoder<T> = fn(&str) -> serde_json::Result<T>;

impl Client {
    /// Lists `query` page by page, then follows its changes. `T` is decoded from each object's whole JSON.
    pub fn watch<T: DeserializeOwned + Send + 'static>(&self, query: Query) -> Watch<T> {
        self.watch_with(query, |json| serde_json::from_str(json))
    }

    /// The same with a decoder of one's own.
    pub(crate) fn watch_with<T: Send + 'static>(&self, query: Query, decoder: Decoder<T>) -> Watch<T> {
        let watcher = Watcher::new(self.clone(), query, decoder);
        futures::stream::unfold(watcher, |mut watcher| async move { Some((watcher.next().await, watcher)) }).boxed()
    }

    /// Returns once every watch that is not listing has brought all that happened before the call.
    pub async fn catch_up(&self) {
        self.catch_ups.send_modify(|calls| *calls += 1);
        let call = *self.catch_ups.borrow();
        while !self.watch_metrics.have_all_caught_up(call) {
            sleep(Duration::from_millis(20)).await;
        }
    }
}

enum WatchState {
    /// Waits for the API server with a call that costs it nothing, and that finds a dead connection sooner than a list.
    Probe,
    /// Decides between going on and listing again.
    Check,
    List,
    OpenPage(Option<String>),
    ReadPage(Box<Page>),
    Open,
    Follow(Body, Stream),
}

#[derive(Clone, Copy)]
struct Stream {
    opened: Instant,
    /// The call of `catch_up` that it answers.
    catches_up: Option<u64>,
}

/// What a watch needs to go on after it was cut off.
struct Resumption {
    /// Of its list, or of the last change since.
    revision: u64,
    last_change: Option<Change>,
    /// The breaks in the history that were known when it was last sure to be connected.
    breaks: u64,
}

#[derive(Debug, thiserror::Error)]
enum WatchError {
    #[error("{}", describe(.0))]
    Call(#[from] kube::Error),
    #[error("the connection broke: {0}")]
    Read(#[from] std::io::Error),
    #[error("the connection went silent")]
    Silent(#[from] Elapsed),
    #[error("the watch ended as soon as it began")]
    CutShort,
    #[error("the watch did not end on time")]
    Interrupted,
    #[error("the answer is malformed at byte {}", .0.column())]
    Malformed(#[from] serde_json::Error),
}

#[derive(Deserialize)]
struct Line<'a> {
    r#type: &'a str,
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Object {
    metadata: Meta,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Meta {
    name: String,
    namespace: Option<String>,
    resource_version: String,
}

impl Meta {
    fn of(object: &RawValue) -> serde_json::Result<Self> {
        serde_json::from_str(object.get()).map(|object: Object| object.metadata)
    }

    fn key(&self) -> Key {
        Key::new(self.namespace.as_deref(), &self.name)
    }
}

struct Watcher<T> {
    client: Client,
    query: Query,
    decoder: Decoder<T>,
    stats: Arc<WatchStats>,
    state: WatchState,
    /// The API server makes it while the one before is decoded.
    next_page: Option<AbortOnDropHandle<kube::Result<Page>>>,
    /// Where the next watch resumes.
    version: String,
    /// `None` while it has to list.
    resumption: Option<Resumption>,
    catch_ups: watch::Receiver<u64>,
    event: Option<Event<T>>,
    line: Vec<u8>,
    page_size: u32,
    retry: Retry,
    reported: Option<Instant>,
}

impl<T> Watcher<T> {
    fn new(client: Client, query: Query, decoder: Decoder<T>) -> Self {
        Self {
            stats: client.watch_metrics.track(query.reported_as.unwrap_or(query.resource.plural())),
            catch_ups: client.catch_ups.subscribe(),
            resumption: None,
            next_page: None,
            decoder,
            client,
            query,
            state: WatchState::List,
            version: String::new(),
            event: None,
            line: Vec::new(),
            page_size: PAGE_SIZE,
            retry: Retry::default(),
            reported: None,
        }
    }

    async fn next(&mut self) -> Event<T> {
        loop {
            if let Some(event) = self.event.take() {
                return event;
            }
            self.state = match std::mem::replace(&mut self.state, WatchState::Probe) {
                WatchState::Probe => self.probe().await,
                WatchState::Check => self.check().await,
                WatchState::List => {
                    (self.resumption, self.next_page) = (None, None);
                    self.stats.caught_up.store(u64::MAX, Relaxed);
                    self.event = Some(Event::Listing);
                    WatchState::OpenPage(None)
                }
                WatchState::OpenPage(token) => match self.open_page(token.clone()).await {
                    Ok(state) => state,
                    Err(error) => self.recover(error, Some(WatchState::OpenPage(token))).await,
                },
                WatchState::ReadPage(page) => match self.read_page(page).await {
                    Ok(state) => state,
                    Err(error) => {
                        // The API server cuts off a page that is not read within a minute, as one of huge objects may be.
                        self.page_size = self.page_size.div_ceil(2).max(10);
                        self.recover(error, None).await
                    }
                },
                WatchState::Open => match self.open().await {
                    Ok(state) => state,
                    Err(error) => self.recover(error, Some(WatchState::Open)).await,
                },
                WatchState::Follow(lines, stream) => match self.follow(lines, stream).await {
                    Ok(state) => state,
                    Err(error) => self.recover(error, None).await,
                },
            };
        }
    }

    async fn probe(&mut self) -> WatchState {
        let request = http::Request::get("/version").extension(SentOnce).body(Vec::new());
        let answer = async { self.client.kube.request_text(request.map_err(kube::Error::HttpError)?).await };
        let error: WatchError = match timeout(PROBE_DEADLINE, answer).await {
            Ok(Ok(_)) => return WatchState::Check,
            // A refusal comes from an API server. A 5xx may come from a load balancer that has none.
            Ok(Err(kube::Error::Api(status))) if status.code < 500 => return WatchState::Check,
            Ok(Err(error)) => error.into(),
            Err(elapsed) => elapsed.into(),
        };
        if self.reported.is_none_or(|reported| reported.elapsed() >= REPORT_INTERVAL) {
            self.report(&error);
        }
        sleep(self.retry.away()).await;
        WatchState::Probe
    }

    async fn check(&mut self) -> WatchState {
        let Some((history, resumption)) = self.client.history.clone().zip(self.resumption.as_ref()) else {
            return WatchState::List;
        };
        let Some(lease) = history.lease().filter(|_| history.breaks() == resumption.breaks) else {
            return WatchState::List;
        };
        // A bookmark may lie beyond what can be checked.
        let from = resumption.revision.max(lease.revision.min(self.version.parse().unwrap_or(0)));
        let newer = resumption.last_change.clone().filter(|change| change.revision > lease.revision);
        for change in [lease].iter().chain(&newer) {
            match self.client.has_in_its_history(change).await {
                Ok(true) => continue,
                // It has only just started, or is gone again.
                Err(error) if is_passing(&error) && self.retry.may_check_again() => {
                    sleep(self.retry.failed()).await;
                    return WatchState::Probe;
                }
                Ok(false) | Err(_) => history.note_break(),
            }
            tracing::info!(resource = self.query.resource.plural(), "etcd may have been restored; listing again");
            return WatchState::List;
        }
        self.version = from.to_string();
        self.stats.mark_current();
        WatchState::Open
    }

    async fn open_page(&mut self, token: Option<String>) -> Result<WatchState, WatchError> {
        let asked = self.next_page.take().unwrap_or_else(|| self.ask_for_page(token));
        let page = asked.await.map_err(std::io::Error::other)??;
        Ok(WatchState::ReadPage(Box::new(page)))
    }

    fn ask_for_page(&self, token: Option<String>) -> AbortOnDropHandle<kube::Result<Page>> {
        let (client, request) = (self.client.clone(), once(self.query.list_request(self.page_size, token)));
        AbortOnDropHandle::new(tokio::spawn(async move { client.page(request).await }))
    }

    async fn read_page(&mut self, mut page: Box<Page>) -> Result<WatchState, WatchError> {
        if let Some(Object { metadata }) = page.next().await? {
            if let (None, Some(token)) = (&self.next_page, page.continue_token()) {
                self.next_page = Some(self.ask_for_page(Some(token.to_owned())));
            }
            self.decode(metadata.key(), str::from_utf8(page.text()).map_err(std::io::Error::other)?);
            return Ok(WatchState::ReadPage(page));
        }
        let metadata = page.into_metadata()?;
        if metadata.continue_.is_some() {
            return Ok(WatchState::OpenPage(metadata.continue_));
        }
        self.version = metadata.resource_version.unwrap_or_default();
        let (revision, breaks) = (self.version.parse().ok(), self.breaks());
        self.resumption = revision.map(|revision| Resumption { revision, last_change: None, breaks });
        self.stats.caught_up.store(*self.catch_ups.borrow_and_update(), Relaxed);
        self.event = Some(Event::Listed);
        self.page_size = PAGE_SIZE;
        self.stats.lists.inc();
        self.stats.mark_current();
        Ok(WatchState::Open)
    }

    async fn open(&mut self) -> Result<WatchState, WatchError> {
        let catches_up =
            Some(*self.catch_ups.borrow_and_update()).filter(|call| *call > self.stats.caught_up.load(Relaxed));
        let seconds = if catches_up.is_some() { CATCH_UP_SECONDS } else { WATCH_SECONDS };
        let (request, opened) = (once(self.query.watch_request(&self.version, seconds)), Instant::now());
        let lines = timeout(OPEN_DEADLINE, self.client.stream(request)).await??;
        self.retry.answered();
        Ok(WatchState::Follow(Box::pin(lines), Stream { opened, catches_up }))
    }

    fn breaks(&self) -> u64 {
        self.client.history.as_ref().map_or(0, |history| history.breaks())
    }

    async fn follow(&mut self, mut lines: Body, stream: Stream) -> Result<WatchState, WatchError> {
        let mut text = std::mem::take(&mut self.line);
        let read = tokio::select! {
            read = timeout(IDLE_DEADLINE, lines.read_until(b'\n', &mut text)) => read,
            // The connection may be dead without a sign.
            Ok(()) = self.catch_ups.changed() => return Ok(WatchState::Check),
        };
        let age = stream.opened.elapsed();
        if age >= SETTLED {
            self.retry.settled();
        }
        read??;
        let next = if text.ends_with(b"\n") {
            self.handle_line(serde_json::from_slice(&text)?)?;
            WatchState::Follow(lines, stream)
        } else if let Some(call) = stream.catches_up.filter(|_| CAUGHT_UP.contains(&age)) {
            self.stats.caught_up.store(call, Relaxed);
            WatchState::Open
        } else if ON_TIME.contains(&age) {
            let breaks = self.breaks();
            self.resumption.iter_mut().for_each(|resumption| resumption.breaks = breaks);
            WatchState::Open
        } else if age < Duration::from_secs(1) {
            return Err(WatchError::CutShort);
        } else {
            return Err(WatchError::Interrupted);
        };
        self.stats.mark_current();
        text.clear();
        text.shrink_to(LINE_BYTES);
        self.line = text;
        Ok(next)
    }

    fn handle_line(&mut self, line: Line) -> Result<(), WatchError> {
        if line.r#type == "ERROR" {
            let status: Status = serde_json::from_str(line.object.get())?;
            return Err(kube::Error::Api(status.boxed()).into());
        }
        let meta = Meta::of(line.object)?;
        let outcome = match line.r#type {
            "ADDED" | "MODIFIED" => {
                self.decode(meta.key(), line.object.get());
                Some(Outcome::Stored)
            }
            "DELETED" => {
                self.event = Some(Event::Deleted(meta.key()));
                Some(Outcome::Deleted)
            }
            _bookmark => None,
        };
        if let (Some(resumption), Some(outcome), Ok(revision)) =
            (&mut self.resumption, outcome, meta.resource_version.parse())
        {
            resumption.revision = revision;
            resumption.last_change = Some(Change { resource: self.query.resource, key: meta.key(), revision, outcome });
        }
        self.version = meta.resource_version;
        Ok(())
    }

    fn decode(&mut self, key: Key, json: &str) {
        let event = match (self.decoder)(json) {
            Ok(record) => Event::Applied(key, record),
            Err(error) => {
                self.client.watch_metrics.skipped(&self.stats.resource, &key, &error);
                Event::Deleted(key)
            }
        };
        self.event = Some(event);
    }

    /// Pauses, and returns the state to go on from. `request` repeats the request, if it failed before any answer began.
    async fn recover(&mut self, error: WatchError, request: Option<WatchState>) -> WatchState {
        self.stats.mark_behind();
        let code = match &error {
            WatchError::Call(kube::Error::Api(status)) => Some(status.code),
            _ => None,
        };
        if code == Some(410) || matches!(error, WatchError::Malformed(_)) {
            self.resumption = None;
        }
        if code == Some(410) || matches!(error, WatchError::Interrupted) {
            tracing::info!(resource = self.query.resource.plural(), "the watch has ended early, or expired");
        } else {
            self.report(&error);
        }
        let (pause, next) = match (code, request) {
            // The API server is there, and a new list would only add to its load.
            (Some(401 | 403 | 429), Some(request)) => (self.retry.failed(), request),
            (Some(410), _) | (_, None) => (self.retry.lost(), WatchState::Probe),
            // Only a request that comes before any page is cheap enough to repeat quickly.
            (_, Some(WatchState::OpenPage(None))) => (self.retry.failed(), WatchState::Probe),
            (_, Some(_)) => (self.retry.lost(), WatchState::Probe),
        };
        sleep(pause).await;
        next
    }

    fn report(&mut self, error: &WatchError) {
        tracing::warn!(resource = self.query.resource.plural(), %error, "cannot watch; trying again");
        self.stats.errors.inc();
        self.reported = Some(Instant::now());
    }
}

/// An API server that has just started refuses calls until it has loaded its roles and its caches.
fn is_passing(error: &kube::Error) -> bool {
    !matches!(error, kube::Error::Api(status) if ![401, 403, 404, 429, 502, 503].contains(&status.code))
}

#[cfg(test)]
mod tests;
