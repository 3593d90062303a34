//! The Events that `kubectl describe` shows.
//!
//! kube's `Recorder` (5.3) is not used. It writes to `events.k8s.io` and patches, while the controller's role may only
//! create core Events. It also folds Events of one object and reason into a series that keeps the first message, so
//! every move but the first would be lost.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde::{Deserialize, de::IgnoredAny};
use valet_planner::k8s::OwnerReference;

use crate::{client::Client, error::ErrorKind, resource::Resource};

#[derive(Clone, Debug)]
pub struct CoreEvent {
    /// With one, an Event that exists already is not posted again.
    pub name: Option<String>,
    /// `None` for an object that is in no namespace.
    pub namespace: Option<String>,
    pub object: OwnerReference,
    pub is_warning: bool,
    pub reason: &'static str,
    pub message: String,
}

/// One that has been posted.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PastEvent {
    pub involved_object: ObjectReference,
    pub last_timestamp: Option<Timestamp>,
    pub message: String,
}

impl Client {
    /// A failure is only logged, since nothing depends on an Event.
    pub async fn post_event(&self, CoreEvent { name, namespace, object, is_warning, reason, message }: CoreEvent) {
        let now = Some(Time(Timestamp::now()));
        let event = Event {
            metadata: ObjectMeta {
                generate_name: name.is_none().then(|| format!("{}-", object.name)),
                name,
                ..ObjectMeta::default()
            },
            involved_object: ObjectReference {
                api_version: Some(object.api_version),
                kind: Some(object.kind),
                namespace: namespace.clone(),
                name: Some(object.name),
                uid: Some(object.uid),
                ..ObjectReference::default()
            },
            type_: Some(if is_warning { "Warning" } else { "Normal" }.to_owned()),
            reason: Some(reason.to_owned()),
            message: Some(message),
            source: Some(EventSource { component: self.field_manager.clone(), host: None }),
            count: Some(1),
            first_timestamp: now.clone(),
            last_timestamp: now,
            ..Event::default()
        };
        // Kubernetes keeps the Events of cluster-scoped objects in the namespace `default`.
        let namespace = namespace.as_deref().unwrap_or("default");
        if let Err(error) = self.create::<IgnoredAny>(Resource::EVENTS, Some(namespace), &event).await
            && error.kind() != ErrorKind::Conflict
        {
            tracing::warn!(error = error.describe(), "cannot write an Event");
        }
    }
}
