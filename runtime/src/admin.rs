//! `/healthz`, `/readyz` and `/metrics`.

use std::{net::SocketAddr, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::net::{TcpListener, TcpStream};
use valet_client::Backoff;

use crate::{error::Error, metrics::Metrics, readiness::Readiness, shutdown::Shutdown};

/// A connection carries one request, so one deadline covers all of it.
const DEADLINE: Duration = Duration::from_secs(10);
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
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readyz))
        .route("/metrics", get(metrics))
        .with_state(state);
    tokio::spawn(async move {
        loop {
            let stream = TokioIo::new(accept(&listener).await);
            let connection = http1::Builder::new()
                .keep_alive(false)
                .serve_connection(stream, TowerToHyperService::new(routes.clone()));
            tokio::spawn(tokio::time::timeout(DEADLINE, connection));
        }
    });
    Ok(bound)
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

async fn metrics(State(state): State<AdminState>) -> impl IntoResponse {
    match state.metrics.encode() {
        Ok(page) => Ok(([(CONTENT_TYPE, OPEN_METRICS)], page)),
        Err(_) => Err(StatusCode::INTERNAL_SERVER_ERROR),
    }
}
