//! A pod's requests, as the scheduler counts them.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Deserializer};

use super::condition::RawCondition;
use super::quantity::Quantity;
use super::resources::Resources;

/// A container, or its status.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RawContainer {
    name: Option<String>,
    pub image: Option<String>,
    restart_policy: Option<String>,
    resources: Option<RawResources>,
    allocated_resources: Option<Resources>,
    ports: Option<Vec<RawPort>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawPort {
    host_port: Option<u16>,
    protocol: Option<Box<str>>,
}

#[derive(Deserialize)]
pub(super) struct RawResources {
    /// A list takes less memory than a map, and a pod can have thousands of containers.
    #[serde(default, deserialize_with = "amounts")]
    requests: Box<[(String, Quantity)]>,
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
    resources.iter().flat_map(|it| &it.requests).map(|(name, amount)| (name, *amount))
}

fn amounts<'de, D: Deserializer<'de>>(input: D) -> Result<Box<[(String, Quantity)]>, D::Error> {
    Ok(Option::<BTreeMap<_, _>>::deserialize(input)?.into_iter().flatten().collect())
}

fn bounded_requests(resources: &Option<RawResources>) -> Resources {
    requests(resources).collect::<Resources>().bounded()
}

impl RawContainer {
    /// Each number, with the first letter of its protocol.
    pub fn host_ports(&self) -> impl Iterator<Item = (u16, u8)> {
        let protocol = |port: &RawPort| port.protocol.as_ref().and_then(|name| name.bytes().next()).unwrap_or(b'T');
        self.ports.iter().flatten().filter_map(move |port| Some((port.host_port.filter(|&it| it > 0)?, protocol(port))))
    }

    /// The resources of which it asks for more than zero. The API server has copied limits to missing requests.
    pub fn resource_names(&self) -> impl Iterator<Item = &String> {
        requests(&self.resources).filter(|(_, amount)| amount.is_positive()).map(|(name, _)| name)
    }
}

impl RawStatus {
    fn condition(&self, kind: &str, reason: &str) -> Option<&RawCondition> {
        (self.conditions.iter().flatten()).find(|it| it.r#type == kind && it.reason.as_deref() == Some(reason))
    }
}

/// While a container is resized in place, the scheduler counts the larger of what it asks for and what it holds. Of
/// a resize that can never happen, it counts only what the container holds.
fn reserved_for(container: &RawContainer, status: Option<&RawContainer>, is_infeasible: bool) -> Resources {
    let asked = bounded_requests(&container.resources);
    let Some(status) = status else { return asked };
    let mut held = bounded_requests(&status.resources);
    status.allocated_resources.iter().for_each(|allocated| held.raise_to(&allocated.clone().bounded()));
    if !is_infeasible {
        held.raise_to(&asked);
    }
    held
}

/// The pod's requests as the scheduler counts them, its slot among the node's `pods` included.
pub(super) fn effective_requests(
    containers: &[RawContainer],
    init_containers: &[RawContainer],
    pod_level: &Option<RawResources>,
    overhead: &Option<Resources>,
    status: &RawStatus,
) -> Resources {
    let statuses = status.container_statuses.iter().chain(&status.init_container_statuses).flatten();
    let statuses: HashMap<_, _> = statuses.filter(|it| it.resources.is_some()).map(|it| (&it.name, it)).collect();
    let is_infeasible = status.condition("PodResizePending", "Infeasible").is_some();
    let with = |mut sum: Resources, container: &RawContainer| {
        sum.add(&reserved_for(container, statuses.get(&container.name).copied(), is_infeasible));
        sum.bounded()
    };
    let (mut running, mut starting) = (Resources::default(), Resources::default());
    for init in init_containers {
        if init.restart_policy.as_deref() == Some("Always") {
            running = with(running, init);
        } else {
            let mut with_earlier_sidecars = bounded_requests(&init.resources);
            with_earlier_sidecars.add(&running);
            starting.raise_to(&with_earlier_sidecars);
            starting = starting.bounded();
        }
    }
    running = containers.iter().fold(running, with);
    running.raise_to(&starting);
    requests(pod_level).take(32).for_each(|(name, amount)| running.set(name, amount));
    overhead.iter().for_each(|overhead| running.add(&overhead.clone().bounded()));
    running = running.bounded();
    running.set("pods", Quantity::ONE);
    running
}
