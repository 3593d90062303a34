//! The calls that the controller makes. Each answers with the small view of the object that the cache keeps.

use http::{Method, Request, header::CONTENT_TYPE};
use kube::{Client, Resource};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use valet_runtime::watch::Key;

use crate::NAME;

/// One object of the API.
pub struct Object<'a> {
    client: &'a Client,
    path: String,
}

impl<'a> Object<'a> {
    pub fn new<K: Resource<DynamicType = ()>>(client: &'a Client, key: &Key) -> Self {
        Self { client, path: format!("{}/{}", K::url_path(&(), key.namespace()), key.name()) }
    }

    pub async fn get<T: DeserializeOwned>(&self) -> kube::Result<T> {
        self.client.request(Request::get(&self.path).body(Vec::new()).map_err(kube::Error::HttpError)?).await
    }

    pub async fn merge<T: DeserializeOwned>(&self, patch: &Value) -> kube::Result<T> {
        self.patch("", "application/merge-patch+json", patch).await
    }

    /// Replaces the whole status, unless the object has changed since `version`.
    pub async fn set_status<T: DeserializeOwned>(&self, version: &str, status: &impl Serialize) -> kube::Result<T> {
        let patch = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
            {"op": "add", "path": "/status", "value": status},
        ]);
        self.patch("/status", "application/json-patch+json", &patch).await
    }

    async fn patch<T: DeserializeOwned>(&self, subresource: &str, kind: &str, patch: &Value) -> kube::Result<T> {
        let request = Request::builder()
            .method(Method::PATCH)
            .uri(format!("{}{subresource}?fieldManager={NAME}", self.path))
            .header(CONTENT_TYPE, kind)
            .body(patch.to_string().into_bytes());
        self.client.request(request.map_err(kube::Error::HttpError)?).await
    }
}

/// What a failed write means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The object has changed or gone since it was read.
    Stale,
    Refused,
    /// The write may or may not have been stored.
    Unknown,
}

impl Failure {
    pub fn of(error: &kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if matches!(status.code, 404 | 409) => Self::Stale,
            kube::Error::Api(status) if (400..500).contains(&status.code) => Self::Refused,
            _ => Self::Unknown,
        }
    }
}
