//! An object's `metadata`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::json::{bounded_map, or_default};

/// A reference to an object's owner.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    #[serde(deserialize_with = "or_default")]
    pub api_version: String,
    #[serde(deserialize_with = "or_default")]
    pub kind: String,
    #[serde(deserialize_with = "or_default")]
    pub name: String,
    #[serde(deserialize_with = "or_default")]
    pub uid: String,
    #[serde(deserialize_with = "or_default")]
    pub controller: bool,
}

impl OwnerReference {
    /// The API server limits no field of a reference, but no real owner has longer ones than this allows.
    pub(crate) fn is_plausible(&self) -> bool {
        [&self.api_version, &self.kind, &self.name, &self.uid].iter().all(|field| field.len() <= 317)
    }
}

/// An entry of `managedFields`: when a client last wrote, and which fields of the `spec`.
#[derive(Deserialize)]
pub(crate) struct ManagedFields<S> {
    time: Option<String>,
    pub subresource: Option<String>,
    #[serde(rename = "fieldsV1")]
    fields: Option<Fields<S>>,
}

#[derive(Deserialize)]
struct Fields<S> {
    #[serde(rename = "f:spec")]
    spec: Option<S>,
}

impl<S> ManagedFields<S> {
    pub fn spec(&self) -> Option<&S> {
        self.fields.as_ref()?.spec.as_ref()
    }
}

/// The metadata of a group or a rule.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "RawMeta")]
pub struct ObjectMeta {
    pub uid: String,
    pub resource_version: String,
    pub generation: Option<i64>,
    pub finalizers: Vec<String>,
    pub is_deleted: bool,
    /// When the spec was last written, as far as the field managers tell.
    pub spec_changed: Option<Timestamp>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawMeta {
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    finalizers: Option<Vec<String>>,
    creation_timestamp: Option<String>,
    deletion_timestamp: Option<IgnoredAny>,
    managed_fields: Option<Vec<ManagedFields<IgnoredAny>>>,
}

impl From<RawMeta> for ObjectMeta {
    fn from(raw: RawMeta) -> Self {
        let edits = raw.managed_fields.iter().flatten().filter(|it| raw.generation != Some(1) && it.spec().is_some());
        let times = edits.map(|edit| &edit.time).chain([&raw.creation_timestamp]);
        Self {
            spec_changed: times.filter_map(|time| time.as_ref()?.parse().ok()).max(),
            uid: raw.uid.unwrap_or_default(),
            resource_version: raw.resource_version.unwrap_or_default(),
            generation: raw.generation,
            finalizers: raw.finalizers.unwrap_or_default(),
            is_deleted: raw.deletion_timestamp.is_some(),
        }
    }
}

/// A group, a rule or a policy as the API server has it. The spec and the status stay JSON, so that no content can make
/// decoding fail.
#[derive(Default, Deserialize)]
pub struct StoredObject {
    pub metadata: NamedMeta,
    #[serde(default)]
    pub spec: Value,
    #[serde(default)]
    pub status: Value,
    #[serde(flatten)]
    pub other_fields: FieldNames,
}

/// An object's fields, without their values.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct FieldNames(#[serde(deserialize_with = "bounded_map")] BTreeMap<String, IgnoredAny>);

impl FieldNames {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }
}

#[derive(Default, Deserialize)]
pub struct NamedMeta {
    pub name: String,
    pub namespace: Option<String>,
    #[serde(flatten)]
    pub meta: ObjectMeta,
}
