//! What valet reads of a PodDisruptionBudget.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::pod::Pod;
use crate::k8s::Selector;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "RawBudget")]
pub struct DisruptionBudget {
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// `None` selects no pod.
    selector: Option<Selector>,
    /// How many evictions the Eviction API would agree to.
    pub(crate) allowed: u32,
}

impl DisruptionBudget {
    /// For a pod of the budget's namespace.
    pub(crate) fn selects(&self, pod: &Pod) -> bool {
        self.selector.as_ref().is_some_and(|selector| pod.is_selected_by(selector))
    }
}

#[derive(Deserialize)]
struct RawBudget {
    metadata: RawMetadata,
    spec: Option<RawSpec>,
    status: Option<RawStatus>,
}

#[derive(Deserialize)]
struct RawMetadata {
    name: String,
    namespace: String,
    generation: Option<i64>,
}

#[derive(Deserialize)]
struct RawSpec {
    selector: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawStatus {
    observed_generation: Option<i64>,
    disruptions_allowed: u32,
}

impl From<RawBudget> for DisruptionBudget {
    fn from(RawBudget { metadata, spec, status }: RawBudget) -> Self {
        let status = status.filter(|status| status.observed_generation >= metadata.generation).unwrap_or_default();
        let (selector, allowed) = match spec.and_then(|spec| spec.selector).map(|json| Selector::decode_short(&json)) {
            // A budget whose pods are not known protects all of its namespace.
            Some(None) => (Some(Selector::default()), 0),
            selector => (selector.flatten(), status.disruptions_allowed),
        };
        Self { namespace: metadata.namespace, name: metadata.name, selector, allowed }
    }
}
