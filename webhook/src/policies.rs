//! Follows the eviction policies: for the replacements that are to be gated, and for the evictions that are to be held.

use std::sync::{Arc, PoisonError, RwLock};

use futures::StreamExt;
use valet_client::{Cache, Query, Resource};
use valet_planner::catalog::AwaitedReplacements;
use valet_planner::moves::Policy;
use valet_runtime::Runtime;

use crate::catalog::WatchedCatalog;

/// Until they have been listed there are none, and then nothing is gated or held.
#[derive(Clone, Default)]
pub(crate) struct Policies(Arc<RwLock<Cache<Arc<Policy>>>>);

impl Policies {
    pub(crate) fn start(runtime: &Runtime, catalog: WatchedCatalog) -> Self {
        let (policies, client) = (Self::default(), runtime.api.clone());
        let (followed, gate) = (policies.clone(), runtime.readiness.gate("podevictionpolicies"));
        tokio::spawn(async move {
            let query = client.once_readable(Query::all(Resource::POLICIES), "moves", || gate.open()).await;
            let mut events = client.watch::<Arc<Policy>>(query);
            while let Some(event) = events.next().await {
                let cache = &mut *followed.0.write().unwrap_or_else(PoisonError::into_inner);
                cache.apply(event, |_, _, _| {});
                catalog.set_awaited(AwaitedReplacements::of(cache.iter().flat_map(|(_, it)| &it.status.active_moves)));
                if cache.is_loaded() {
                    gate.open();
                }
            }
        });
        policies
    }

    /// By name.
    pub(crate) fn all(&self) -> Vec<Arc<Policy>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).iter().map(|(_, policy)| policy.clone()).collect()
    }
}
