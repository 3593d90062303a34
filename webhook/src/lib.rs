//! The admission webhook: HTTPS in, the planner, a patch out.

mod answer;
mod flags;
mod metrics;
mod mutate;
mod namespaces;
mod review;
mod routes;
mod rules;
mod server;
mod validate;

use anyhow::Context;
use tokio::net::TcpListener;
use valet_runtime::Runtime;

#[doc(hidden)]
pub use flags::Flags;

/// Serves until a signal comes and the drain is over.
#[doc(hidden)]
pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let runtime = Runtime::start(&flags.common).await?;
    let tls = flags.tls.resolver(&runtime).await?.server_config()?;
    let listener = (TcpListener::bind(flags.listen).await)
        .with_context(|| format!("cannot listen on {} (--listen)", flags.listen))?;
    tracing::info!(address = %listener.local_addr()?, "listening");
    let routes = routes::Routes::start(&runtime);
    runtime.started();

    // On a worker, so that a new connection is not handed from one thread to another.
    tokio::spawn(server::serve(listener, tls, routes, runtime.shutdown, flags.shutdown_delay)).await?;
    Ok(())
}
