//! What rules name or select by, beside pods and namespaces: PriorityClasses, RuntimeClasses and device claims.

use futures::StreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use valet_planner::catalog::Catalog;
use valet_planner::cluster::Kind;
use valet_planner::k8s::{ClaimRef, Classes, DeviceClasses};

use crate::error::{CallError, ErrorKind};
use crate::{cache::Cache, client::Client, query::Query, resource::Resource};

#[derive(Deserialize)]
struct Named {
    metadata: Name,
}

#[derive(Deserialize)]
struct Name {
    name: String,
}

/// A cluster may lack DRA, and a user the right.
pub(crate) fn is_closed(error: &CallError) -> bool {
    matches!(error.kind(), ErrorKind::Forbidden | ErrorKind::NotServed)
}

impl Client {
    /// Hands over all the classes of a kind whenever one changes.
    pub async fn follow_classes<T>(&self, resource: Resource, on_refusal: impl Fn(), changed: impl Fn(Classes<T>))
    where
        T: DeserializeOwned + Clone + PartialEq + Send + 'static,
    {
        let mut events =
            self.watch(self.once_readable(Query::all(resource), "rules that name a class", on_refusal).await);
        let mut cache = Cache::<T>::default();
        while let Some(event) = events.next().await {
            let mut is_changed = !cache.is_loaded();
            cache.apply(event, |_, _, _| is_changed = true);
            if is_changed && cache.is_loaded() {
                changed(Classes::complete(cache.iter().map(|(key, class)| (key.name().to_owned(), class.clone()))));
            }
        }
    }

    /// `None` if it does not exist, or cannot.
    pub async fn claim(&self, namespace: &str, claim: &ClaimRef) -> Result<Option<DeviceClasses>, CallError> {
        // The name goes into a URL, and no claim has other characters than these.
        if !claim.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte)) {
            return Ok(None);
        }
        let kind = if claim.is_template { Kind::ResourceClaimTemplate } else { Kind::ResourceClaim };
        match self.get(Resource::of_kind(kind), Some(namespace), &claim.name).await {
            Err(error) if is_closed(&error) => Ok(None),
            answer => answer,
        }
    }

    /// Gives the catalog the classes, as far as they can be read.
    pub(crate) async fn load_classes(&self, catalog: &mut Catalog) -> Result<(), CallError> {
        catalog.priority_classes = self.classes(Resource::PRIORITY_CLASSES).await?;
        catalog.runtime_classes = self.classes(Resource::RUNTIME_CLASSES).await?;
        Ok(())
    }

    async fn classes<T: DeserializeOwned + Default>(&self, resource: Resource) -> Result<Classes<T>, CallError> {
        let named = |raw: Box<RawValue>| {
            let Named { metadata } = serde_json::from_str(raw.get()).ok()?;
            Some((metadata.name, serde_json::from_str(raw.get()).ok()?))
        };
        match self.list(Query::all(resource)).await {
            Err(error) if is_closed(&error) => Ok(Classes::default()),
            all => Ok(Classes::complete(all?.into_iter().filter_map(named))),
        }
    }
}
