//! The Secret that the replicas share.

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{Api, api::PostParams};

use crate::{
    error::Error,
    rotation::{Data, Material},
};

/// Reads the Secret, and stores what `renew` makes of it if that differs.
/// The write fails if another replica wrote since the read.
pub(crate) async fn update(
    api: &Api<Secret>,
    name: &str,
    renew: impl FnOnce(&Data) -> Result<Material, Error>,
) -> Result<Material, Error> {
    let stored = (api.get_opt(name).await).map_err(Error::call(format!("read Secret {name}")))?;
    let exists = stored.is_some();
    let mut secret = stored.unwrap_or_else(|| blank(name));
    let fields = secret.data.get_or_insert_default();
    let before: Data = (fields.iter()).map(|(key, value)| (key.clone(), value.0.clone())).collect();

    let material = renew(&before)?;
    let mut changes = material.data();
    changes.retain(|key, value| before.get(key) != Some(value));
    if changes.is_empty() {
        return Ok(material);
    }

    let keys = Vec::from_iter(changes.keys().cloned()).join(", ");
    fields.extend(changes.into_iter().map(|(k, v)| (k, ByteString(v))));
    let params = PostParams::default();
    match exists {
        true => api.replace(name, &params, &secret).await,
        false => api.create(&params, &secret).await,
    }
    .map_err(Error::call(format!("write Secret {name}")))?;
    tracing::info!(secret = name, keys, "stored new certificates");
    Ok(material)
}

fn blank(name: &str) -> Secret {
    let mut secret = Secret { type_: Some("kubernetes.io/tls".into()), ..Secret::default() };
    secret.metadata.name = Some(name.to_owned());
    let managed_by = ("app.kubernetes.io/managed-by".into(), "valet-webhook".into());
    secret.metadata.labels = Some([managed_by].into());
    secret
}
