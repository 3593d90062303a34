//! One connection, from the handshake to its end.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use hyper::{
    Request, Version,
    body::Incoming,
    header::{CONNECTION, HeaderValue},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto::Builder,
};
use tokio::{
    net::TcpStream,
    time::{sleep, timeout},
};

use super::{
    Server,
    activity::{Activity, Observed, State},
};

pub(super) const HTTP2: &[u8] = b"h2";

const HANDSHAKE: Duration = Duration::from_secs(10);
/// From a request's first byte. hyper's own header deadline also counts the idle time before it.
const HEADERS: Duration = Duration::from_secs(10);
/// The API server drops an idle connection after 90 seconds. If the webhook were the first,
/// its close could cross a request, which would fail.
const IDLE: Duration = Duration::from_secs(120);
/// How long an HTTP/1 connection must have been quiet to be closed in a drain.
const QUIET: Duration = Duration::from_millis(250);
/// For a peer that does not take its last answer, or does not acknowledge GOAWAY.
const GOODBYE: Duration = Duration::from_secs(12);
/// Deadlines are checked this often, so that requests need not set timers.
const CHECK: Duration = Duration::from_secs(2);

/// What a request may send ahead of being read.
const BUFFER: u32 = 64 << 10;
const STREAMS: u32 = 128;

pub(super) async fn serve(server: Arc<Server>, stream: TcpStream) {
    let peer = stream.peer_addr().ok().map(tracing::field::display);
    let stream = match timeout(HANDSHAKE, server.tls.accept(stream)).await {
        Ok(Ok(stream)) => stream,
        // An alert is what a wrong caBundle looks like from here; the rest is port probes.
        Ok(Err(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
            server.routes.metrics.handshake_failures.inc();
            return tracing::warn!(peer, %error, "a TLS handshake failed");
        }
        _ => return,
    };
    let http2 = stream.get_ref().1.alpn_protocol() == Some(HTTP2);
    let activity = Activity::new();
    let service = service_fn(|request: Request<Incoming>| {
        let (server, busy) = (server.clone(), activity.request());
        async move {
            let http1 = request.version() != Version::HTTP_2;
            let mut response = server.routes.respond(request).await;
            // After an error, the rest of the request's body may still be on its way.
            if http1 && (server.shutdown.is_requested() || !response.status().is_success()) {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            drop(busy);
            Ok::<_, Infallible>(response)
        }
    });
    let builder = builder(http2);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(Observed::new(stream, activity.clone())), service));

    // In a task of its own, so that the connection's many wake-ups do not poll it.
    let mut watchdog =
        tokio_util::task::AbortOnDropHandle::new(tokio::spawn(overdue(server.clone(), activity.clone(), http2)));
    tokio::select! {
        biased;
        _ = &mut connection => {}
        end = &mut watchdog => if matches!(end, Ok(End::Politely)) {
            connection.as_mut().graceful_shutdown();
            let _ = timeout(GOODBYE, connection).await;
        }
    }
}

fn builder(http2: bool) -> Builder<TokioExecutor> {
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().header_read_timeout(None).max_buf_size(BUFFER as usize);
    // The connection's window covers all streams', so that one which waits for memory blocks no other.
    (builder.http2().max_concurrent_streams(STREAMS))
        .initial_stream_window_size(BUFFER)
        .initial_connection_window_size(STREAMS * BUFFER);
    if http2 { builder.http2_only() } else { builder.http1_only() }
}

enum End {
    Politely,
    Abruptly,
}

/// Resolves when the connection should end.
async fn overdue(server: Arc<Server>, activity: Activity, http2: bool) -> End {
    loop {
        let closing = server.closing.is_cancelled();
        match activity.state() {
            // GOAWAY loses nothing: the client resends what came after it.
            _ if closing && http2 => return End::Politely,
            // HTTP/2 has frames that begin no request, so it is bound by the idle limit alone.
            State::Receiving(time) if !http2 && time > HEADERS => return End::Abruptly,
            State::Idle(time) if closing && time > QUIET => return End::Politely,
            State::Idle(time) | State::Receiving(time) if time > IDLE => return End::Politely,
            _ if closing => sleep(QUIET).await,
            _ => drop(timeout(CHECK, server.closing.cancelled()).await),
        }
    }
}
