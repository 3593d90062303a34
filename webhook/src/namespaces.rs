//! The labels of every namespace.

use std::{
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use prometheus_client::metrics::counter::Counter;
use serde::Deserialize;
use valet_planner::Labels;
use valet_runtime::{
    Runtime, describe,
    watch::{Cache, Key, Source},
};

/// A lookup gives up early enough for its error to reach the API server before the review times out.
const LOOKUP: Duration = Duration::from_secs(4);

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    labels: Option<Labels>,
}

pub(crate) struct Namespaces {
    cache: Arc<RwLock<Cache<Arc<Labels>>>>,
    api: Api<Namespace>,
    lookups: Counter,
}

impl Namespaces {
    pub(crate) fn start(runtime: &Runtime) -> Self {
        let cache = Arc::<RwLock<Cache<_>>>::default();
        let (shared, gate) = (cache.clone(), runtime.readiness.gate("namespaces"));
        let events = runtime.watch::<Object>(Source::all::<Namespace>().metadata_only());
        tokio::spawn(events.for_each(move |event| {
            let event = event.filter_map(|object| Some(Arc::new(object.metadata.labels.unwrap_or_default())));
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
            api: Api::all(runtime.client.clone()),
            lookups: runtime.metrics.register("valet_webhook_namespace_lookups", help, Counter::default()),
        }
    }

    /// `None` if there is no such namespace. A pod's review can arrive before the watch event
    /// of its namespace, so a namespace that is not in the cache is fetched from the API server.
    pub(crate) async fn labels(&self, name: &str) -> Result<Option<Arc<Labels>>, String> {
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
        match tokio::time::timeout(LOOKUP, Box::pin(self.api.get_metadata_opt(name))).await {
            Ok(Ok(found)) => Ok(found.map(|found| Arc::new(found.metadata.labels.unwrap_or_default()))),
            Ok(Err(error)) => Err(describe(&error)),
            Err(_) => Err(format!("the API server did not answer within {LOOKUP:?}")),
        }
    }
}
