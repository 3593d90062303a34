//! What both of valet's servers need: flags, logs, a client, admin endpoints,
//! shutdown, leader election and watches.
//!
//! A program flattens [`Flags`] into its own, calls [`Runtime::start`], takes a
//! [`Gate`] for each thing that it must load, and then calls [`Runtime::started`].

mod admin;
mod backoff;
mod client;
mod flags;
mod leader;
mod lease;
mod logs;
mod metrics;
mod readiness;
mod shutdown;
pub mod watch;

use std::{io, net::SocketAddr};

pub use admin::accept;
pub use backoff::Backoff;
pub use client::describe;
pub use flags::Flags;
pub use leader::Leader;
pub use metrics::Metrics;
pub use readiness::{Gate, Readiness};
pub use shutdown::Shutdown;

/// Why a server could not start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the kubeconfig {path}")]
    Kubeconfig { path: std::path::PathBuf, source: kube::config::KubeconfigError },
    #[error("found no cluster: pass --kubeconfig, set KUBECONFIG, or run in a pod")]
    NoCluster(#[source] kube::config::InferConfigError),
    #[error("cannot build a Kubernetes client")]
    Client(#[source] Box<kube::Error>),
    #[error("cannot listen on {address} (--admin-listen)")]
    Listen { address: SocketAddr, source: io::Error },
    #[error("cannot handle signals")]
    Signals(#[source] io::Error),
}

/// The parts that a running server shares. Clones are cheap.
#[derive(Clone)]
pub struct Runtime {
    /// Every call fails after ten seconds, its retries and its body included.
    pub client: kube::Client,
    /// The server's own namespace.
    pub namespace: String,
    pub metrics: Metrics,
    pub readiness: Readiness,
    pub shutdown: Shutdown,
    watches: watch::Health,
}

impl Runtime {
    /// Sets up logs, signals and the client, and serves the admin endpoints.
    /// It does not call the API server, so a server can start while that is down.
    pub async fn start(flags: &Flags) -> Result<Self, Error> {
        logs::init(flags.log_format);

        let client = client::connect(flags.kubeconfig.as_deref()).await?;
        let metrics = Metrics::new();
        let runtime = Self {
            namespace: (flags.namespace.clone()).unwrap_or_else(|| client.default_namespace().to_owned()),
            client,
            watches: watch::Health::new(&metrics),
            metrics,
            readiness: Readiness::new(),
            shutdown: Shutdown::on_signals().map_err(Error::Signals)?,
        };
        let admin = admin::serve(flags.admin_listen, &runtime).await?;
        tracing::info!(
            version = env!("CARGO_PKG_VERSION"),
            namespace = runtime.namespace,
            %admin,
            "starting"
        );
        Ok(runtime)
    }

    /// Says that every gate has been taken. Until then `/readyz` fails, so that
    /// an early probe does not mistake "no gates yet" for "all open".
    pub fn started(&self) {
        self.readiness.started();
    }
}
