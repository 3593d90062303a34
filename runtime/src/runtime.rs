//! Starts the parts that a running server shares.

use std::time::Duration;

use valet_client::Client;

use crate::admin::{self, AdminState};
use crate::{error::Error, flags::Flags, logs, metrics::Metrics, readiness::Readiness, shutdown::Shutdown};

const CALL_DEADLINE: Duration = Duration::from_secs(10);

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
    /// Calls and watches over the same connections as `client`.
    pub api: Client,
}

impl Runtime {
    /// Sets up logs, signals and the client, and serves the admin endpoints.
    /// It does not call the API server, so a server can start while that is down.
    pub async fn start(flags: &Flags) -> Result<Self, Error> {
        logs::init(flags.log_format);

        let api = Client::from_kubeconfig(flags.kubeconfig.as_deref(), None, CALL_DEADLINE).await?;
        let metrics = Metrics::new();
        api.watch_metrics().register(&mut metrics.registry());
        let runtime = Self {
            namespace: (flags.namespace.clone()).unwrap_or_else(|| api.namespace().to_owned()),
            client: api.kube.clone(),
            api,
            metrics,
            readiness: Readiness::new(),
            shutdown: Shutdown::on_signals().map_err(Error::Signals)?,
        };
        let Self { metrics, readiness, shutdown, .. } = runtime.clone();
        let admin = admin::serve(flags.admin_listen, AdminState { metrics, readiness, shutdown }).await?;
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
