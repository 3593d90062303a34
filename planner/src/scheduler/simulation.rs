//! A cluster that can be forked, changed and thrown away.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::filters::{Filters, Reserved, reserve};
use super::fit::Fit;
use super::node_info::{NodeId, NodeInfo};
use super::node_shapes::NodeShapes;
use super::placed_pods::{Placed, PlacedPods};
use super::start::Start;
use super::verdict::NoFit;
use crate::cluster::{ClusterState, Node, PersistentVolume, Pod};
use crate::k8s::{Key, NODE_TAINT_PREFIX, SchedulingSpec, Taint, Uid};

type TaintTest<'a> = Rc<dyn Fn(&Taint, &Node) -> bool + 'a>;

/// It keeps only its changes, so a fork costs next to nothing.
pub struct Simulation<'a> {
    pub(super) start: Rc<Start<'a>>,
    /// Those of each simulation that it was forked from, and last its own.
    changes: Vec<Rc<Changes<'a>>>,
    ignores: TaintTest<'a>,
}

#[derive(Clone, Default)]
struct Changes<'a> {
    /// `None` for a node that was removed.
    nodes: HashMap<NodeId, Option<NodeInfo<'a>>>,
    relabelled: BTreeSet<NodeId>,
    placed: PlacedPods,
    removed: HashSet<Uid>,
    reserved: HashSet<Reserved>,
}

/// What a cluster's records do not show of simulated pods: the volumes and devices that they have taken or given back.
#[derive(Default)]
pub(crate) struct Taken {
    released: HashSet<Uid>,
    reserved: HashSet<Reserved>,
}

impl Taken {
    /// For a pod that has ended.
    pub fn release(&mut self, pod: &Pod) {
        self.released.extend((pod.node.is_some() && !pod.class.device_claims.is_empty()).then_some(pod.uid));
    }
}

impl<'a> Simulation<'a> {
    pub fn new(cluster: &'a ClusterState) -> Self {
        Self::of_nodes(cluster, &Vec::from_iter(cluster.nodes.iter().map(Arc::as_ref)))
    }

    /// As if PackLeft had closed no node, since the controller opens one as soon as a pod waits for it.
    pub(crate) fn with_packed_nodes_open(cluster: &'a ClusterState) -> Self {
        Self::new(cluster).ignoring_taints(|taint, node| cluster.catalog.lifts_on_demand(taint, node))
    }

