//! The labels of namespaces.

use std::collections::BTreeMap;

use serde::Deserialize;
use valet_api::Labels;

use super::table::{Change, Store};
use crate::k8s::Key;

/// Namespaces with their labels, by name.
pub type NamespaceLabels<'a> = &'a [(&'a str, &'a Labels)];

/// A namespace.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "RawNamespace")]
pub struct Namespace {
    pub name: String,
    pub labels: Labels,
}

#[derive(Deserialize)]
struct RawNamespace {
    metadata: RawMetadata,
}

#[derive(Deserialize)]
struct RawMetadata {
    name: Option<String>,
    /// In a manifest, a label that is null is an empty one.
    labels: Option<BTreeMap<String, Option<String>>>,
}

impl From<RawNamespace> for Namespace {
    fn from(RawNamespace { metadata }: RawNamespace) -> Self {
        let labels = metadata.labels.into_iter().flatten().map(|(key, value)| (key, value.unwrap_or_default()));
        Self { name: metadata.name.unwrap_or_default(), labels: labels.collect() }
    }
}

/// The namespaces that are known, by name.
#[derive(Clone, Debug, Default)]
pub struct Namespaces(BTreeMap<String, Labels>);

impl Namespaces {
    /// Adds to the labels that the namespace has already, as `kubectl apply` would.
    pub fn add(&mut self, namespace: Namespace) {
        self.0.entry(namespace.name).or_default().extend(namespace.labels);
    }

    pub fn labels(&self) -> Vec<(&str, &Labels)> {
        self.0.iter().map(|(name, labels)| (name.as_str(), labels)).collect()
    }

    /// As they are stored. `None` for a namespace that is not known.
    pub fn get(&self, name: &str) -> Option<&Labels> {
        self.0.get(name)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// With the label that the API server gives to every namespace, known or not.
    pub fn labels_of(&self, name: &str) -> Labels {
        let mut labels = self.0.get(name).cloned().unwrap_or_default();
        labels.insert("kubernetes.io/metadata.name".into(), name.into());
        labels
    }
}

impl Store for Namespaces {
    fn set(&mut self, key: &Key, json: Option<&str>) -> serde_json::Result<Change> {
        let new = json.map(serde_json::from_str::<Namespace>).transpose()?.map(|namespace| namespace.labels);
        let old = self.0.remove(key.name());
        let change = if old == new { Change::Nothing } else { Change::Placement };
        self.0.extend(new.map(|labels| (key.name().to_owned(), labels)));
        Ok(change)
    }

    fn keys(&self) -> Vec<Key> {
        self.0.keys().map(|name| Key::new(None, name)).collect()
    }
}
