//! kube-scheduler's filters, a file for each plugin.
//!
//! Each has a `prepare`, which looks at the pod and the whole cluster once, as the scheduler's PreFilter does. That returns
//! the test for one node, or `None` if the plugin has nothing to say of this pod.

mod dynamic_resources;
mod findings;
mod inter_pod_affinity;
pub(super) mod node_affinity;
mod node_ports;
mod node_resources_fit;
mod node_volume_limits;
mod pod_topology_spread;
pub(super) mod taint_toleration;
mod unknowns;
mod volume_binding;
mod volume_restrictions;
mod volume_zone;

use std::sync::Arc;

pub(super) use findings::Findings;

use super::node_info::{NodeId, NodeInfo};
use super::simulation::Simulation;
use super::verdict::{NoFit, Verdict};
use crate::cluster::{DeviceId, Kind, Node, Pod};

type Filter<'f> = Box<dyn Fn(&NodeInfo, &mut Findings) + 'f>;
type Prepare = for<'f, 'a> fn(&'f Simulation<'a>, &'f Pod) -> Option<Filter<'f>>;

/// The quickest first, since a search leaves a node at its first failure.
const PLUGINS: [Prepare; 12] = [
    node_resources_fit::prepare,
    node_affinity::prepare,
    taint_toleration::prepare,
    node_ports::prepare,
    inter_pod_affinity::prepare,
    pod_topology_spread::prepare,
    volume_restrictions::prepare,
    volume_zone::prepare,
    volume_binding::prepare,
    node_volume_limits::prepare,
    dynamic_resources::prepare,
    unknowns::prepare,
];

/// What the filters of volumes read.
const STORAGE: [Kind; 7] = [
    Kind::PersistentVolumeClaim,
    Kind::PersistentVolume,
    Kind::StorageClass,
    Kind::CsiNode,
    Kind::CsiDriver,
    Kind::CsiStorageCapacity,
    Kind::VolumeAttachment,
];

/// What a placed pod has taken, beside room on its node.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Reserved {
    Volume(Box<str>),
    Device(DeviceId),
}

/// What the pod takes if it is placed on the node.
pub(super) fn reserve(simulation: &Simulation, pod: &Pod, node: &NodeInfo) -> Vec<Reserved> {
    [volume_binding::reserve(simulation, pod, node), dynamic_resources::reserve(simulation, pod, node)].concat()
}

/// All filters, prepared for one pod.
pub struct Filters<'f, 'a> {
    simulation: &'f Simulation<'a>,
    pod: &'f Pod,
    /// The plugins that have something to say, each with its test.
    filters: Vec<(Prepare, Filter<'f>)>,
}

impl<'f, 'a> Filters<'f, 'a> {
    pub(super) fn new(simulation: &'f Simulation<'a>, pod: &'f Pod) -> Self {
        Self::of(PLUGINS.into_iter(), simulation, pod)
    }

    fn of(plugins: impl Iterator<Item = Prepare>, simulation: &'f Simulation<'a>, pod: &'f Pod) -> Self {
        let filters = plugins.filter_map(|prepare| Some((prepare, prepare(simulation, pod)?)));
        Self { simulation, pod, filters: filters.collect() }
    }

    /// With the reasons of every filter that fails.
    pub fn verdict(&self, node: NodeId) -> Verdict {
        let info = self.simulation.info(node);
        info.map_or(Verdict::Fails(Vec::new()), |info| self.check(info, Findings::with_reasons()))
    }

    /// With no reasons for a failure. The node may be one that the simulation does not have so.
    pub(crate) fn quick_verdict(&self, node: &NodeInfo) -> Verdict {
        self.check(node, Findings::without_reasons())
    }

    /// The first of the nodes that the pod fits, and that is wanted.
    pub(crate) fn first(
        &self,
        nodes: impl IntoIterator<Item = NodeId>,
        is_wanted: impl Fn(&Node) -> bool,
    ) -> Result<NodeId, NoFit> {
        let mut otherwise = NoFit::Fails;
        for info in nodes.into_iter().filter_map(|node| self.simulation.info(node)) {
            match self.quick_verdict(info) {
                Verdict::Fits if is_wanted(&info.node) => return Ok(info.id),
                Verdict::Unknown(unknown) if otherwise == NoFit::Fails && is_wanted(&info.node) => {
                    otherwise = NoFit::Unknown(info.id, unknown);
                }
                _ => {}
            }
        }
        Err(otherwise)
    }

    /// The pod must pass both with and without the pods for which room is held there, since those may never come.
    /// As in the scheduler, they hold no free volume or device, and a plugin that has nothing to say without them is not
    /// asked again.
    fn check(&self, node: &NodeInfo, mut findings: Findings) -> Verdict {
        self.run(node, &mut findings);
        let goes_first = |other: &&Arc<Pod>| other.class.priority >= self.pod.class.priority && !other.is(self.pod);
        if !findings.is_settled() && node.pods.nominated.iter().any(|other| goes_first(&other)) {
            let (mut simulation, mut node) = (self.simulation.fork(), node.clone());
            for nominated in Vec::from_iter(node.pods.nominated.iter().filter(goes_first).cloned()) {
                node.pods.to_mut().bind(nominated.clone());
                simulation.add_pod(nominated, node.id);
            }
            let plugins = self.filters.iter().map(|(prepare, _)| *prepare);
            Filters::of(plugins, &simulation, self.pod).run(&node, &mut findings);
        }
        findings.into_verdict()
    }

    fn run(&self, node: &NodeInfo, findings: &mut Findings) {
        self.simulation.count_steps(1);
        for (_, filter) in &self.filters {
            filter(node, findings);
            if findings.is_settled() {
                return;
            }
        }
    }
}
