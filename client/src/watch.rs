//! The list-then-watch loop, and its recovery.
//!
//! kube's watcher (5.3) is not used, because it hides what the watch metrics report. It yields nothing for a bookmark,
//! for a watch that ends on time or for a connection that went silent, so its caller cannot tell a quiet resource from
//! a dead link. It also lists again only for a 410 inside the stream, and otherwise retries the same
//! `resourceVersion` for ever.

use std::{collections::VecDeque, pin::Pin, sync::Arc, time::Duration};

use futures::{AsyncBufRead, AsyncBufReadExt, StreamExt, stream::BoxStream};
use kube::core::Status;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::time::{Instant, error::Elapsed, sleep, timeout};

use crate::event::{Event, Key};
use crate::{backoff::Backoff, client::Client, error::describe, list::Page, query::Query, watch_metrics::WatchStats};

/// The API server is asked to end each watch after this long, which makes a
/// heartbeat: a connection that says nothing for longer is dead. Resuming is cheap.
const WATCH_SECONDS: u32 = 20;
const IDLE_DEADLINE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
/// For a watch's headers, which the API server sends at once.
const OPEN_DEADLINE: Duration = Duration::from_secs(10);
/// A page is held whole while it is decoded, and real nodes run to 20 KiB each.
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

type Lines = Pin<Box<dyn AsyncBufRead + Send>>;

enum WatchState {
    List,
    Page(Option<String>),
    Open,
    Follow(Lines, Instant),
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
    events: VecDeque<Event<T>>,
    line: Vec<u8>,
    backoff: Backoff,
}

impl<T: DeserializeOwned> Watcher<T> {
    fn new(client: Client, query: Query) -> Self {
        Self {
            stats: client.watch_metrics.track(&query.resource.plural()),
            client,
            query,
            state: WatchState::List,
            version: String::new(),
            events: VecDeque::new(),
            line: Vec::new(),
            backoff: Backoff::default(),
        }
    }

    async fn next(&mut self) -> Event<T> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return event;
            }
            // If this attempt fails, `retry` is the state that the next attempt starts from.
            let retry = match &self.state {
                WatchState::List => WatchState::List,
                WatchState::Page(token) => WatchState::Page(token.clone()),
                WatchState::Open | WatchState::Follow(..) => WatchState::Open,
            };
            let next = match std::mem::replace(&mut self.state, retry) {
                WatchState::List => {
                    self.events.push_back(Event::Listing);
                    Ok(WatchState::Page(None))
                }
                WatchState::Page(token) => self.page(token).await,
                WatchState::Open => self.open().await,
                WatchState::Follow(lines, opened) => self.follow(lines, opened).await,
            };
            match next {
                Ok(state) => self.state = state,
                Err(error) => self.recover(error).await,
            }
        }
    }

    async fn page(&mut self, token: Option<String>) -> Result<WatchState, WatchError> {
        let body = self.client.page_body(&self.query, PAGE_SIZE, token).await?;
        let page: Page<&RawValue> = serde_json::from_slice(&body)?;
        for object in page.items.iter().flatten() {
            self.decode(Meta::of(object)?.key(), object);
        }
        if let Some(token) = page.continue_token() {
            return Ok(WatchState::Page(Some(token)));
        }
        self.version = page.metadata.resource_version.unwrap_or_default();
        self.events.push_back(Event::Listed);
        self.stats.lists.inc();
        self.stats.mark_current();
        Ok(WatchState::Open)
    }

    async fn open(&mut self) -> Result<WatchState, WatchError> {
        let request = self.query.watch_request(&self.version, WATCH_SECONDS);
        let lines = timeout(OPEN_DEADLINE, self.client.stream(request)).await??;
        Ok(WatchState::Follow(Box::pin(lines), Instant::now()))
    }

    async fn follow(&mut self, mut lines: Lines, opened: Instant) -> Result<WatchState, WatchError> {
        let mut text = std::mem::take(&mut self.line);
        timeout(IDLE_DEADLINE, lines.read_until(b'\n', &mut text)).await??;
        let next = if text.ends_with(b"\n") {
            self.handle_line(serde_json::from_slice(&text)?)?;
            WatchState::Follow(lines, opened)
        } else if opened.elapsed() < Duration::from_secs(1) {
            return Err(WatchError::CutShort);
        } else {
            WatchState::Open
        };
        self.stats.mark_current();
        self.backoff.reset();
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
            "DELETED" => self.events.push_back(Event::Deleted(meta.key())),
            _bookmark => {}
        }
        self.version = meta.resource_version;
        Ok(())
    }

    fn decode(&mut self, key: Key, object: &RawValue) {
        let event = match serde_json::from_str(object.get()) {
            Ok(record) => Event::Applied(key, record),
            Err(error) => {
                let resource = &*self.query.resource.plural();
                tracing::warn!(resource, %key, %error, "skipping an object that cannot be decoded");
                self.stats.undecodable.inc();
                Event::Deleted(key)
            }
        };
        self.events.push_back(event);
    }

    async fn recover(&mut self, error: WatchError) {
        let resource = &*self.query.resource.plural();
        let (expired, stuck) = match &error {
            // These codes can mean that the `resourceVersion` is unusable, as after etcd is restored from a backup.
            WatchError::Call(kube::Error::Api(status)) => (status.code == 410, matches!(status.code, 400 | 500 | 504)),
            // Resuming would meet the same bytes again.
            WatchError::Malformed(_) => (false, true),
            _ => (false, false),
        };
        if expired {
            tracing::info!(resource, "the watch has expired; listing again");
        } else {
            tracing::warn!(resource, %error, "cannot watch; trying again");
            self.stats.errors.inc();
        }
        if expired || stuck {
            self.state = WatchState::List;
        }
        sleep(self.backoff.pause()).await;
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
        assert_eq!(watcher.stats.undecodable.get(), 2);
    }
}