    /// With these in place of the cluster's nodes.
    pub(crate) fn of_nodes(cluster: &'a ClusterState, nodes: &[&'a Node]) -> Self {
        Self {
            start: Rc::new(Start::new(cluster, nodes)),
            changes: vec![Rc::default()],
            ignores: Rc::new(|_, _| false),
        }
    }

    /// As if no node had these taints, which valet would lift for a pod.
    pub(crate) fn ignoring_taints(self, ignores: impl Fn(&Taint, &Node) -> bool + 'a) -> Self {
        Self { ignores: Rc::new(ignores), ..self }
    }

    /// A copy, whose changes this one does not see.
    pub fn fork(&self) -> Self {
        let changes = self.changes.iter().cloned().chain([Rc::default()]).collect();
        Self { start: self.start.clone(), changes, ignores: self.ignores.clone() }
    }

    /// The filters for one pod, which can then be asked about any node.
    pub fn filters<'f>(&'f self, pod: &'f Pod) -> Filters<'f, 'a> {
        Filters::new(self, pod)
    }

    /// A node that the pod fits.
    pub fn find(&self, pod: &Pod) -> Result<NodeId, NoFit> {
        self.find_where(pod, |_| true)
    }

    /// The same among the nodes that are wanted.
    pub(crate) fn find_where(&self, pod: &Pod, is_wanted: impl Fn(&Node) -> bool) -> Result<NodeId, NoFit> {
        self.filters(pod).first(self.passing_labels(pod).into_iter().chain(self.relabelled()), is_wanted)
    }

    /// The nodes whose labels and taints, as they were at the start, allow the pod and its volumes.
    pub(crate) fn passing_labels(&self, pod: &Pod) -> Vec<NodeId> {
        self.passing(pod, |fit, node| fit.ignoring_taints(&|taint| self.ignores(taint, node)).fits(node))
    }

    /// A quick test, which is false only for nodes that labels, taints or volumes rule out.
    pub(crate) fn may_use(&self, pod: &Pod) -> impl Fn(NodeId) -> bool + use<> {
        self.among_or_relabelled(self.passing_labels(pod))
    }

    /// The same for nodes that would be given this label, and whose taints might change with it.
    pub(crate) fn may_use_labelled(
        &self,
        pod: &Pod,
        key: &str,
        value: Option<&str>,
    ) -> impl Fn(NodeId) -> bool + use<> {
        let fits = |fit: Fit, node: &Node| fit.with_label(key, value).ignoring_taints(&|_| true).fits(node);
        self.among_or_relabelled(self.passing(pod, fits))
    }

    /// Most nodes are alike, so one is tested for hundreds.
    fn passing(&self, pod: &Pod, passes: impl Fn(Fit, &Node) -> bool) -> Vec<NodeId> {
        let (spec, volumes) = (&*pod.class.spec, self.cluster().storage.limiting(pod));
        let shapes = self.shapes().for_all([spec], &volumes, []);
        self.count_steps(shapes.count());
        shapes.choose(|node| passes(Fit::new(spec).with_volumes(&volumes), node)).positions().map(NodeId).collect()
    }

    fn among_or_relabelled(&self, nodes: Vec<NodeId>) -> impl Fn(NodeId) -> bool + use<> {
        let mut is_among = vec![false; self.start.nodes.len()];
        nodes.into_iter().chain(self.relabelled()).for_each(|node| is_among[node.0] = true);
        move |node| is_among[node.0]
    }

    /// False if the pod would fit there only once others have been preempted.
    pub(crate) fn may_have_room(&self, info: &NodeInfo, pod: &Pod) -> bool {
        let free = info.pods.free_of(&info.node);
        let is_met = |(resource, amount)| free.get(resource) >= amount || self.cluster().devices.provide(resource);
        free.covers(&pod.requests) || pod.requests.iter().all(is_met)
    }

    /// Whether the node is available, and such a pod may use it if it has room.
    pub(crate) fn allows(&self, spec: &SchedulingSpec, volumes: &[Arc<PersistentVolume>], node: &Node) -> bool {
        let is_ignored = |taint: &Taint| self.ignores(taint, node);
        node.is_available() && Fit::new(spec).with_volumes(volumes).ignoring_taints(&is_ignored).fits(node)
    }

    /// The nodes of which that is true.
    pub(crate) fn allowed(&self, pod: &Pod) -> Vec<&NodeInfo<'a>> {
        let volumes = self.cluster().storage.limiting(pod);
        self.count_steps(self.start.nodes.len());
        let nodes = self.start.nodes.iter().filter_map(|info| self.info(info.id));
        nodes.filter(|info| self.allows(&pod.class.spec, &volumes, &info.node)).collect()
    }

    /// Binds the pod to the node, whether it fits or not.
    pub fn place(&mut self, pod: impl Into<Arc<Pod>>, node: NodeId) {
        let pod = pod.into();
        let reserved = self.info(node).map(|info| reserve(self, &pod, info)).unwrap_or_default();
        self.own().reserved.extend(reserved);
        self.add_pod(pod, node);
    }

    /// The same, but it takes no free volume and no device.
    pub(super) fn add_pod(&mut self, pod: Arc<Pod>, node: NodeId) {
        if let Some(info) = self.info_mut(node) {
            info.pods.to_mut().bind(pod.clone());
            self.own().placed.add(Placed { pod, node });
        }
    }

    /// Takes away a pod of the cluster, with the room that it has or that is held for it.
    pub fn remove(&mut self, pod: &Pod) {
        let node = pod.node.as_deref().or(pod.nominated_node()).and_then(|name| self.id_of(name));
        if let Some(info) = node.and_then(|node| self.info_mut(node)) {
            info.pods.to_mut().remove(pod);
        }
        self.own().placed.remove(pod);
        self.own().removed.insert(pod.uid);
    }

    /// Has the pod begin to stop. It keeps its room, and no longer counts for spread.
    pub(crate) fn evict(&mut self, pod: &Pod) {
        self.remove(pod);
        if let Some(node) = pod.node.as_deref().and_then(|name| self.id_of(name)) {
            self.add_pod(Arc::new(pod.terminating()), node);
        }
    }

    /// Takes away the node, and the pods on it.
    pub fn remove_node(&mut self, node: NodeId) {
        let pods = self.info(node).map(|info| info.pods.bound.clone()).unwrap_or_default();
        pods.iter().for_each(|pod| self.remove(pod));
        self.own().nodes.insert(node, None);
        self.own().relabelled.insert(node);
    }

    /// Gives a node the labels and taints of `relabelled`, and the DaemonSet pods that those attract.
    pub fn relabel(&mut self, node: NodeId, relabelled: Node) {
        let gained = self.daemon_pods_gained(node, self.info(node).map(|info| &*info.node), &relabelled);
        self.info_mut(node).into_iter().for_each(|info| info.node = Cow::Owned(relabelled.clone()));
        self.own().relabelled.insert(node);
        gained.into_iter().for_each(|pod| self.place(pod, node));
    }

    /// The node as it would be after [`Self::relabel`].
    pub(crate) fn as_relabelled(&self, node: NodeId, relabelled: Node) -> Option<NodeInfo<'a>> {
        let (before, mut pods) = self.info(node).map(|info| (&*info.node, info.pods.clone()))?;
        self.daemon_pods_gained(node, Some(before), &relabelled)
            .into_iter()
            .for_each(|pod| pods.to_mut().bind(Arc::new(pod)));
        Some(NodeInfo { id: node, node: Cow::Owned(relabelled), pods })
    }

    /// `before` is `None` for a new node. Those that it would lose are left in place, since they take a while to stop.
    pub(crate) fn daemon_pods_gained(&self, node: NodeId, before: Option<&Node>, after: &Node) -> Vec<Pod> {
        let Some(info) = self.info(node) else { return Vec::new() };
        let owner = |pod: &Pod| pod.class.owner.as_ref().map(|owner| (owner.kind.clone(), owner.name.clone()));
        let is_there = |pod: &Pod| {
            let mut others = info.pods.bound.iter();
            others.any(|other| other.class.namespace == pod.class.namespace && owner(other) == owner(pod))
        };
        self.count_steps(self.start.daemon_pods().len());
        let is_gained = |pod: &&Pod| self.runs_on(pod, after) && !before.is_some_and(|node| self.runs_on(pod, node));
        self.start.daemon_pods().iter().filter(is_gained).filter(|pod| !is_there(pod)).cloned().collect()
    }

    /// Whether a DaemonSet of such pods makes one for the node.
    pub(crate) fn runs_on(&self, pod: &Pod, node: &Node) -> bool {
        let is_tolerated = |taint: &Taint| taint.key.starts_with(NODE_TAINT_PREFIX) || self.ignores(taint, node);
        Fit::new(&pod.class.spec).ignoring_taints(&is_tolerated).fits(node)
    }

    /// Goes on from an earlier simulation, whose placed pods are in the cluster now.
    pub(crate) fn after(mut self, Taken { released, reserved }: Taken) -> Self {
        (self.own().removed, self.own().reserved) = (released, reserved);
        self
    }

    pub(crate) fn into_taken(mut self) -> Taken {
        let Changes { removed, reserved, .. } = std::mem::take(self.own());
        Taken { released: removed, reserved }
    }

    /// Those that have not been removed.
    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.start.nodes.iter().filter_map(|info| Some((info.id, &*self.info(info.id)?.node)))
    }

    pub fn id_of(&self, node: &str) -> Option<NodeId> {
        self.start.ids.get(node).copied()
    }

    /// How many nodes and pods it and its forks have looked at.
    pub(crate) fn steps(&self) -> usize {
        self.start.steps.get()
    }

    pub(crate) fn count_steps(&self, steps: usize) {
        self.start.steps.update(|sum| sum + steps);
    }

    /// Of the nodes as they were at the start.
    pub(crate) fn shapes(&self) -> &NodeShapes<'a> {
        &self.start.shapes
    }

    pub(crate) fn info(&self, node: NodeId) -> Option<&NodeInfo<'a>> {
        match self.changes.iter().rev().find_map(|changes| changes.nodes.get(&node)) {
            Some(changed) => changed.as_ref(),
            None => self.start.nodes.get(node.0),
        }
    }

    fn info_mut(&mut self, node: NodeId) -> Option<&mut NodeInfo<'a>> {
        if !self.own().nodes.contains_key(&node) {
            let inherited = self.info(node).cloned();
            self.own().nodes.insert(node, inherited);
        }
        self.own().nodes.get_mut(&node)?.as_mut()
    }

    fn own(&mut self) -> &mut Changes<'a> {
        let last = self.changes.len() - 1;
        Rc::make_mut(&mut self.changes[last])
    }
}

