//! Starts the parts that a running server shares.

use std::{path::Path, time::Duration};

use kube::config::{Config, KubeConfigOptions, Kubeconfig, KubeconfigError};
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

        let api = connect(flags.kubeconfig.as_deref()).await?;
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

async fn connect(kubeconfig: Option<&Path>) -> Result<Client, Error> {
    let config = match kubeconfig {
        Some(path) => read(path).await.map_err(|source| Error::Kubeconfig { path: path.to_owned(), source })?,
        None => match listed().await {
            Some(config) => config,
            None => Config::infer().await.map_err(Error::NoCluster)?,
        },
    };
    Client::new(config, CALL_DEADLINE).map_err(|error| Error::Client(Box::new(error)))
}

/// `Config::infer` gives up on `$KUBECONFIG` if one of its files is missing.
async fn listed() -> Option<Config> {
    let kubeconfig = valet_client::listed_kubeconfig().ok()??;
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.ok()?;
    config.apply_debug_overrides();
    Some(config)
}

async fn read(path: &Path) -> Result<Config, KubeconfigError> {
    Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &KubeConfigOptions::default()).await
}
