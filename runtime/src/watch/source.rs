//! What to watch, and the requests that do it.

use kube::{
    Resource,
    api::{ListParams, WatchParams},
    core::Request,
};

use crate::client::Streamed;

/// A page is held whole while it is decoded, and real nodes run to 20 KiB each.
const PAGE: u32 = 250;

#[derive(Clone, Debug)]
pub struct Source {
    pub(super) resource: String,
    request: Request,
    fields: Option<String>,
    metadata_only: bool,
}

type Built = kube::Result<http::Request<Vec<u8>>>;

impl Source {
    /// Every object of kind `K`, in all namespaces. `K` only names the kind.
    pub fn all<K: Resource<DynamicType = ()>>() -> Self {
        Self::new::<K>(None)
    }

    /// One object. A role that is limited by `resourceNames` may watch this way.
    pub fn named<K: Resource<DynamicType = ()>>(namespace: Option<&str>, name: &str) -> Self {
        Self::new::<K>(namespace).fields(&format!("metadata.name={name}"))
    }

    fn new<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> Self {
        Self {
            resource: K::plural(&()).into_owned(),
            request: Request::new(K::url_path(&(), namespace)),
            fields: None,
            metadata_only: false,
        }
    }

    /// Sets the field selector.
    pub fn fields(mut self, selector: &str) -> Self {
        self.fields = Some(selector.to_owned());
        self
    }

    /// Has the API server send nothing but `metadata`.
    pub fn metadata_only(mut self) -> Self {
        self.metadata_only = true;
        self
    }

    pub(super) fn list(&self, continue_token: Option<String>) -> Built {
        let params = ListParams {
            field_selector: self.fields.clone(),
            limit: Some(PAGE),
            continue_token,
            ..ListParams::default()
        };
        streamed(match self.metadata_only {
            true => self.request.list_metadata(&params),
            false => self.request.list(&params),
        })
    }

    pub(super) fn watch(&self, version: &str, seconds: u32) -> Built {
        let params = WatchParams {
            field_selector: self.fields.clone(),
            timeout: Some(seconds),
            bookmarks: true,
            ..WatchParams::default()
        };
        streamed(match self.metadata_only {
            true => self.request.watch_metadata(&params, version),
            false => self.request.watch(&params, version),
        })
    }
}

fn streamed(request: Result<http::Request<Vec<u8>>, kube::core::request::Error>) -> Built {
    let mut request = request.map_err(kube::Error::BuildRequest)?;
    request.extensions_mut().insert(Streamed);
    Ok(request)
}
