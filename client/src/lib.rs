//! How every program of valet talks to the API server: calls, paged lists, watches, and the caches that watches fill.
//!
//! A [`Resource`] names a kind, a [`Query`] selects objects of it, and the [`Client`] decodes each object straight
//! into the caller's own type, which names only the fields that it needs. Nothing here prints: a call returns its
//! error, and a watch, which retries by itself, reports through `tracing` and [`WatchMetrics`].

mod assume_cache;
mod autoscalers;
mod backoff;
mod cache;
mod calls;
mod classes;
mod client;
mod core_events;
mod deadline;
mod drains;
mod dry_run;
mod error;
mod event;
pub mod followed;
mod gates;
mod history;
mod kubeconfig;
mod leader;
mod list;
mod load_warning;
mod loaders;
mod moves;
mod oidc;
mod page;
mod query;
mod readable;
mod records;
mod replaced;
mod resource;
mod retry;
mod rights;
mod watch;
mod watch_metrics;

pub use assume_cache::{AssumeCache, CachedObjects, Record};
pub use backoff::Backoff;
pub use cache::Cache;
pub use client::{Client, ListProgress};
pub use core_events::{CoreEvent, PastEvent};
pub use error::{CallError, ErrorKind, describe};
pub use event::{Event, Key};
pub use kubeconfig::ConnectError;
pub use leader::Leader;
pub use load_warning::LoadWarning;
pub use moves::MoveOutcome;
pub use query::Query;
pub use resource::Resource;
pub use rights::User;
pub use watch::Watch;
pub use watch_metrics::WatchMetrics;
