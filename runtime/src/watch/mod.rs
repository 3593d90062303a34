//! Watches that decode straight into the caller's own type.
//!
//! kube's watcher needs whole objects, stops at one that it cannot decode, and
//! takes five minutes to notice a silent connection; hence this one.
//!
//! ```no_run
//! # use futures::StreamExt;
//! # use k8s_openapi::api::core::v1::Node;
//! # use valet_runtime::{Runtime, watch::{Cache, Source}};
//! # async fn example(runtime: Runtime) {
//! let mut nodes = runtime.watch::<serde_json::Value>(Source::all::<Node>());
//! let mut cordoned = Cache::default();
//! while let Some(event) = nodes.next().await {
//!     let event = event.filter_map(|node| node["spec"]["unschedulable"].as_bool());
//!     cordoned.apply(event, |key, old, new| println!("{key}: {old:?} to {new:?}"));
//! }
//! # }
//! ```

mod cache;
mod event;
mod health;
mod source;
mod watcher;

use futures::{StreamExt, stream::BoxStream};
use serde::de::DeserializeOwned;

pub use cache::Cache;
pub use event::{Event, Key};
pub(crate) use health::Health;
pub use source::Source;

use crate::Runtime;

/// Never ends and never fails: faults are logged, counted and retried. `next()`
/// is cancel-safe. Dropping it closes the connection and ends its age metric.
pub type Watch<T> = BoxStream<'static, Event<T>>;

impl Runtime {
    /// Lists `source` page by page, then follows its changes. `T` is decoded
    /// from each object's whole JSON, and names only the fields that it wants.
    pub fn watch<T: DeserializeOwned + Send + 'static>(&self, source: Source) -> Watch<T> {
        let pulse = self.watches.track(&source.resource);
        let watcher = watcher::Watcher::new(self.client.clone(), source, pulse);
        futures::stream::unfold(watcher, |mut watcher| async move { Some((watcher.next().await, watcher)) }).boxed()
    }
}
