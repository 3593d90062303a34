//! The few numbers that planning reads of a pod.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Resources, node::RawCondition};
use crate::{fit::Constraints, quantity::Quantity};

/// What a pod takes of a node, or waits for, deserialized from the API's JSON. Two compare equal
/// unless the difference could change a plan.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "RawPod")]
pub struct Footprint(pub(super) State);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum State {
    Bound {
        node: Arc<str>,
        requests: Arc<Resources>,
        /// A DaemonSet's or a mirror pod: it is there whoever has the node.
        resident: bool,
    },
    Unschedulable(Box<Waiting>),
    /// Finished, or not yet tried by a scheduler.
    Weightless,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Waiting {
    pub demand: Demand,
    pub since: Option<Timestamp>,
}

/// What an unschedulable pod needs. The replicas of one workload have equal demands.
#[derive(Clone, Debug)]
pub(super) struct Demand {
    pub requests: Resources,
    pub constraints: Constraints,
    /// Both of the above as text, to compare and to sort by.
    pub identity: String,
}

impl PartialEq for Demand {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

impl Footprint {
    /// Whether the pod neither takes room on a node nor was found unschedulable.
    pub fn is_weightless(&self) -> bool {
        self.0 == State::Weightless
    }
}

#[derive(Deserialize)]
struct RawPod {
    metadata: RawMetadata,
    spec: RawSpec,
    status: Option<RawStatus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawMetadata {
    annotations: Option<RawAnnotations>,
    owner_references: Option<Vec<RawOwner>>,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct RawAnnotations {
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct RawOwner {
    kind: String,
    controller: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawSpec {
    node_name: Option<String>,
    containers: Option<Vec<RawContainer>>,
    init_containers: Option<Vec<RawContainer>>,
    resources: Option<RawResources>,
    overhead: Option<Resources>,
    node_selector: Option<Value>,
    affinity: Option<RawAffinity>,
    tolerations: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawAffinity {
    node_affinity: Option<Value>,
}

/// A container, or its status.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawContainer {
    name: Option<String>,
    restart_policy: Option<String>,
    resources: Option<RawResources>,
    allocated_resources: Option<Resources>,
}

#[derive(Deserialize)]
struct RawResources {
    requests: Option<BTreeMap<String, Quantity>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawStatus {
    phase: Option<String>,
    conditions: Option<Vec<RawCondition>>,
    container_statuses: Option<Vec<RawContainer>>,
    init_container_statuses: Option<Vec<RawContainer>>,
}

fn requests(resources: &Option<RawResources>) -> impl Iterator<Item = (&String, Quantity)> {
    (resources.iter().flat_map(|it| &it.requests).flatten()).map(|(name, amount)| (name, *amount))
}

impl RawStatus {
    fn condition(&self, kind: &str, reason: &str) -> Option<&RawCondition> {
        (self.conditions.iter().flatten()).find(|it| it.r#type == kind && it.reason.as_deref() == Some(reason))
    }

    /// While a container is resized in place, the scheduler counts the larger of what it asks for
    /// and what it holds; of a resize that can never happen, only what it holds.
    fn reserved_for(&self, container: &RawContainer) -> Resources {
        let asked = requests(&container.resources).collect();
        let mut statuses =
            (self.container_statuses.iter().flatten()).chain(self.init_container_statuses.iter().flatten());
        let Some(status) = statuses.find(|it| it.name == container.name && it.resources.is_some()) else {
            return asked;
        };
        let mut held: Resources = requests(&status.resources).collect();
        (status.allocated_resources.iter()).for_each(|allocated| held.raise_to(allocated));
        if self.condition("PodResizePending", "Infeasible").is_none() {
            held.raise_to(&asked);
        }
        held
    }
}

/// The pod's requests as the scheduler counts them, its slot among the node's `pods` included.
fn effective_requests(spec: &RawSpec, status: &RawStatus) -> Resources {
    let (mut running, mut starting) = (Resources::default(), Resources::default());
    for init in spec.init_containers.iter().flatten() {
        if init.restart_policy.as_deref() == Some("Always") {
            running.add(&status.reserved_for(init));
        } else {
            let mut with_earlier_sidecars: Resources = requests(&init.resources).collect();
            with_earlier_sidecars.add(&running);
            starting.raise_to(&with_earlier_sidecars);
        }
    }
    for container in spec.containers.iter().flatten() {
        running.add(&status.reserved_for(container));
    }
    running.raise_to(&starting);
    requests(&spec.resources).for_each(|(name, amount)| running.set(name, amount));
    (spec.overhead.iter()).for_each(|overhead| running.add(overhead));
    running.set("pods", Quantity::ONE);
    running
}

impl TryFrom<RawPod> for Footprint {
    type Error = serde_json::Error;

    fn try_from(raw: RawPod) -> Result<Self, Self::Error> {
        let (metadata, spec, status) = (raw.metadata, raw.spec, raw.status.unwrap_or_default());
        if matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
            return Ok(Self(State::Weightless));
        }
        let requests = effective_requests(&spec, &status);
        if let Some(node) = spec.node_name.filter(|name| !name.is_empty()) {
            let mirror = metadata.annotations.is_some_and(|it| it.mirror.is_some());
            let daemon = (metadata.owner_references.iter().flatten())
                .any(|owner| owner.kind == "DaemonSet" && owner.controller == Some(true));
            return Ok(Self(State::Bound { node: node.into(), requests: requests.into(), resident: mirror || daemon }));
        }
        let Some(refusal) =
            (status.condition("PodScheduled", "Unschedulable")).filter(|_| metadata.deletion_timestamp.is_none())
        else {
            return Ok(Self(State::Weightless));
        };
        let constraints = json!({
            "nodeSelector": spec.node_selector,
            "affinity": {"nodeAffinity": spec.affinity.and_then(|it| it.node_affinity)},
            "tolerations": spec.tolerations,
        });
        let demand = Demand {
            identity: format!("{requests:?}{constraints}"),
            constraints: Constraints::deserialize(&constraints)?,
            requests,
        };
        let since = refusal.since();
        Ok(Self(State::Unschedulable(Waiting { demand, since }.into())))
    }
}
