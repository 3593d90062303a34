//! The labels of namespaces.

use std::collections::BTreeMap;

use serde::Deserialize;
use valet_api::Labels;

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

impl<'a> FromIterator<(&'a str, &'a Labels)> for Namespaces {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a Labels)>>(all: I) -> Self {
        Self(all.into_iter().map(|(name, labels)| (name.to_owned(), labels.clone())).collect())
    }
}
