//! What rules name or select by, beside pods and namespaces: PriorityClasses, RuntimeClasses and device claims.

use futures::StreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use valet_planner::catalog::Catalog;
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
    #[serde(default)]
    namespace: String,
}

fn claims(is_template: bool) -> Resource {
    if is_template { Resource::DEVICE_CLAIM_TEMPLATES } else { Resource::DEVICE_CLAIMS }
}

/// A cluster may lack DRA, and a user the right.
fn is_closed(error: &CallError) -> bool {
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

    /// Reports each claim and template that comes, changes or goes, with its namespace.
    pub async fn follow_claims(&self, changed: impl Fn(&str, &ClaimRef, Option<DeviceClasses>)) {
        let follow = async |is_template| {
            let query =
                self.once_readable(Query::all(claims(is_template)), "rules with targetDeviceClasses", || ()).await;
            let (mut events, mut cache) = (self.watch(query), Cache::<DeviceClasses>::default());
            while let Some(event) = events.next().await {
                cache.apply(event, |key, _, new| {
                    let claim = ClaimRef { is_template, name: key.name().to_owned() };
                    changed(key.namespace().unwrap_or_default(), &claim, new.cloned());
                });
            }
        };
        futures::join!(follow(false), follow(true));
    }

    /// `None` if it does not exist, or cannot.
    pub async fn claim(&self, namespace: &str, claim: &ClaimRef) -> Result<Option<DeviceClasses>, CallError> {
        // The name goes into a URL, and no claim has other characters than these.
        if !claim.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte)) {
            return Ok(None);
        }
        match self.get(claims(claim.is_template), Some(namespace), &claim.name).await {
            Err(error) if is_closed(&error) => Ok(None),
            answer => answer,
        }
    }

    /// Gives the catalog the classes, and the claims of one namespace or of all, as far as they can be read. Returns
    /// whether a right to list claims is missing.
    pub(crate) async fn load_classes(&self, catalog: &mut Catalog, namespace: Option<&str>) -> Result<bool, CallError> {
        catalog.priority_classes = self.classes(Resource::PRIORITY_CLASSES).await?;
        catalog.runtime_classes = self.classes(Resource::RUNTIME_CLASSES).await?;
        let mut is_forbidden = false;
        for is_template in [false, true] {
            let add = |Name { name, namespace }, classes| {
                catalog.device_claims.set(&namespace, &ClaimRef { is_template, name }, Some(classes));
            };
            match self.each_named(Query::within(claims(is_template), namespace), add).await {
                Err(error) if is_closed(&error) => is_forbidden |= error.kind() == ErrorKind::Forbidden,
                answer => answer?,
            }
        }
        Ok(is_forbidden)
    }

    async fn classes<T: DeserializeOwned + Default>(&self, resource: Resource) -> Result<Classes<T>, CallError> {
        let mut all = Vec::new();
        match self.each_named(Query::all(resource), |it, class| all.push((it.name, class))).await {
            Err(error) if is_closed(&error) => Ok(Classes::default()),
            answer => answer.map(|()| Classes::complete(all)),
        }
    }

    async fn each_named<T: DeserializeOwned>(
        &self,
        query: Query,
        mut visit: impl FnMut(Name, T),
    ) -> Result<(), CallError> {
        let decode = |raw: Box<RawValue>| {
            if let (Ok(Named { metadata }), Ok(record)) =
                (serde_json::from_str(raw.get()), serde_json::from_str(raw.get()))
            {
                visit(metadata, record);
            }
        };
        self.each(query, decode).await
    }
}
