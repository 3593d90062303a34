//! Which objects to list or watch, and the requests that do it.

use kube::api::{ListParams, VersionMatch, WatchParams};

use valet_planner::cluster::Kind;

use crate::resource::Resource;

/// What kube's request builders return.
pub(crate) type BuiltRequest = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

#[derive(Clone, Debug)]
pub struct Query {
    pub(crate) resource: Resource,
    namespace: Option<String>,
    fields: Option<String>,
    labels: Option<String>,
    metadata_only: bool,
    pub(crate) reported_as: Option<&'static str>,
}

impl Query {
    /// Every object of the resource, in all namespaces.
    pub fn all(resource: Resource) -> Self {
        Self::within(resource, None)
    }

    /// The objects of one namespace, or of all if it is `None`.
    pub fn within(resource: Resource, namespace: Option<&str>) -> Self {
        Self {
            resource,
            namespace: namespace.map(Into::into),
            fields: None,
            labels: None,
            metadata_only: false,
            reported_as: None,
        }
    }

    /// All that a `ClusterState` holds of the kind, in one namespace or in all.
    pub(crate) fn of_kind(kind: Kind, namespace: Option<&str>) -> Self {
        let query = Self::within(Resource::of_kind(kind), namespace.filter(|_| kind.is_namespaced()));
        match kind {
            Kind::Pod => query.fields("status.phase!=Succeeded,status.phase!=Failed"),
            Kind::Namespace => query.metadata_only(),
            _ => query,
        }
    }

    /// The pods that run outside their ReplicaSet while their replacement starts.
    pub fn replaced_pods(namespace: Option<&str>) -> Self {
        Self::within(Resource::PODS, namespace).labels(valet_api::keys::REPLACED).reported_as("replaced-pods")
    }

    /// The objects of one name. A role that is limited by `resourceNames` may list and watch this way.
    pub fn named(resource: Resource, namespace: Option<&str>, name: &str) -> Self {
        Self::within(resource, namespace).fields(&format!("metadata.name={name}"))
    }

    /// Sets the field selector.
    pub fn fields(mut self, selector: &str) -> Self {
        self.fields = Some(selector.to_owned());
        self
    }

    /// Sets the label selector.
    pub fn labels(mut self, selector: &str) -> Self {
        self.labels = Some(selector.to_owned());
        self
    }

    /// Gives a watch a name of its own in the metrics, to tell it from another of the same resource.
    pub fn reported_as(self, name: &'static str) -> Self {
        Self { reported_as: Some(name), ..self }
    }

    /// Has the API server send nothing but `metadata`.
    pub fn metadata_only(mut self) -> Self {
        self.metadata_only = true;
        self
    }

    pub(crate) fn list_request(&self, limit: u32, continue_token: Option<String>) -> BuiltRequest {
        let (field_selector, label_selector) = (self.fields.clone(), self.labels.clone());
        let params =
            ListParams { field_selector, label_selector, limit: Some(limit), continue_token, ..ListParams::default() };
        let requests = self.resource.requests(self.namespace.as_deref());
        match self.metadata_only {
            true => requests.list_metadata(&params),
            false => requests.list(&params),
        }
    }

    /// For the objects as they were at this revision.
    pub(crate) fn request_at(&self, revision: u64) -> BuiltRequest {
        let params = ListParams { field_selector: self.fields.clone(), ..ListParams::default() };
        let params = params.at(&revision.to_string()).matching(VersionMatch::Exact);
        self.resource.requests(self.namespace.as_deref()).list(&params)
    }

    pub(crate) fn watch_request(&self, version: &str, seconds: u32) -> BuiltRequest {
        let (field_selector, label_selector) = (self.fields.clone(), self.labels.clone());
        let params = WatchParams {
            field_selector,
            label_selector,
            timeout: Some(seconds),
            bookmarks: true,
            ..WatchParams::default()
        };
        let requests = self.resource.requests(self.namespace.as_deref());
        match self.metadata_only {
            true => requests.watch_metadata(&params, version),
            false => requests.watch(&params, version),
        }
    }
}
