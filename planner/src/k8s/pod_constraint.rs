//! A term of pod affinity or a spread constraint.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::pod_term::PodTerm;

/// Admission only compares and copies these. So each is kept as JSON text with sorted keys,
/// which takes a small part of the memory of a decoded tree.
#[derive(Clone, Debug)]
pub(crate) struct PodConstraint(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    json: Box<RawValue>,
    topology_key: Option<Box<str>>,
    when_unsatisfiable: Option<Box<str>>,
    max_skew: Option<i64>,
    term: OnceLock<Box<PodTerm>>,
}

impl PodConstraint {
    pub fn text(&self) -> &str {
        self.0.json.get()
    }

    pub fn to_value(&self) -> Value {
        serde_json::from_str(self.text()).unwrap_or_default()
    }

    /// Decoded when the scheduler's model first needs it.
    pub fn term(&self) -> &PodTerm {
        self.0.term.get_or_init(|| serde_json::from_str(self.text()).unwrap_or_default())
    }

    pub fn topology_key(&self) -> &str {
        self.0.topology_key.as_deref().unwrap_or_default()
    }

    /// Whether a pod could not have both of two spread constraints.
    pub fn spreads_like(&self, other: &Self) -> bool {
        (&self.0.topology_key, &self.0.when_unsatisfiable) == (&other.0.topology_key, &other.0.when_unsatisfiable)
    }

    /// Of a spread constraint: whether it is DoNotSchedule.
    pub fn is_hard(&self) -> bool {
        self.binding().is_some()
    }

    /// Whether a pod of a split is held to one of its domains, since the scheduler would count only within the subset.
    /// Autoscalers pass over a pod that requires a hostname.
    pub fn is_kept_by_valet(&self) -> bool {
        self.is_hard() && self.term().honors_node_affinity && self.topology_key() != "kubernetes.io/hostname"
    }

    pub fn without_min_domains(&self) -> Self {
        let mut value = self.to_value();
        let had_it = value.as_object_mut().and_then(|fields| fields.remove("minDomains")).is_some();
        had_it.then(|| Self::deserialize(value).ok()).flatten().unwrap_or_else(|| self.clone())
    }

    /// For a required term or a DoNotSchedule constraint: its topology key and its skew.
    pub fn binding(&self) -> Option<(Option<&str>, Option<i64>)> {
        let Inner { topology_key, when_unsatisfiable, max_skew, .. } = &*self.0;
        (when_unsatisfiable.as_deref() != Some("ScheduleAnyway")).then_some((topology_key.as_deref(), *max_skew))
    }
}

impl PartialEq for PodConstraint {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.text() == other.text()
    }
}

impl Eq for PodConstraint {}

impl Hash for PodConstraint {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text().hash(state);
    }
}

impl Serialize for PodConstraint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.json.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for PodConstraint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        Ok(Self(Arc::new(Inner {
            json: to_raw_value(&value).map_err(D::Error::custom)?,
            topology_key: value["topologyKey"].as_str().map(Into::into),
            when_unsatisfiable: value["whenUnsatisfiable"].as_str().map(Into::into),
            max_skew: value["maxSkew"].as_i64(),
            term: OnceLock::new(),
        })))
    }
}
