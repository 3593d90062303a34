//! One connection, from the handshake to its end.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use axum::{Router, response::Response};
use futures::FutureExt;
use http_body_util::{BodyExt, Collected};
use hyper::{
    Request, Version,
    body::{Body as _, Incoming},
    header::{CONNECTION, HeaderValue},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto::Builder,
};
use prometheus_client::metrics::counter::Counter;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tower::Service;
use valet_runtime::{Shutdown, port::Connection};

use super::activity::{Activity, ConnectionState, Observed};
use crate::body::{CONNECTION_OF_REQUEST, REQUEST};

pub(super) const HTTP2: &[u8] = b"h2";

const HANDSHAKE: Duration = Duration::from_secs(10);
/// Counted from a request's first byte. hyper's own header deadline would also count the idle time before it.
const HEADERS: Duration = Duration::from_secs(10);
/// The API server drops an idle connection after 90 seconds. If the webhook closed it first,
/// the API server could be sending a request at that moment, and the request would fail.
const IDLE: Duration = Duration::from_secs(120);
/// How long an HTTP/1 connection must have been quiet to be closed in a drain.
const QUIET: Duration = Duration::from_millis(250);
/// How long a peer has to read its last answer, or to acknowledge GOAWAY.
const GRACEFUL_CLOSE: Duration = Duration::from_secs(12);
/// Deadlines are checked this often, so that requests need not set timers.
const CHECK: Duration = Duration::from_secs(2);

/// The size of HTTP/1's buffers, and so the limit of a request's head, and of what TLS holds unsent.
const BUFFER: usize = 16 << 10;
/// How many bytes of an HTTP/2 request are buffered before the webhook reads them.
const WINDOW: u32 = 64 << 10;
const STREAMS: u32 = 128;

/// What every connection shares.
pub(super) struct Server {
    pub(super) tls: TlsAcceptor,
    pub(super) router: Router,
    pub(super) handshake_failures: Counter,
    /// Once shutdown is requested, each HTTP/1 answer is the last on its connection.
    pub(super) shutdown: Shutdown,
    /// Cancelled when the listener has closed and the connections should close too.
    pub(super) closing: CancellationToken,
}

pub(super) async fn serve(server: Arc<Server>, stream: TcpStream, connection: Arc<Connection>) {
    let peer = stream.peer_addr().ok().map(tracing::field::display);
    let reader = connection.clone();
    let stream = Observed::new(stream, move |bytes| reader.received(bytes));
    let handshake = server.tls.accept_with(stream, |tls| tls.set_buffer_limit(Some(BUFFER)));
    let stream = match timeout(HANDSHAKE, handshake).await {
        Ok(Ok(stream)) => stream,
        // A wrong caBundle arrives as a TLS alert, which is invalid data. Port probes cause the other errors.
        Ok(Err(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
            server.handshake_failures.inc();
            return tracing::warn!(peer, %error, "a TLS handshake failed");
        }
        _ => return,
    };
    connection.progressed();
    let http2 = stream.get_ref().1.alpn_protocol() == Some(HTTP2);
    serve_requests(stream, http2, server.closing.clone(), |request| {
        respond(server.clone(), connection.clone(), request)
    })
    .await;
}

async fn respond(server: Arc<Server>, connection: Arc<Connection>, request: Request<Incoming>) -> Response {
    let http1 = request.version() != Version::HTTP_2;
    connection.progressed();
    // HTTP/2 buffers up to a window of each body, whether or not the handler reads it.
    let unread = request.body().size_hint().upper().unwrap_or(u64::MAX).min(WINDOW.into()) as usize;
    let mut charge = connection.charge(if http1 { 0 } else { REQUEST + unread });
    // A router is always ready, and its clone shares the routes.
    let Ok(mut response) = CONNECTION_OF_REQUEST.scope(connection, server.router.clone().call(request)).await;
    charge.connection().progressed();
    // After an error, the rest of the request's body may still be on its way.
    if http1 && (server.shutdown.is_requested() || !response.status().is_success()) {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    // HTTP/1 holds one answer at a time, so a small one needs no charge.
    let length = response.body().size_hint().lower() as usize;
    if http1 && length <= REQUEST {
        return response;
    }
    let (head, body) = response.into_parts();
    // Every answer is already whole in memory, so collecting it cannot fail.
    let answer = body.collect().await.map(Collected::to_bytes).unwrap_or_default();
    charge.resize(REQUEST + length);
    Response::from_parts(head, charge.until_written(answer).into())
}

/// Answers requests until the peer closes the connection, a deadline passes, or the drain ends it.
/// `axum::serve` is not used, because it sets neither these deadlines nor the size of the buffers.
async fn serve_requests<F: Future<Output = Response> + Send + 'static>(
    stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
    http2: bool,
    closing: CancellationToken,
    respond: impl Fn(Request<Incoming>) -> F,
) {
    let activity = Activity::new();
    let service = service_fn(|request| {
        let guard = activity.request();
        respond(request).map(move |response| {
            drop(guard);
            Ok::<_, Infallible>(response)
        })
    });
    let builder = builder(http2);
    let reader = activity.clone();
    let stream = Observed::new(stream, move |_| reader.received());
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));

    // The deadlines have a task of their own, so that the connection's many wake-ups do not poll them.
    let mut deadlines = AbortOnDropHandle::new(tokio::spawn(overdue(closing, activity.clone(), http2)));
    tokio::select! {
        biased;
        _ = &mut connection => {}
        close = &mut deadlines => if matches!(close, Ok(Close::Gracefully)) {
            connection.as_mut().graceful_shutdown();
            let _ = timeout(GRACEFUL_CLOSE, connection).await;
        }
    }
}

