//! Calls on one object. Each decodes the answer into the caller's own type.

use kube::api::{GetParams, Patch, PatchParams, PostParams};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::error::{CallError, ErrorKind};
use crate::{client::Client, event::Key, query::BuiltRequest, resource::Resource};

impl Client {
    /// `None` if there is no such object, or if no object can have that name.
    pub async fn get<T: DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<T>, CallError> {
        let request = resource.requests(namespace).get(name, &GetParams::default());
        if matches!(request, Err(kube::core::request::Error::Validation(_))) {
            return Ok(None);
        }
        match self.call("get", resource, request).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn create<T: DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: Option<&str>,
        object: &impl Serialize,
    ) -> Result<T, CallError> {
        let params = PostParams { field_manager: self.field_manager.clone(), ..PostParams::default() };
        let body = serde_json::to_vec(object).map_err(kube::core::request::Error::SerializeBody);
        self.call("create", resource, body.and_then(|body| resource.requests(namespace).create(&params, body))).await
    }

    /// Sends a JSON merge patch. One that holds `metadata.resourceVersion` fails if the object has changed since.
    pub async fn merge<T: DeserializeOwned>(
        &self,
        resource: Resource,
        key: &Key,
        patch: &Value,
    ) -> Result<T, CallError> {
        let request = resource.requests(key.namespace()).patch(key.name(), &self.patch_params(), &Patch::Merge(patch));
        self.call("patch", resource, request).await
    }

    /// The same with a strategic merge patch, which only built-in kinds take.
    pub(crate) async fn merge_strategically<T: DeserializeOwned>(
        &self,
        resource: Resource,
        key: &Key,
        patch: &Value,
    ) -> Result<T, CallError> {
        let request = resource.requests(key.namespace()).patch_metadata(
            key.name(),
            &self.patch_params(),
            &Patch::Strategic(patch),
        );
        self.call("patch", resource, request).await
    }

    /// Replaces the whole status, unless the object has changed since `version`.
    pub async fn set_status<T: DeserializeOwned>(
        &self,
        resource: Resource,
        key: &Key,
        version: &str,
        status: &impl Serialize,
    ) -> Result<T, CallError> {
        let operations = serde_json::from_value(json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
            {"op": "add", "path": "/status", "value": status},
        ]));
        let request = operations.map_err(kube::core::request::Error::SerializeBody).and_then(|operations| {
            let patch = Patch::<()>::Json(operations);
            resource.requests(key.namespace()).patch_subresource("status", key.name(), &self.patch_params(), &patch)
        });
        self.call("patch", resource, request).await
    }

    pub(crate) fn patch_params(&self) -> PatchParams {
        PatchParams { field_manager: self.field_manager.clone(), ..PatchParams::default() }
    }

    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        verb: &'static str,
        resource: Resource,
        request: BuiltRequest,
    ) -> Result<T, CallError> {
        let answer = async { self.kube.request(request.map_err(kube::Error::BuildRequest)?).await };
        answer.await.map_err(|cause| self.error(verb, resource, cause))
    }
}
