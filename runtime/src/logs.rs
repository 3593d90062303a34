//! Structured logs on standard error.

use std::io::{IsTerminal, stderr};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

pub(crate) fn init(format: LogFormat) {
    let wanted = std::env::var("RUST_LOG").ok().filter(|s| !s.is_empty());
    let (targets, fault) = match wanted.map(|text| text.parse::<Targets>()).transpose() {
        Ok(targets) => (targets, None),
        Err(error) => (None, Some(error)),
    };
    let targets = targets
        .unwrap_or_else(|| Targets::new().with_default(LevelFilter::INFO))
        // kube logs whole bodies that it cannot decode, which may be pods or
        // Secrets. Its errors reach the log through their callers.
        .with_target("kube_client", LevelFilter::OFF);

    let lines = fmt::layer().with_writer(stderr);
    let lines = match format {
        LogFormat::Text => lines.with_ansi(stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    // A program that embeds the runtime may have brought its own subscriber.
    let _ = tracing_subscriber::registry().with(lines).with(targets).try_init();
    if let Some(error) = fault {
        tracing::warn!(%error, "ignoring RUST_LOG");
    }
}
