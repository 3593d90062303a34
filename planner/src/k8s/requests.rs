//! A pod's requests, as the scheduler counts them.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::condition::RawCondition;
use super::quantity::Quantity;
use super::resources::Resources;

/// A container, or its status.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RawContainer {
    name: Option<String>,
    restart_policy: Option<String>,
    resources: Option<RawResources>,
    allocated_resources: Option<Resources>,
}

#[derive(Deserialize)]
pub(super) struct RawResources {
    requests: Option<BTreeMap<String, Quantity>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RawStatus {
    pub phase: Option<String>,
    pub conditions: Option<Vec<RawCondition>>,
    container_statuses: Option<Vec<RawContainer>>,
    init_container_statuses: Option<Vec<RawContainer>>,
}

fn requests(resources: &Option<RawResources>) -> impl Iterator<Item = (&String, Quantity)> {
    (resources.iter().flat_map(|it| &it.requests).flatten()).map(|(name, amount)| (name, *amount))
}

impl RawContainer {
    /// The resources of which it asks for more than zero. The API server has copied limits to missing requests.
    pub fn resource_names(&self) -> impl Iterator<Item = &String> {
        requests(&self.resources).filter(|(_, amount)| amount.is_positive()).map(|(name, _)| name)
    }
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
pub(super) fn effective_requests(
    containers: &[RawContainer],
    init_containers: &[RawContainer],
    pod_level: &Option<RawResources>,
    overhead: &Option<Resources>,
    status: &RawStatus,
) -> Resources {
    let (mut running, mut starting) = (Resources::default(), Resources::default());
    for init in init_containers {
        if init.restart_policy.as_deref() == Some("Always") {
            running.add(&status.reserved_for(init));
        } else {
            let mut with_earlier_sidecars: Resources = requests(&init.resources).collect();
            with_earlier_sidecars.add(&running);
            starting.raise_to(&with_earlier_sidecars);
        }
    }
    for container in containers {
        running.add(&status.reserved_for(container));
    }
    running.raise_to(&starting);
    requests(pod_level).for_each(|(name, amount)| running.set(name, amount));
    overhead.iter().for_each(|overhead| running.add(overhead));
    running.set("pods", Quantity::ONE);
    running
}
