//! Calls on the ConfigMap of held evictions, which the chart creates in valet's namespace.

use serde_json::Value;
use valet_api::keys::DRAINS_CONFIG_MAP;
use valet_planner::moves::DrainLog;

use crate::{client::Client, error::CallError, event::Key, resource::Resource};

impl Client {
    pub async fn drain_log(&self, namespace: &str) -> Result<Option<DrainLog>, CallError> {
        self.get(Resource::CONFIG_MAPS, Some(namespace), DRAINS_CONFIG_MAP).await
    }

    pub async fn patch_drain_log(&self, namespace: &str, patch: &Value) -> Result<DrainLog, CallError> {
        self.merge(Resource::CONFIG_MAPS, &Key::new(Some(namespace), DRAINS_CONFIG_MAP), patch).await
    }
}
