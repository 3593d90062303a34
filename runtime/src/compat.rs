//! The released paths of what is now in `valet_client`.

use serde::de::DeserializeOwned;
#[doc(inline)]
pub use valet_client::{Backoff, describe};

use crate::runtime::Runtime;

/// Watches that decode straight into the caller's own type.
///
/// ```no_run
/// # use futures::StreamExt;
/// # use k8s_openapi::api::core::v1::Node;
/// # use valet_runtime::{Runtime, watch::{Cache, Source}};
/// # async fn example(runtime: Runtime) {
/// let mut nodes = runtime.watch::<serde_json::Value>(Source::all::<Node>());
/// let mut cordoned = Cache::default();
/// while let Some(event) = nodes.next().await {
///     let event = event.filter_map(|node| node["spec"]["unschedulable"].as_bool());
///     cordoned.apply(event, |key, old, new| println!("{key}: {old:?} to {new:?}"));
/// }
/// # }
/// ```
pub mod watch {
    #[doc(inline)]
    pub use valet_client::{Cache, Event, Key, Watch};
    use valet_client::{Query, Resource};

    /// What to watch.
    #[derive(Clone, Debug)]
    pub struct Source(pub(super) Query);

    impl Source {
        /// Every object of kind `K`, in all namespaces. `K` only names the kind.
        pub fn all<K: kube::Resource<DynamicType = ()>>() -> Self {
            Self(Query::all(Resource::of::<K>()))
        }

        /// One object. A role that is limited by `resourceNames` may watch this way.
        pub fn named<K: kube::Resource<DynamicType = ()>>(namespace: Option<&str>, name: &str) -> Self {
            Self(Query::named(Resource::of::<K>(), namespace, name))
        }

        /// Sets the field selector.
        pub fn fields(self, selector: &str) -> Self {
            Self(self.0.fields(selector))
        }

        /// Has the API server send nothing but `metadata`.
        pub fn metadata_only(self) -> Self {
            Self(self.0.metadata_only())
        }
    }
}

impl Runtime {
    /// Lists `source` page by page, then follows its changes. `T` is decoded
    /// from each object's whole JSON, and names only the fields that it wants.
    pub fn watch<T: DeserializeOwned + Send + 'static>(&self, source: watch::Source) -> watch::Watch<T> {
        // The caller may have replaced `client`, which is a public field.
        let mut api = self.api.clone();
        api.kube = self.client.clone();
        api.watch(source.0)
    }
}
