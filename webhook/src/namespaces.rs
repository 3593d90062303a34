//! The labels of every namespace.

use std::{
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use futures::StreamExt;
use hyper::StatusCode;
use prometheus_client::metrics::counter::Counter;
use valet_client::{Cache, Client, Key, Query, Resource};
use valet_planner::{Labels, cluster::Namespace};
use valet_runtime::Runtime;

use crate::answer::HttpError;

/// A lookup gives up early enough for its error to reach the API server before the review times out.
const LOOKUP: Duration = Duration::from_secs(4);

pub(crate) struct Namespaces {
    cache: Arc<RwLock<Cache<Arc<Labels>>>>,
    client: Client,
    lookups: Counter,
}

impl Namespaces {
    pub(crate) fn start(runtime: &Runtime) -> Self {
        let cache = Arc::<RwLock<Cache<_>>>::default();
        let (shared, gate) = (cache.clone(), runtime.readiness.gate("namespaces"));
        let events = runtime.api.watch::<Namespace>(Query::all(Resource::NAMESPACES).metadata_only());
        tokio::spawn(events.for_each(move |event| {
            let event = event.filter_map(|namespace| Some(Arc::new(namespace.labels)));
            let mut cache = shared.write().unwrap_or_else(PoisonError::into_inner);
            cache.apply(event, |_, _, _| {});
            if cache.is_loaded() {
                gate.open();
            }
            std::future::ready(())
        }));
        let help = "Namespaces fetched because their pod arrived before the watch brought them";
        Self {
            cache,
            client: runtime.api.clone(),
            lookups: runtime.metrics.register("valet_webhook_namespace_lookups", help, Counter::default()),
        }
    }

    /// Every namespace that the watch has brought.
    pub(crate) fn all(&self) -> Vec<(Key, Arc<Labels>)> {
        let cache = self.cache.read().unwrap_or_else(PoisonError::into_inner);
        cache.iter().map(|(key, labels)| (key.clone(), labels.clone())).collect()
    }

    /// `None` if there is no such namespace. A pod's review can arrive before the watch event
    /// of its namespace, so a namespace that is not in the cache is fetched from the API server.
    pub(crate) async fn labels(&self, name: &str) -> Result<Option<Arc<Labels>>, HttpError> {
        let key = Key::new(None, name);
        if let Some(labels) = self.cache.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return Ok(Some(labels.clone()));
        }
        // The name goes into a URL, and no namespace has other characters than these.
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return Ok(None);
        }
        self.lookups.inc();
        // The answer is not cached, because it could overwrite a later watch event.
        let lookup = Box::pin(self.client.get::<Namespace>(Resource::NAMESPACES, None, name));
        let error = match tokio::time::timeout(LOOKUP, lookup).await {
            Ok(Ok(found)) => return Ok(found.map(|found| Arc::new(found.labels))),
            Ok(Err(error)) => error.describe(),
            Err(_) => format!("the API server did not answer within {LOOKUP:?}"),
        };
        tracing::warn!(namespace = name, error, "cannot fetch a pod's namespace");
        Err(HttpError::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("valet cannot fetch the namespace {name}: {error}"),
        ))
    }
}
