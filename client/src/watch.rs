//! The list-then-watch loop, and its recovery.
//!
//! kube's watcher (5.3) is not used, because it hides what the watch metrics report. It yields nothing for a bookmark,
//! for a watch that ends on time or for a connection that went silent, so its caller cannot tell a quiet resource from
//! a dead link. It also lists again only for a 410 inside the stream, and otherwise retries the same
//! `resourceVersion` for ever.
//!
//! After etcd is restored from a backup, a watch from a `resourceVersion` of the lost history draws no error: it is
//! silent until the revisions reach that number again, and then goes on as if nothing had happened. No comparison of
//! versions can tell. But a restore stops the API servers, so a watch resumes only if it ran for its whole time and the
//! next one opens. After any other end the objects are listed again.

use std::{ops::Range, sync::Arc, time::Duration};

use futures::{AsyncBufReadExt, StreamExt, stream::BoxStream};
use kube::core::Status;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::time::{Instant, error::Elapsed, sleep, timeout};

use crate::deadline::{SentOnce, once};
use crate::event::{Event, Key};
use crate::page::{Body, Page};
use crate::query::Query;
use crate::{client::Client, error::describe, retry::Retry, watch_metrics::WatchStats};

/// The API server is asked to end each watch after this long, which makes a
/// heartbeat: a connection that says nothing for longer is dead. Resuming is cheap.
const WATCH_SECONDS: u32 = 20;
const IDLE_DEADLINE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
/// For a watch's headers, which the API server sends at once.
const OPEN_DEADLINE: Duration = Duration::from_secs(10);
/// When a watch that ran for its whole time ends. An end that is read later may be older than a restore.
const ON_TIME: Range<Duration> =
    Duration::from_secs(WATCH_SECONDS as u64 - 1)..Duration::from_secs(WATCH_SECONDS as u64 + 10);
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

impl Client {
    /// Lists `query` page by page, then follows its changes. `T` is decoded from each object's whole JSON.
    pub fn watch<T: DeserializeOwned + Send + 'static>(&self, query: Query) -> Watch<T> {
        let watcher = Watcher::new(self.clone(), query);
        futures::stream::unfold(watcher, |mut watcher| async move { Some((watcher.next().await, watcher)) }).boxed()
    }
}

enum WatchState {
    /// Waits for the API server with a call that costs it nothing, and that finds a dead connection sooner than a list.
    Probe,
    List,
    OpenPage(Option<String>),
    ReadPage(Box<Page>),
    Open,
    Follow(Body, Instant),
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
    stats: Arc<WatchStats>,
    state: WatchState,
    /// Where the next watch resumes.
    version: String,
    event: Option<Event<T>>,
    line: Vec<u8>,
    page_size: u32,
    retry: Retry,
    reported: Option<Instant>,
}

