//! The cluster that a simulation and all its forks began with, and its indexes. Each is made when it is first needed.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;

use super::node_info::{NodeId, NodeInfo};
use super::node_shapes::NodeShapes;
use super::placed_pods::{Placed, PlacedPods};
use super::spread::Domains;
use crate::cluster::{Allocation, ClusterState, DeviceId, Node, PersistentVolume, Pod, ResourceSlice};

pub(super) struct Start<'a> {
    pub cluster: &'a ClusterState,
    pub nodes: Vec<NodeInfo<'a>>,
    pub ids: HashMap<&'a str, NodeId>,
    pub shapes: NodeShapes<'a>,
    pub steps: Cell<usize>,
    /// Those of a spread constraint while no node is relabelled, by a hash of all that decides them.
    pub domains: RefCell<HashMap<u64, Rc<Domains>>>,
    placed: OnceCell<PlacedPods>,
    repelling: OnceCell<PlacedPods>,
    daemon_pods: OnceCell<Vec<Pod>>,
    attached: OnceCell<HashMap<&'a str, Vec<&'a PersistentVolume>>>,
    slices: OnceCell<HashMap<Option<&'a str>, Vec<&'a ResourceSlice>>>,
    allocations: OnceCell<HashMap<DeviceId, &'a Allocation>>,
}

impl<'a> Start<'a> {
    pub fn new(cluster: &'a ClusterState, nodes: &[&'a Node]) -> Self {
        let numbered = || nodes.iter().copied().zip((0..).map(NodeId));
        let info = |(node, id)| NodeInfo { id, node: Cow::Borrowed(node), pods: Cow::Borrowed(cluster.pods.on(node)) };
        Self {
            cluster,
            nodes: numbered().map(info).collect(),
            ids: numbered().map(|(node, id)| (&*node.name, id)).collect(),
            shapes: NodeShapes::new(nodes.iter().copied()),
            steps: Cell::new(0),
            domains: RefCell::default(),
            placed: OnceCell::new(),
            repelling: OnceCell::new(),
            daemon_pods: OnceCell::new(),
            attached: OnceCell::new(),
            slices: OnceCell::new(),
            allocations: OnceCell::new(),
        }
    }

    pub fn placed(&self) -> &PlacedPods {
        self.placed.get_or_init(|| self.file(|_| true))
    }

    /// Only those with anti-affinity. Every pod needs these, and few need all.
    pub fn repelling(&self) -> &PlacedPods {
        self.repelling.get_or_init(|| self.file(|pod| pod.class.repels_pods))
    }

    fn file(&self, is_wanted: impl Fn(&Pod) -> bool) -> PlacedPods {
        let mut placed = PlacedPods::default();
        for pod in self.cluster.pods.iter().filter(|pod| is_wanted(pod)) {
            if let Some(&node) = pod.node.as_deref().and_then(|name| self.ids.get(name)) {
                placed.add(Placed { pod: pod.clone(), node });
            }
        }
        placed
    }

    /// One of each DaemonSet.
    pub fn daemon_pods(&self) -> &[Pod] {
        let daemon_sets = || self.cluster.owners.daemon_sets();
        self.daemon_pods.get_or_init(|| daemon_sets().filter_map(|owner| self.cluster.next_pod_of(owner)).collect())
    }

    /// By their VolumeAttachments, which outlast their pods for a moment.
    pub fn volumes_attached_to(&self, node: &Node) -> &[&'a PersistentVolume] {
        let by_node = self.attached.get_or_init(|| {
            let (storage, mut by_node) = (&self.cluster.storage, HashMap::<_, Vec<_>>::default());
            for (node, volume) in storage.attachments.values().filter_map(|attachment| attachment.ends()) {
                by_node.entry(node).or_default().extend(storage.volumes.named(volume).map(|volume| &**volume));
            }
            by_node
        });
        by_node.get(&*node.name).map_or(&[], Vec::as_slice)
    }

    /// The current slices of one node, or with `None` those that are no one node's.
    pub fn slices_of(&self, node: Option<NodeId>) -> &[&'a ResourceSlice] {
        let by_node = self.slices.get_or_init(|| {
            let (slices, mut latest) = (&self.cluster.devices.slices, HashMap::<_, i64>::default());
            for slice in slices.values() {
                let generation = latest.entry((&slice.driver, &slice.pool.name)).or_default();
                *generation = slice.pool.generation.max(*generation);
            }
            let mut by_node = HashMap::<_, Vec<_>>::default();
            for slice in
                slices.values().filter(|slice| slice.pool.generation == latest[&(&slice.driver, &slice.pool.name)])
            {
                by_node.entry(slice.node.as_deref()).or_default().push(&**slice);
            }
            by_node
        });
        let name = node.and_then(|id| self.ids.get_key_value(&*self.nodes[id.0].node.name)).map(|(name, _)| *name);
        by_node.get(&name).map_or(&[], Vec::as_slice)
    }

    pub fn allocation_of(&self, device: DeviceId) -> Option<&'a Allocation> {
        let by_device = self.allocations.get_or_init(|| {
            let allocations = self.cluster.devices.claims.values().filter_map(|claim| claim.allocation.as_ref());
            allocations
                .flat_map(|allocation| allocation.devices.iter().map(move |&device| (device, allocation)))
                .collect()
        });
        by_device.get(&device).copied()
    }
}
