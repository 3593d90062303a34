//! The `caBundle` fields of a webhook configuration.

use k8s_openapi::ByteString;
use kube::{
    Api, Client, Resource,
    api::{ApiResource, DynamicObject, Patch, PatchParams},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{error::Error, pair::Certificate};

/// As much of a webhook as is read, which is also all that is ever patched.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Webhook {
    name: String,
    client_config: ClientConfig,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct ClientConfig {
    #[serde(default)]
    ca_bundle: ByteString,
}

/// A configuration as it was last read or written. One that does not exist has no webhooks.
pub(crate) struct Configuration {
    api: Api<DynamicObject>,
    name: String,
    kind: String,
    version: Option<String>,
    webhooks: Vec<Webhook>,
}

impl Configuration {
    pub(crate) fn new<K: Resource<DynamicType = ()>>(client: &Client, name: &str) -> Self {
        Self {
            api: Api::all_with(client.clone(), &ApiResource::erase::<K>(&())),
            name: name.to_owned(),
            kind: K::kind(&()).into_owned(),
            version: None,
            webhooks: Vec::new(),
        }
    }

    pub(crate) async fn read(&mut self) -> Result<(), Error> {
        let stored = self.api.get_opt(&self.name).await;
        stored
            .and_then(|stored| self.remember(stored))
            .map_err(Error::call(format!("read {} {}", self.kind, self.name)))
    }

    /// What each webhook trusts.
    pub(crate) fn bundles(&self) -> impl Iterator<Item = Vec<Certificate>> {
        (self.webhooks.iter()).map(|hook| Certificate::salvage(&hook.client_config.ca_bundle.0))
    }

    /// Sets every `caBundle`. It fails if the configuration has changed since it was read.
    pub(crate) async fn repair(&mut self, bundle: &[u8]) -> Result<(), Error> {
        if (self.webhooks.iter()).all(|hook| hook.client_config.ca_bundle.0 == bundle) {
            return Ok(());
        }
        let mut webhooks = self.webhooks.clone();
        for hook in &mut webhooks {
            hook.client_config.ca_bundle.0 = bundle.to_vec();
        }
        // Merged by the webhooks' names, so what others have set in them stays.
        let patch = json!({"metadata": {"resourceVersion": self.version}, "webhooks": webhooks});
        let params = PatchParams { field_manager: Some("valet-webhook".into()), ..PatchParams::default() };
        (self.api.patch(&self.name, &params, &Patch::Strategic(patch)))
            .await
            .and_then(|written| self.remember(Some(written)))
            .map_err(Error::call(format!("patch {} {}", self.kind, self.name)))?;
        tracing::info!(kind = self.kind, name = self.name, "set caBundle");
        Ok(())
    }

    fn remember(&mut self, stored: Option<DynamicObject>) -> kube::Result<()> {
        let webhooks = stored.as_ref().and_then(|it| it.data.get("webhooks"));
        let webhooks = webhooks.map(Vec::deserialize).transpose();
        self.webhooks = webhooks.map_err(kube::Error::SerdeError)?.unwrap_or_default();
        if stored.is_none() && self.version.is_some() {
            tracing::warn!(kind = self.kind, name = self.name, "the configuration is gone");
        }
        self.version = stored.and_then(|stored| stored.metadata.resource_version);
        Ok(())
    }
}
