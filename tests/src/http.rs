//! Blocking HTTP, on a runtime that outlives every test, so that tests can share connections.

use std::fmt;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use http_body_util::BodyExt;
use tokio::runtime::Runtime;

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a runtime"));

/// Runs a future on the harness's runtime. The future itself must not call the blocking methods.
pub fn block_on<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, receiver) = mpsc::channel();
    RUNTIME.spawn(async move { sender.send(future.await).ok() });
    receiver.recv().expect("the future panicked")
}

/// A task on the harness's runtime, which ends when this is dropped.
pub struct Background(tokio::task::AbortHandle);

impl Background {
    pub fn spawn(task: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(RUNTIME.spawn(task).abort_handle())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// A request that did not succeed. The code is 0 when no answer came.
#[derive(Debug, Clone)]
pub struct Failure {
    pub code: u16,
    pub message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

impl std::error::Error for Failure {}

#[derive(Debug, Clone)]
pub struct Reply {
    pub code: u16,
    pub body: String,
    pub warnings: Vec<String>,
    pub headers: http::HeaderMap,
}

/// One HTTP or HTTPS server.
#[derive(Clone)]
pub struct Endpoint(kube::Client);

impl Endpoint {
    /// A server on loopback, whose certificate is not checked.
    pub fn new(url: &str) -> Self {
        let mut config = kube::Config::new(url.parse().expect("a URL"));
        config.accept_invalid_certs = true;
        config.root_cert = Some(Vec::new());
        Self::from_config(config)
    }

    pub(crate) fn from_config(mut config: kube::Config) -> Self {
        config.proxy_url = None;
        // A retry would hide the very failures that tests look for.
        config.default_retry = false;
        let _runtime = RUNTIME.enter();
        Self(config.try_into().expect("a client"))
    }

    pub(crate) fn client(&self) -> kube::Client {
        self.0.clone()
    }

    pub fn get(&self, path: &str) -> Result<Reply, Failure> {
        self.send("GET", path, "text/plain", "")
    }

    pub fn post(&self, path: &str, json: impl Into<Vec<u8>>) -> Result<Reply, Failure> {
        self.send("POST", path, "application/json", json)
    }

    /// Fails only when no answer comes.
    pub fn send(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: impl Into<Vec<u8>>,
    ) -> Result<Reply, Failure> {
        self.send_with(method, path, &[("content-type", content_type)], body)
    }

    pub fn send_with(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl Into<Vec<u8>>,
    ) -> Result<Reply, Failure> {
        let request = http::Request::builder().method(method).uri(path);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let request = request.body(body.into().into()).expect("a valid request");
        let client = self.client();
        let exchange = async move {
            let (head, body) = client.send(request).await?.into_parts();
            let body = body.collect().await?.to_bytes();
            anyhow::Ok(Reply {
                code: head.status.as_u16(),
                body: String::from_utf8_lossy(&body).into_owned(),
                warnings: head.headers.get_all("warning").iter().map(warning_text).collect(),
                headers: head.headers,
            })
        };
        block_on(async { tokio::time::timeout(Duration::from_secs(120), exchange).await? })
            .map_err(|error| Failure { code: 0, message: format!("{error:#}") })
    }
}

/// The text of `299 - "text"`.
fn warning_text(header: &http::HeaderValue) -> String {
    let header = String::from_utf8_lossy(header.as_bytes());
    serde_json::from_str(header.trim_start_matches("299 - ")).unwrap_or_else(|_| header.into_owned())
}
