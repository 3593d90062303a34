//! The cluster's PriorityClasses and RuntimeClasses.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::resources::Resources;
use super::scheduling::SchedulingSpec;
use crate::json::or_default;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PriorityClass {
    pub(crate) value: i32,
    preemption_policy: Option<String>,
    /// The API server gives it to the pods that name none.
    pub(crate) global_default: bool,
}

impl PriorityClass {
    pub(crate) fn preemption_policy(&self) -> &str {
        self.preemption_policy.as_deref().unwrap_or("PreemptLowerPriority")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct RuntimeClass {
    /// A nodeSelector and tolerations.
    #[serde(deserialize_with = "or_default")]
    pub(crate) scheduling: SchedulingSpec,
    overhead: Value,
}

impl RuntimeClass {
    /// What it adds to a pod's requests.
    pub(crate) fn overhead_requests(&self) -> Resources {
        self.overhead().and_then(|amounts| Resources::deserialize(amounts).ok()).unwrap_or_default()
    }

    /// A pod's `overhead`.
    pub(crate) fn overhead(&self) -> Option<&Value> {
        self.overhead.get("podFixed")
    }
}

/// By name. Unless they are all that the cluster has, a class that is not among them may still exist.
#[derive(Clone, Debug, Default)]
pub struct Classes<T> {
    by_name: BTreeMap<String, T>,
    is_complete: bool,
}

impl<T> Classes<T> {
    pub fn complete(all: impl IntoIterator<Item = (String, T)>) -> Self {
        Self { by_name: all.into_iter().collect(), is_complete: true }
    }

    pub fn insert(&mut self, name: &str, class: T) {
        self.by_name.insert(name.to_owned(), class);
    }

    pub(crate) fn get(&self, name: &str) -> Option<&T> {
        self.by_name.get(name)
    }

    pub(crate) fn lacks(&self, name: &str) -> bool {
        self.is_complete && !self.by_name.contains_key(name)
    }
}
