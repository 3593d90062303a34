//! HTTPS: accepting connections, and draining them.

mod activity;
pub(crate) mod body;
mod connection;

use std::{sync::Arc, time::Duration};

use tokio::{
    net::TcpListener,
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, rustls::ServerConfig};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use valet_runtime::Shutdown;

use crate::routes::Routes;

/// For the last requests. With the default delay, this fits a pod's default 30 seconds of grace.
const FINISH: Duration = Duration::from_secs(15);

/// What every connection shares.
struct Server {
    tls: TlsAcceptor,
    routes: Routes,
    /// From here on, each HTTP/1 answer is the last on its connection.
    shutdown: Shutdown,
    /// The listener is closed, and connections should follow.
    closing: CancellationToken,
}

/// The API server does not repeat a POST whose connection broke. So on shutdown
/// nothing is closed for `delay`, during which new connections go to other replicas
/// and busy ones are ended by agreement; only quiet ones are left to close.
pub(crate) async fn serve(
    listener: TcpListener,
    mut tls: ServerConfig,
    routes: Routes,
    shutdown: Shutdown,
    delay: Duration,
) {
    tls.alpn_protocols = vec![connection::HTTP2.to_vec(), b"http/1.1".to_vec()];
    // The API server never resumes a session.
    tls.send_tls13_tickets = 0;
    let server = Arc::new(Server { tls: Arc::new(tls).into(), routes, shutdown, closing: CancellationToken::new() });
    let connections = TaskTracker::new();

    let accept = async {
        loop {
            connections.spawn(connection::serve(server.clone(), valet_runtime::accept(&listener).await));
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