/// What the filters read.
impl<'a> Simulation<'a> {
    pub(super) fn cluster(&self) -> &'a ClusterState {
        self.start.cluster
    }

    pub(super) fn ignores(&self, taint: &Taint, node: &Node) -> bool {
        (self.ignores)(taint, node)
    }

    /// The nodes that have been relabelled or removed.
    pub(super) fn relabelled(&self) -> impl Iterator<Item = NodeId> {
        self.changes.iter().flat_map(|changes| &changes.relabelled).copied()
    }

    pub(super) fn has_removed(&self, pod: Uid) -> bool {
        self.changes.iter().any(|changes| changes.removed.contains(&pod))
    }

    pub(super) fn is_reserved(&self, wanted: &Reserved) -> bool {
        self.changes.iter().any(|changes| changes.reserved.contains(wanted))
    }

    pub(super) fn pods_in(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<&Placed> {
        self.placed(self.start.placed(), |pods| {
            Vec::from_iter(pods.by_namespace.iter().filter(|(name, _)| is_wanted(name)).map(|(_, pods)| pods))
        })
    }

    pub(super) fn pods_using(&self, claim: &Key) -> Vec<&Placed> {
        self.placed(self.start.placed(), |pods| Vec::from_iter(pods.by_claim.get(claim)))
    }

    /// Those with anti-affinity that may reach the namespace.
    pub(super) fn pods_repelling(&self, namespace: &str) -> Vec<&Placed> {
        self.placed(self.start.repelling(), |pods| {
            Vec::from_iter(pods.repelling.get(namespace).into_iter().chain([&pods.repelling_widely]))
        })
    }

    /// The pods of these lists, from the start and from each fork's changes, unless a later one has removed them.
    fn placed<'s>(
        &'s self,
        start: &'s PlacedPods,
        lists: impl Fn(&PlacedPods) -> Vec<&Vec<Placed>>,
    ) -> Vec<&'s Placed> {
        let mut found = Vec::from_iter(lists(start).into_iter().flatten());
        for changes in &self.changes {
            if !changes.removed.is_empty() {
                found.retain(|placed| !changes.removed.contains(&placed.pod.uid));
            }
            found.extend(lists(&changes.placed).into_iter().flatten());
        }
        self.count_steps(found.len());
        found
    }
}