fn builder(http2: bool) -> Builder<TokioExecutor> {
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().header_read_timeout(None).max_buf_size(BUFFER);
    // The connection's window is the sum of its streams' windows, so a stream that waits for memory blocks no other.
    (builder.http2().max_concurrent_streams(STREAMS))
        .initial_stream_window_size(WINDOW)
        .initial_connection_window_size(STREAMS * WINDOW);
    if http2 { builder.http2_only() } else { builder.http1_only() }
}

enum Close {
    Gracefully,
    Abruptly,
}

/// Resolves when the connection should end.
async fn overdue(closing: CancellationToken, activity: Activity, http2: bool) -> Close {
    loop {
        let draining = closing.is_cancelled();
        match activity.state() {
            // GOAWAY loses no request, because the client resends those that the server did not accept.
            _ if draining && http2 => return Close::Gracefully,
            // HTTP/2 has frames that begin no request, so it is bound by the idle limit alone.
            ConnectionState::Receiving(time) if !http2 && time > HEADERS => return Close::Abruptly,
            ConnectionState::Idle(time) if draining && time > QUIET => return Close::Gracefully,
            ConnectionState::Idle(time) | ConnectionState::Receiving(time) if time > IDLE => return Close::Gracefully,
            _ if draining => sleep(QUIET).await,
            _ => drop(timeout(CHECK, closing.cancelled()).await),
        }
    }
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use hyper::client::conn::{http1, http2};
    use tokio::{io::DuplexStream, task::JoinHandle};

    use super::*;

    const API_SERVER_IDLE: Duration = Duration::from_secs(90);

    fn connect(http2: bool) -> (TokioIo<DuplexStream>, JoinHandle<()>) {
        let (client, server) = tokio::io::duplex(BUFFER);
        let served = serve_requests(server, http2, CancellationToken::new(), |_| async { Response::default() });
        (TokioIo::new(client), tokio::spawn(served))
    }

    fn request() -> Request<Body> {
        Request::get("https://webhook/healthz").body(Body::empty()).unwrap()
    }

    /// The clock is paused, so the sleeps take no time.
    async fn outlives_the_api_servers_limit_and_then_closes(
        mut send: impl AsyncFnMut() -> hyper::Result<Response<Incoming>>,
        served: JoinHandle<()>,
    ) {
        send().await.expect("a new connection answers");
        // Together the pauses exceed the webhook's limit, so each request must start the count again.
        for _ in 0..2 {
            sleep(API_SERVER_IDLE + Duration::from_secs(3)).await;
            send().await.expect("the idle connection is still open");
        }
        timeout(2 * API_SERVER_IDLE, served).await.expect("the webhook closes the idle connection").unwrap();
        assert!(send().await.is_err());
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_http1_connection_is_kept_for_longer_than_the_api_server_keeps_it_but_not_for_ever() {
        let (stream, served) = connect(false);
        let (mut client, connection) = http1::handshake(stream).await.unwrap();
        tokio::spawn(connection);
        outlives_the_api_servers_limit_and_then_closes(async || client.send_request(request()).await, served).await;
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_http2_connection_is_kept_for_longer_than_the_api_server_keeps_it_but_not_for_ever() {
        let (stream, served) = connect(true);
        let (mut client, connection) = http2::handshake(TokioExecutor::new(), stream).await.unwrap();
        tokio::spawn(connection);
        outlives_the_api_servers_limit_and_then_closes(async || client.send_request(request()).await, served).await;
    }
}
