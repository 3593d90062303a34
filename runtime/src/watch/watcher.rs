//! The list-then-watch loop, and its recovery.

use std::{collections::VecDeque, pin::Pin, sync::Arc, time::Duration};

use futures::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use kube::{Client, core::Status};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::time::{Instant, error::Elapsed, sleep, timeout};

use super::{Event, Key, Source, health::Pulse};
use crate::{Backoff, describe};

/// The API server is asked to end each watch after this long, which makes a
/// heartbeat: a connection that says nothing for longer is dead. Resuming is cheap.
const WATCH_SECONDS: u32 = 20;
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
/// For a watch's headers, which the API server sends at once.
const OPEN: Duration = Duration::from_secs(10);
/// The API server's own limit for a request. With a field selector, one page may scan everything.
const PAGE: Duration = Duration::from_secs(60);
/// One huge object should not leave a huge buffer behind.
const LINE_BYTES: usize = 64 << 10;

type Lines = Pin<Box<dyn AsyncBufRead + Send>>;

enum Step {
    List,
    Page(Option<String>),
    Open,
    Follow(Lines, Instant),
}

#[derive(Debug, thiserror::Error)]
enum Fault {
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
struct Page<'a> {
    metadata: Meta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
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
    r#continue: Option<String>,
}

impl Meta {
    fn of(object: &RawValue) -> serde_json::Result<Self> {
        serde_json::from_str(object.get()).map(|object: Object| object.metadata)
    }

    fn key(&self) -> Key {
        Key::new(self.namespace.as_deref(), &self.name)
    }
}

pub(super) struct Watcher<T> {
    client: Client,
    source: Source,
    pulse: Arc<Pulse>,
    step: Step,
    /// Where the next watch resumes.
    version: String,
    events: VecDeque<Event<T>>,
    line: Vec<u8>,
    backoff: Backoff,
}

impl<T: DeserializeOwned> Watcher<T> {
    pub(super) fn new(client: Client, source: Source, pulse: Arc<Pulse>) -> Self {
        Self {
            client,
            source,
            pulse,
            step: Step::List,
            version: String::new(),
            events: VecDeque::new(),
            line: Vec::new(),
            backoff: Backoff::default(),
        }
    }

    pub(super) async fn next(&mut self) -> Event<T> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return event;
            }
            // The step that a fault leaves in place is the one that is tried again.
            let retry = match &self.step {
                Step::List => Step::List,
                Step::Page(token) => Step::Page(token.clone()),
                Step::Open | Step::Follow(..) => Step::Open,
            };
            let next = match std::mem::replace(&mut self.step, retry) {
                Step::List => {
                    self.events.push_back(Event::Listing);
                    Ok(Step::Page(None))
                }
                Step::Page(token) => self.page(token).await,
                Step::Open => self.open().await,
                Step::Follow(lines, opened) => self.follow(lines, opened).await,
            };
            match next {
                Ok(step) => self.step = step,
                Err(fault) => self.recover(fault).await,
            }
        }
    }

    async fn page(&mut self, token: Option<String>) -> Result<Step, Fault> {
        let request = self.source.list(token)?;
        let client = &self.client;
        let mut body = Vec::new();
        timeout(PAGE, async {
            let stream = client.request_stream(request).await?;
            Ok::<_, Fault>(Box::pin(stream).read_to_end(&mut body).await?)
        })
        .await??;

        let page: Page = serde_json::from_slice(&body)?;
        for object in page.items.unwrap_or_default() {
            self.decode(Meta::of(object)?.key(), object);
        }
        if let Some(token) = page.metadata.r#continue.filter(|token| !token.is_empty()) {
            return Ok(Step::Page(Some(token)));
        }
        self.version = page.metadata.resource_version;
        self.events.push_back(Event::Listed);
        self.pulse.lists.inc();
        self.pulse.beat();
        Ok(Step::Open)
    }

    async fn open(&mut self) -> Result<Step, Fault> {
        let request = self.source.watch(&self.version, WATCH_SECONDS)?;
        let lines = timeout(OPEN, self.client.request_stream(request)).await??;
        Ok(Step::Follow(Box::pin(lines), Instant::now()))
    }

    async fn follow(&mut self, mut lines: Lines, opened: Instant) -> Result<Step, Fault> {
        let mut text = std::mem::take(&mut self.line);
        timeout(SILENCE, lines.read_until(b'\n', &mut text)).await??;
        let next = if text.ends_with(b"\n") {
            self.take_in(serde_json::from_slice(&text)?)?;
            Step::Follow(lines, opened)
        } else if opened.elapsed() < Duration::from_secs(1) {
            return Err(Fault::CutShort);
        } else {
            Step::Open
        };
        self.pulse.beat();
        self.backoff.reset();
        text.clear();
        text.shrink_to(LINE_BYTES);
        self.line = text;
        Ok(next)
    }

    fn take_in(&mut self, line: Line) -> Result<(), Fault> {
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
                let resource = &self.source.resource;
                tracing::warn!(resource, %key, %error, "skipping an object that cannot be decoded");
                self.pulse.undecodable.inc();
                Event::Deleted(key)
            }
        };
        self.events.push_back(event);
    }

    async fn recover(&mut self, fault: Fault) {
        let resource = &self.source.resource;
        let (expired, stuck) = match &fault {
            // These can be about the position itself, as after etcd is restored from a backup.
            Fault::Call(kube::Error::Api(status)) => (status.code == 410, matches!(status.code, 400 | 500 | 504)),
            // Resuming would meet the same bytes again.
            Fault::Malformed(_) => (false, true),
            _ => (false, false),
        };
        if expired {
            tracing::info!(resource, "the watch has expired; listing again");
        } else {
            tracing::warn!(resource, error = %fault, "cannot watch; trying again");
            self.pulse.errors.inc();
        }
        if expired || stuck {
            self.step = Step::List;
        }
        sleep(self.backoff.pause()).await;
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Node;
    use kube::client::Body;
    use serde_json::json;

    use super::{super::Health, Event::*, *};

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
        let pulse = Health::new(&crate::Metrics::new()).track("nodes");
        let mut watcher = Watcher::new(Client::new(server, "default"), Source::all::<Node>(), pulse.clone());

        let key = |name| Key::new(None, name);
        let applied = |name, size| Applied(key(name), Record { size });
        for expected in [Listing, Deleted(key("a")), applied("b", 1), Listed, Deleted(key("b")), applied("a", 2)] {
            assert_eq!(timeout(SILENCE, watcher.next()).await.unwrap(), expected);
        }
        assert_eq!(pulse.undecodable.get(), 2);
    }
}
