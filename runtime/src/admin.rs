//! `/healthz`, `/readyz` and `/metrics`.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::net::{TcpListener, TcpStream};
use valet_client::Backoff;

use crate::{
    error::Error,
    metrics::Metrics,
    port::{Connection, Limits, Port},
    readiness::Readiness,
    shutdown::Shutdown,
};

/// A connection carries one request, so one deadline covers all of it.
const DEADLINE: Duration = Duration::from_secs(10);
/// The most that a request's head may take.
const HEAD: usize = 16 << 10;
/// The most that a page of metrics counts for, so that a few scrapes at once fit however large the page is.
const PAGE: usize = 512 << 10;
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone)]
pub(crate) struct AdminState {
    pub(crate) metrics: Metrics,
    pub(crate) readiness: Readiness,
    pub(crate) shutdown: Shutdown,
}

/// Serves until the process ends, so that probes are answered during a drain.
pub(crate) async fn serve(address: SocketAddr, state: AdminState) -> Result<SocketAddr, Error> {
    let failed = |source| Error::Listen { address, source };
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    let bound = listener.local_addr().map_err(failed)?;
    let port = Port::new(Limits::admin(), &state.metrics);
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readyz))
        .route("/metrics", get(metrics))
        .with_state(state);
    tokio::spawn(serve_plain(listener, port, routes, DEADLINE));
    Ok(bound)
}

/// Serves one request on each connection, within the deadline.
pub async fn serve_plain(listener: TcpListener, port: Arc<Port>, routes: Router, deadline: Duration) {
    loop {
        port.spawn(accept(&listener).await, |stream, connection| {
            let service = TowerToHyperService::new(routes.clone().layer(Extension(connection)));
            let served = http1::Builder::new()
                .keep_alive(false)
                .max_buf_size(HEAD)
                .serve_connection(TokioIo::new(stream), service);
            tokio::time::timeout(deadline, served)
        })
        .await;
    }
}

/// The next connection. Failures, such as running out of descriptors, are waited out.
pub async fn accept(listener: &TcpListener) -> TcpStream {
    let mut backoff = Backoff::default();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                // Nagle's algorithm would hold an answer back for a delayed ACK.
                // This fails only on a dead socket, which the first read reports.
                let _ = stream.set_nodelay(true);
                return stream;
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(backoff.pause()).await;
            }
        }
    }
}

async fn readyz(State(state): State<AdminState>) -> (StatusCode, String) {
    let waiting = state.readiness.waiting_for();
    if state.shutdown.is_requested() {
        (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n".into())
    } else if waiting.is_empty() {
        (StatusCode::OK, "ok\n".into())
    } else {
        let text = format!("waiting for: {}\n", waiting.join(", "));
        (StatusCode::SERVICE_UNAVAILABLE, text)
    }
}

async fn metrics(
    State(state): State<AdminState>,
    Extension(connection): Extension<Arc<Connection>>,
) -> impl IntoResponse {
    match state.metrics.encode() {
        Ok(page) => {
            let charge = connection.charge(page.len().min(PAGE));
            Ok(([(CONTENT_TYPE, OPEN_METRICS)], charge.until_written(page.into())))
        }
        Err(_) => Err(StatusCode::INTERNAL_SERVER_ERROR),
    }
}
