//! The `oidc` auth provider of a kubeconfig.
//!
//! Many issuers take each refresh token only once, so whoever spends one has to save the next. kube does not.

mod issuer;
mod saved_login;

use std::path::PathBuf;
use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::header::AUTHORIZATION;
use jiff::{SignedDuration, Timestamp};
use kube::client::Body;
use serde_json::Value;
use tokio::sync::Mutex;
use tower::BoxError;

use saved_login::SavedLogin;

/// A token must still be valid when its request arrives.
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_secs(10);

#[derive(Debug, thiserror::Error)]
#[error("cannot refresh the OIDC token: {0}")]
pub(crate) struct RefreshError(String);

pub(crate) struct Login {
    /// The kubeconfig that defines the user.
    file: PathBuf,
    user: String,
    id_token: Mutex<String>,
}

impl Login {
    pub fn new(file: PathBuf, user: String, id_token: String) -> Arc<Self> {
        Arc::new(Self { file, user, id_token: id_token.into() })
    }

    /// One that has not expired.
    pub async fn id_token(self: Arc<Self>) -> Result<String, RefreshError> {
        // In a task of its own, so that a caller who gives up cannot stop it between spending a token and saving the next.
        let task = tokio::spawn(async move {
            let mut id_token = self.id_token.lock().await;
            if has_expired(&id_token) {
                *id_token = self.refresh().await?;
            }
            Ok(id_token.clone())
        });
        task.await.map_err(|error| RefreshError(error.to_string()))?
    }

    async fn refresh(&self) -> Result<String, RefreshError> {
        let path = self.file.display();
        let unsaved = |error| RefreshError(format!("the next one cannot be saved in {path}: {error}"));
        let saved = SavedLogin::lock(&self.file, &self.user).await.map_err(unsaved)?;
        let settings = saved.settings().map_err(unsaved)?;
        // Another program may have refreshed it meanwhile, and spent the token that this one read at its start.
        if let Some(id_token) = settings.get("id-token").filter(|token| !has_expired(token)) {
            return Ok(id_token.clone());
        }
        let tokens =
            issuer::refresh(&settings).await.map_err(|cause| RefreshError(format!("{cause}; log in again")))?;
        saved.save(&tokens).map_err(unsaved)?;
        Ok(tokens.id_token)
    }

    /// Wraps `inner`, so that each of its requests has the token.
    pub fn authorize(self: Arc<Self>, inner: kube::Client) -> kube::Client {
        let namespace = inner.default_namespace().to_owned();
        let service = tower::service_fn(move |mut request: http::Request<Body>| {
            let (login, inner) = (self.clone(), inner.clone());
            async move {
                let mut bearer = http::HeaderValue::try_from(format!("Bearer {}", login.id_token().await?))?;
                bearer.set_sensitive(true);
                request.headers_mut().insert(AUTHORIZATION, bearer);
                Ok::<_, BoxError>(inner.send(request).await?)
            }
        });
        kube::Client::new(service, namespace)
    }
}

/// True as well for a token whose expiry cannot be read.
fn has_expired(id_token: &str) -> bool {
    let expiry = || {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(id_token.split('.').nth(1)?).ok()?;
        Timestamp::from_second(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()? as i64).ok()
    };
    expiry().is_none_or(|expiry| Timestamp::now().duration_until(expiry) < EXPIRY_MARGIN)
}
