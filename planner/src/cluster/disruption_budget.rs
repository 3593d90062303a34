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
    /// It has the Ready pods that it asks for, so that one more would allow an eviction.
    pub(crate) is_met: bool,
    /// How many it would allow if all its pods were Ready, which is below 0 if it asks for more than there are. `None`
    /// until it has counted them.
    pub(crate) allowed_at_best: Option<i64>,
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
    current_healthy: u32,
    desired_healthy: u32,
    expected_pods: u32,
}

impl From<RawBudget> for DisruptionBudget {
    fn from(RawBudget { metadata, spec, status }: RawBudget) -> Self {
        let status = status.filter(|status| status.observed_generation >= metadata.generation).unwrap_or_default();
        let (selector, status) = match spec.and_then(|spec| spec.selector).map(|json| Selector::decode_short(&json)) {
            // A budget whose pods are not known protects all of its namespace.
            Some(None) => (Some(Selector::default()), RawStatus::default()),
            selector => (selector.flatten(), status),
        };
        let has_counted = status.expected_pods > 0;
        Self {
            namespace: metadata.namespace,
            name: metadata.name,
            selector,
            allowed: status.disruptions_allowed,
            is_met: has_counted && status.current_healthy >= status.desired_healthy,
            allowed_at_best: has_counted.then(|| i64::from(status.expected_pods) - i64::from(status.desired_healthy)),
        }
    }
}
