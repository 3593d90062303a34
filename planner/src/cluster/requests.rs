//! A pod's requests, as the scheduler counts them.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use crate::k8s::condition::RawCondition;
use crate::k8s::{HostPort, Quantity, Resources};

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
    container_port: Option<u16>,
    host_port: Option<u16>,
    protocol: Option<Box<str>>,
    #[serde(rename = "hostIP")]
    host_ip: Option<Box<str>>,
}

#[derive(Deserialize)]
#[serde(from = "RequestsAndLimits")]
pub(super) struct RawResources {
    /// A list takes less memory than a map, and a pod can have thousands of containers.
    requests: Box<[(String, Quantity)]>,
}

#[derive(Deserialize)]
struct RequestsAndLimits {
    requests: Option<BTreeMap<String, Quantity>>,
    limits: Option<BTreeMap<String, Quantity>>,
}

/// A limit stands in for a request that is left out. The API server copies it for a pod, but not for a template.
impl From<RequestsAndLimits> for RawResources {
    fn from(RequestsAndLimits { requests, limits }: RequestsAndLimits) -> Self {
        let mut amounts = limits.unwrap_or_default();
        amounts.extend(requests.unwrap_or_default());
        Self { requests: amounts.into_iter().collect() }
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RawStatus {
    pub phase: Option<String>,
    pub conditions: Option<Vec<RawCondition>>,
    pub nominated_node_name: Option<Box<str>>,
    container_statuses: Option<Vec<RawContainer>>,
    init_container_statuses: Option<Vec<RawContainer>>,
}

fn requests(resources: &Option<RawResources>) -> impl Iterator<Item = (&String, Quantity)> {
    resources.iter().flat_map(|it| &it.requests).map(|(name, amount)| (name, *amount))
}

fn bounded_requests(resources: &Option<RawResources>) -> Resources {
    requests(resources).collect::<Resources>().bounded()
}

impl RawContainer {
    /// On the host's network, every port is one.
    pub fn host_ports(&self, on_host_network: bool) -> impl Iterator<Item = HostPort> {
        self.ports.iter().flatten().filter_map(move |port| {
            let number = port.host_port.filter(|number| *number > 0);
            let number = number.or(port.container_port.filter(|_| on_host_network))?;
            Some(HostPort::new(number, port.protocol.as_deref(), port.host_ip.as_deref()))
        })
    }

    /// For an init container: whether it goes on running.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy.as_deref() == Some("Always")
    }

    /// The resources of which it asks for more than zero.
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
        if init.is_sidecar() {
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