impl<T: DeserializeOwned> Watcher<T> {
    fn new(client: Client, query: Query) -> Self {
        Self {
            stats: client.watch_metrics.track(query.reported_as.unwrap_or(query.resource.plural())),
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
                WatchState::List => {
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
                WatchState::Follow(lines, opened) => match self.follow(lines, opened).await {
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
            Ok(Ok(_)) => return WatchState::List,
            // A refusal comes from an API server. A 5xx may come from a load balancer that has none.
            Ok(Err(kube::Error::Api(status))) if status.code < 500 => return WatchState::List,
            Ok(Err(error)) => error.into(),
            Err(elapsed) => elapsed.into(),
        };
        if self.reported.is_none_or(|reported| reported.elapsed() >= REPORT_INTERVAL) {
            self.report(&error);
        }
        sleep(self.retry.away()).await;
        WatchState::Probe
    }

    async fn open_page(&mut self, token: Option<String>) -> Result<WatchState, WatchError> {
        let page = self.client.page(once(self.query.list_request(self.page_size, token))).await?;
        Ok(WatchState::ReadPage(Box::new(page)))
    }

    async fn read_page(&mut self, mut page: Box<Page>) -> Result<WatchState, WatchError> {
        if let Some(object) = page.next::<Box<RawValue>>().await? {
            self.decode(Meta::of(&object)?.key(), &object);
            return Ok(WatchState::ReadPage(page));
        }
        let metadata = page.into_metadata()?;
        if metadata.continue_.is_some() {
            return Ok(WatchState::OpenPage(metadata.continue_));
        }
        self.version = metadata.resource_version.unwrap_or_default();
        self.event = Some(Event::Listed);
        self.page_size = PAGE_SIZE;
        self.stats.lists.inc();
        self.stats.mark_current();
        Ok(WatchState::Open)
    }

    async fn open(&mut self) -> Result<WatchState, WatchError> {
        let (request, opened) = (once(self.query.watch_request(&self.version, WATCH_SECONDS)), Instant::now());
        let lines = timeout(OPEN_DEADLINE, self.client.stream(request)).await??;
        self.retry.answered();
        Ok(WatchState::Follow(Box::pin(lines), opened))
    }

    async fn follow(&mut self, mut lines: Body, opened: Instant) -> Result<WatchState, WatchError> {
        let mut text = std::mem::take(&mut self.line);
        let read = timeout(IDLE_DEADLINE, lines.read_until(b'\n', &mut text)).await;
        let age = opened.elapsed();
        if age >= SETTLED {
            self.retry.settled();
        }
        read??;
        let next = if text.ends_with(b"\n") {
            self.handle_line(serde_json::from_slice(&text)?)?;
            WatchState::Follow(lines, opened)
        } else if ON_TIME.contains(&age) {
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
        match line.r#type {
            "ADDED" | "MODIFIED" => self.decode(meta.key(), line.object),
            "DELETED" => self.event = Some(Event::Deleted(meta.key())),
            _bookmark => {}
        }
        self.version = meta.resource_version;
        Ok(())
    }

    fn decode(&mut self, key: Key, object: &RawValue) {
        let event = match serde_json::from_str(object.get()) {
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
        if code == Some(410) || matches!(error, WatchError::Interrupted) {
            tracing::info!(resource = self.query.resource.plural(), "the watch has expired; listing again");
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

#[cfg(test)]
mod tests {
    use kube::client::Body;
    use serde_json::json;

    use super::{Event::*, *};
    use crate::resource::Resource;

    #[derive(Debug, Deserialize, PartialEq)]
    struct Record {
        size: u8,
    }

    /// A real API server stores nothing that valet's own records cannot decode, hence the script.
    #[tokio::test]
    async fn an_undecodable_object_counts_as_absent_and_the_watch_goes_on() {
        let object = |name, size| json!({"metadata": {"name": name, "resourceVersion": "2"}, "size": size});
        let page = json!({"metadata": {"resourceVersion": "1"}, "items": [object("a", -1), object("b", 1)]});
        let lines = [("b", -1), ("a", 2)]
            .map(|(name, size)| format!("{}\n", json!({"type": "MODIFIED", "object": object(name, size)})));
        let mut answers = [page.to_string(), lines.concat()].into_iter();
        let server = tower::service_fn(move |_| {
            let body = Body::from(answers.next().expect("no third request").into_bytes());
            std::future::ready(Ok::<_, tower::BoxError>(http::Response::new(body)))
        });
        let client = Client::from_kube(kube::Client::new(server, "default"), String::new());
        let mut watcher = Watcher::new(client, Query::all(Resource::NODES));

        let key = |name| Key::new(None, name);
        let applied = |name, size| Applied(key(name), Record { size });
        for expected in [Listing, Deleted(key("a")), applied("b", 1), Listed, Deleted(key("b")), applied("a", 2)] {
            assert_eq!(timeout(IDLE_DEADLINE, watcher.next()).await.unwrap(), expected);
        }
        assert_eq!(watcher.client.watch_metrics.undecodable_of("nodes").get(), 2);
    }

    #[derive(Clone, Copy)]
    enum Answer {
        Fine,
        Code(u16),
        Refused,
        /// A watch that ends cleanly after so many seconds.
        Ends(u64),
        Breaks(u64),
        Expires,
    }
    use Answer::*;

    /// The requests that `script` draws, the one after it included, and the milliseconds before each.
    async fn requests(script: &[Answer]) -> (String, Vec<u128>) {
        let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
        let mut answers = Vec::from(script).into_iter();
        let server = tower::service_fn(move |request: http::Request<Body>| {
            let uri = request.uri().to_string();
            let verb = ["version", "watch"].into_iter().find(|verb| uri.contains(verb)).unwrap_or("list");
            sender.send((verb, Instant::now())).ok();
            let answer = answers.next().unwrap_or(Refused);
            async move {
                let (code, body) = match answer {
                    Fine => (200, r#"{"metadata": {"resourceVersion": "1"}}"#),
                    Code(code) => (code, "no"),
                    Refused => return Err(tower::BoxError::from("refused")),
                    Expires => (200, "{\"type\": \"ERROR\", \"object\": {\"code\": 410}}\n"),
                    Ends(seconds) | Breaks(seconds) => {
                        tokio::time::advance(Duration::from_secs(seconds)).await;
                        (200, if matches!(answer, Ends(_)) { "" } else { "{\n" })
                    }
                };
                let response = http::Response::builder().status(code).header("Retry-After", "1");
                Ok(response.body(Body::from(body.as_bytes().to_vec()))?)
            }
        });
        let kube = crate::deadline::on_every_call(kube::Client::new(server, "default"), OPEN_DEADLINE);
        let mut watcher = Watcher::<Record>::new(Client::from_kube(kube, String::new()), Query::all(Resource::NODES));
        let (mut verbs, mut pauses, mut last) = (Vec::new(), Vec::new(), Instant::now());
        let watching = tokio::spawn(async move {
            loop {
                watcher.next().await;
            }
        });
        for _ in 0..=script.len() {
            let (verb, at) = receiver.recv().await.unwrap();
            verbs.push(verb);
            pauses.push((at - std::mem::replace(&mut last, at)).as_millis());
        }
        watching.abort();
        (verbs.join(" "), pauses)
    }

    #[tokio::test(start_paused = true)]
    async fn a_watch_resumes_only_if_it_ended_on_time_and_the_api_server_is_still_there() {
        assert_eq!(requests(&[Fine, Ends(20), Code(429), Ends(21)]).await.0, "list watch watch watch watch");
        for end in [Ends(0), Ends(9), Ends(60), Breaks(20), Refused, Code(503)] {
            assert_eq!(requests(&[Fine, Ends(20), end, Fine]).await.0, "list watch watch version list");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_410_that_repeats_is_followed_by_a_pause() {
        let (verbs, pauses) = requests(&[Fine, Expires, Fine].repeat(8)).await;
        assert!(verbs.starts_with("list watch version list watch"), "{verbs}");
        assert_eq!(pauses[..5], [0; 5]);
        assert!(pauses[5] >= 50 && pauses[23] >= 1500, "{pauses:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn no_pause_grows_while_the_api_server_is_away_or_starting() {
        let starting = [Fine, Code(404), Fine, Code(503), Fine, Code(429), Fine, Code(429), Expires, Fine];
        let (_, pauses) = requests(&[&[Fine, Ends(0)][..], &[Refused; 200], &starting].concat()).await;
        assert!(pauses[3..210].iter().all(|pause| *pause <= 251), "{pauses:?}");
        assert!(pauses[3..203].iter().all(|pause| *pause >= 100), "{pauses:?}");
        assert_eq!(pauses[211..], [0, 0]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_refusal_that_lasts_is_retried_slowly() {
        let (_, pauses) = requests(&[&[Refused, Refused, Fine][..], &[Code(429); 320]].concat()).await;
        assert!(pauses.last() >= Some(&1500), "{pauses:?}");
    }
}
