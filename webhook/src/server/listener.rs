//! Accepts connections until shutdown, and then drains them.

use std::{sync::Arc, time::Duration};

use axum::Router;
use prometheus_client::metrics::counter::Counter;
use tokio::{
    net::TcpListener,
    time::{sleep, timeout},
};
use tokio_rustls::rustls::ServerConfig;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use valet_runtime::{Shutdown, port::Port};

use super::connection::{self, Server};

/// How long the last requests may take. With the default delay, this fits a pod's default 30 seconds of grace.
const FINISH: Duration = Duration::from_secs(15);

/// The API server does not repeat a POST whose connection broke, so on shutdown no connection is
/// cut for `delay`. In that time the Service sends new connections to other replicas, and each
/// HTTP/1 answer asks its client to close. The connections that remain are closed once they are idle.
pub(crate) async fn serve(
    listener: TcpListener,
    port: Arc<Port>,
    mut tls: ServerConfig,
    router: Router,
    handshake_failures: Counter,
    shutdown: Shutdown,
    delay: Duration,
) {
    tls.alpn_protocols = vec![connection::HTTP2.to_vec(), b"http/1.1".to_vec()];
    // The API server never resumes a session.
    tls.send_tls13_tickets = 0;
    let server = Arc::new(Server {
        tls: Arc::new(tls).into(),
        router,
        handshake_failures,
        shutdown,
        closing: CancellationToken::new(),
    });
    let connections = TaskTracker::new();

    let accept = async {
        loop {
            let serve = |stream, account| connections.track_future(connection::serve(server.clone(), stream, account));
            port.spawn(valet_runtime::accept(&listener).await, serve).await;
        }
    };
    let delayed = async {
        server.shutdown.requested().await;
        sleep(delay).await;
    };
    tokio::select! {
        () = accept => {}
        () = delayed => {}
    }

    drop(listener);
    server.closing.cancel();
    connections.close();
    match timeout(FINISH, connections.wait()).await {
        Ok(()) => tracing::info!("drained"),
        Err(_) => tracing::warn!(connections = connections.len(), "gave up draining"),
    }
}
