//! The admission webhook: HTTPS in, the planner, a patch out.

mod answer;
mod autoscalers;
mod body;
mod catalog;
mod claims;
mod evictions;
mod flags;
mod kind;
mod lease;
mod metrics;
mod mutate;
mod namespaces;
mod policies;
mod problems;
mod review;
mod reviewer;
mod routes;
mod rule_series;
mod rule_sizes;
mod server;
mod slow_lane;
mod validate;

use anyhow::Context;
use tokio::net::TcpListener;
use valet_runtime::{
    Runtime,
    port::{Limits, Port},
};

pub use flags::Flags;

/// Serves until a signal comes and the drain is over.
pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let runtime = Runtime::start(&flags.common).await?;
    let tls = flags.tls.resolver(&runtime).await?.server_config()?;
    let listener = (TcpListener::bind(flags.listen).await)
        .with_context(|| format!("cannot listen on {} (--listen)", flags.listen))?;
    tracing::info!(address = %listener.local_addr()?, "listening");
    let metrics = metrics::Metrics::new(&runtime.metrics);
    let handshake_failures = metrics.handshake_failures.clone();
    let port = Port::new(Limits::https(), &runtime.metrics);
    let reviewer =
        reviewer::Reviewer::start(&runtime, metrics, flags.budget.into()).context("cannot start a thread")?;
    let router = routes::router(reviewer, body::Budget::new(&runtime.metrics));
    runtime.started();

    // The listener runs on a worker thread, so that a new connection is not handed from one thread to another.
    tokio::spawn(server::serve(
        listener,
        port,
        tls,
        router,
        handshake_failures,
        runtime.shutdown,
        flags.shutdown_delay,
    ))
    .await?;
    Ok(())
}
