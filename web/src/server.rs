//! `valet-web`: the page for everyone with a token of the cluster.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use valet_runtime::port::{Limits, Port};
use valet_runtime::{Runtime, serve_plain};

use crate::app::{Access, App};
use crate::{reviews::Reviews, routes};

/// For a whole request. A preview on a large cluster takes seconds.
const DEADLINE: Duration = Duration::from_secs(60);

/// Serves a read-only page that shows where pods run and why, as far as each viewer's Kubernetes token allows.
#[derive(Debug, clap::Parser)]
#[command(name = "valet-web", version)]
pub struct Flags {
    #[command(flatten)]
    common: valet_runtime::Flags,

    /// Where to serve the page, in plain HTTP
    #[arg(long, env = "VALET_LISTEN", value_name = "ADDR", default_value = "0.0.0.0:8000")]
    listen: SocketAddr,
}

/// Runs until SIGTERM or SIGINT.
pub async fn run(flags: Flags) -> Result<()> {
    let runtime = Runtime::start(&flags.common).await?;
    let loaded = runtime.readiness.gate("cluster");
    let listener =
        TcpListener::bind(flags.listen).await.with_context(|| format!("cannot listen on {}", flags.listen))?;
    let access = Access::Kubernetes(Reviews::new(runtime.api.clone()).into());
    let app = App::start(runtime.api.clone(), access, Some(runtime.namespace.clone()))?;
    runtime.started();
    let port = Port::new(Limits::web(), &runtime.metrics);
    tokio::spawn(serve_plain(listener, port, routes::all(app.clone()), DEADLINE));
    tokio::select! {
        () = runtime.shutdown.requested() => Ok(()),
        error = async {
            app.follower.loaded().await;
            loaded.open();
            app.follower.ended().await
        } => Err(error),
    }
}
