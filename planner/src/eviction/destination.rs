//! Finds a node for a replacement, as the scheduler's filters would, and counts the moves that are under way.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use valet_api::keys::{ASSIGNMENT_PREFIX, LEAVING_PREFIX};

use super::blocker::Blocker;
use super::neighbours::{Neighbours, Relations, Replaced};
use super::view::EvictionView;
use crate::admission::of_spec;
use crate::catalog::{Catalog, Group, Keys};
use crate::drift::Replacement;
use crate::k8s::{
    Fit, NODE_TAINT_PREFIX, Node, NodeShapes, Operator, PersistentVolume, Pod, Resources, SchedulingSpec, Taint, Uid,
    stable_hash,
};
use crate::pools::{self, Headroom, Snapshot};

/// Each list of nodes may take 60 kB.
const REMEMBERED_LISTS: usize = 64;

/// A node by position, and the elastic pool that has to take it first.
#[derive(Clone, Copy)]
pub(super) struct Destination {
    node: usize,
    pool: Option<usize>,
}

/// The nodes that some labels and taints allow.
struct Allowed {
    /// Whether they are available or not.
    all: Vec<u32>,
    available: Vec<u32>,
}

/// What was worked out for the last class of pods.
struct LastClass<'a> {
    replacement: Rc<Replacement<'a>>,
    allowed: Rc<Allowed>,
    relations: Rc<Relations>,
    /// Requests that no node has room for.
    too_large: Option<Arc<Resources>>,
    /// Where in `allowed.available` the last search ended.
    cursor: usize,
}

pub(super) struct Destinations<'a> {
    view: EvictionView<'a>,
    positions: HashMap<&'a str, usize>,
    shapes: NodeShapes<'a>,
    /// For each node, once it has been asked for.
    room: Vec<Option<Resources>>,
    moved: HashMap<Uid, usize>,
    /// The nodes that elastic pools will take for those moves, each with its pool.
    taken: HashMap<usize, usize>,
    /// By a hash of the labels and taints asked for.
    allowed: HashMap<u64, Rc<Allowed>>,
    last: Option<LastClass<'a>>,
    offered: OnceCell<BTreeSet<&'a str>>,
    headroom: OnceCell<Vec<Headroom>>,
    neighbours: OnceCell<Neighbours<'a>>,
    /// About how many nanoseconds it has taken so far.
    pub work: usize,
}

/// The controller opens a node that PackLeft has closed, as soon as a pod waits for it.
fn is_opened_on_demand(catalog: &Catalog, taint: &Taint, node: &Node) -> bool {
    Keys::packing_group_of(taint, node).and_then(|name| catalog.group(name)).is_some_and(|it| it.is_moving_nodes())
}

/// A node's condition or a cordon is no part of where the rules let a pod go.
fn fits_once_available(catalog: &Catalog, fit: Fit, node: &Node) -> bool {
    let is_passing = |it: &Taint| it.key.starts_with(NODE_TAINT_PREFIX) || Keys::packing_group_of(it, node).is_some();
    let is_awaited = |it: &Taint| catalog.groups().any(|group| group.layout.startup_taint.as_ref() == Some(&it.key));
    fit.ignoring_taints(&|taint| is_passing(taint) || is_awaited(taint)).fits(node)
}

fn fits_now(catalog: &Catalog, spec: &SchedulingSpec, node: &Node) -> bool {
    node.is_available() && Fit::new(spec).ignoring_taints(&|taint| is_opened_on_demand(catalog, taint, node)).fits(node)
}

/// Whether the labels of the node and the taints of its pools allow such a pod.
pub(super) fn pools_allow(catalog: &Catalog, spec: &SchedulingSpec, node: &Node) -> bool {
    Fit::new(spec).ignoring_taints(&|taint| !is_a_pools(catalog, taint)).fits(node)
}

fn is_a_pools(catalog: &Catalog, taint: &Taint) -> bool {
    taint.key.starts_with(LEAVING_PREFIX) || catalog.group_of_key(&taint.key).is_some()
}

impl<'a> Destinations<'a> {
    pub fn new(view: EvictionView<'a>) -> Self {
        let nodes = view.cluster.nodes;
        Self {
            view,
            positions: nodes.iter().enumerate().map(|(at, node)| (&*node.name, at)).collect(),
            shapes: NodeShapes::new(nodes),
            room: vec![None; nodes.len()],
            moved: HashMap::default(),
            taken: HashMap::default(),
            allowed: HashMap::default(),
            last: None,
            offered: OnceCell::new(),
            headroom: OnceCell::new(),
            neighbours: OnceCell::new(),
            work: 0,
        }
    }

    /// `stays`: the pod runs until its replacement is Ready.
    pub fn find(&mut self, pod: &Pod, replacement: &Rc<Replacement<'a>>, stays: bool) -> Result<Destination, Blocker> {
        let admitted = replacement.admitted.as_ref().map_err(|refusal| Blocker::Refused(refusal.clone()))?;
        let (view, volumes) = (self.view, self.view.volumes.limiting(pod.lasting_claims()));
        let (catalog, nodes) = (view.cluster.catalog, view.cluster.nodes);
        let mut class = self.last.take().filter(|last| Rc::ptr_eq(&last.replacement, replacement));
        let class = class.take().unwrap_or_else(|| self.begin_class(pod, replacement, admitted));
        let (class, requests) = (self.last.insert(class), &pod.requests);
        let offered =
            self.offered.get_or_init(|| nodes.iter().flat_map(|it| it.allocatable.iter()).map(|it| it.0).collect());
        let requests = requests.without_extended(|name| offered.contains(name));

        let neighbours = self.neighbours.get_or_init(|| Neighbours::new(view, &self.positions));
        let (relations, allowed) = (class.relations.clone(), class.allowed.clone());
        let replaced = Replaced { pod, admitted, stays, moved: &self.moved };
        let open = neighbours.open_nodes(&relations, replaced, &mut self.work);
        let reaches = |node: &Node| volumes.iter().all(|volume| volume.is_reached_from(node));
        let mut takes = |at: usize, node: &Node| {
            self.work += open.price() + 100 * volumes.len();
            self.room[at].get_or_insert_with(|| view.usage.room(node)).covers(&requests)
                && reaches(node)
                && open.contains(at, node)
        };

        let is_like_its_class = volumes.is_empty() && relations.is_empty();
        if !(is_like_its_class && class.too_large.as_ref() == Some(&pod.requests)) {
            let from_cursor = (class.cursor..allowed.available.len()).chain(0..class.cursor);
            let mut found = from_cursor.map(|step| (step, allowed.available[step] as usize));
            if let Some((step, node)) = found.find(|&(_, at)| !self.taken.contains_key(&at) && takes(at, &nodes[at])) {
                class.cursor = step;
                return Ok(Destination { node, pool: None });
            }
            class.too_large = Some(pod.requests.clone());
        }

        let (mut has_node, mut has_volumes) = (!allowed.all.is_empty(), false);
        for (pool, headroom) in self.headroom.get_or_init(|| headroom(view)).iter().enumerate() {
            let may_grow = self.taken.values().filter(|&&taker| taker == pool).count() < headroom.count;
            for node in headroom.nodes.iter().filter(|node| fits_now(catalog, admitted, node)) {
                let at = self.positions[&*node.name];
                if self.taken.get(&at).map_or(may_grow, |&taker| taker == pool) && takes(at, node) {
                    return Ok(Destination { node: at, pool: Some(pool) });
                }
                (has_node, has_volumes) = (true, has_volumes || reaches(node));
            }
        }
        if has_volumes || allowed.all.iter().any(|&at| reaches(&nodes[at as usize])) {
            return Err(Blocker::NoRoom);
        }
        self.work += nodes.len() * 100;
        Err(self.dead_end(replacement, admitted, &volumes, has_node.then_some(&allowed.all)))
    }

    fn begin_class(
        &mut self,
        pod: &Pod,
        replacement: &Rc<Replacement<'a>>,
        admitted: &SchedulingSpec,
    ) -> LastClass<'a> {
        let (view, constraints) = (self.view, admitted.node_constraints());
        let catalog = view.cluster.catalog;
        if self.allowed.len() >= REMEMBERED_LISTS {
            self.allowed.clear();
        }
        let allowed = self.allowed.entry(stable_hash(&constraints)).or_insert_with(|| {
            let shapes = self.shapes.for_specs([admitted]);
            let may_fit = |node: &Node| fits_once_available(catalog, Fit::new(admitted), node);
            let all = shapes.positions(may_fit);
            let available = shapes.positions(|node| may_fit(node) && fits_now(catalog, admitted, node));
            self.work += shapes.work + shapes.count() * of_spec(&constraints) / 4 + 4 * all.len();
            Rc::new(Allowed { all, available })
        });
        let neighbours = self.neighbours.get_or_init(|| Neighbours::new(view, &self.positions));
        let relations = Rc::new(neighbours.relations(pod, admitted, &mut self.work));
        LastClass { replacement: replacement.clone(), allowed: allowed.clone(), relations, too_large: None, cursor: 0 }
    }

    /// Why no node would do, whatever its room. `allowed` are the nodes that only fail a volume, if there are any.
    fn dead_end(
        &self,
        replacement: &Replacement,
        admitted: &SchedulingSpec,
        volumes: &[PersistentVolume],
        allowed: Option<&Vec<u32>>,
    ) -> Blocker {
        let (catalog, nodes, own) = (self.view.cluster.catalog, self.view.cluster.nodes, &replacement.incoming);
        let is_not_foreign = |it: &Taint| is_a_pools(catalog, it) || it.key.starts_with(NODE_TAINT_PREFIX);
        let fits_by_itself = |node: &Node| {
            let is_ignored = |taint: &Taint| is_not_foreign(taint) || Keys::packing_group_of(taint, node).is_some();
            Fit::new(own).with_volumes(volumes).ignoring_taints(&is_ignored).fits(node)
        };
        let mut own_keys = own.node_selector.keys().chain(own.requirements().map(|it| &it.key));
        let by_valet = own_keys.any(|key| key.starts_with(ASSIGNMENT_PREFIX)) || nodes.iter().any(fits_by_itself);
        if let Some(allowed) = allowed {
            let is_out_of_reach =
                |it: &&PersistentVolume| !allowed.iter().any(|&at| it.is_reached_from(&nodes[at as usize]));
            let volume = volumes.iter().find(is_out_of_reach).or(volumes.first());
            return Blocker::Volume { name: volume.map(|it| it.name.clone()).unwrap_or_default(), by_valet };
        }
        match catalog.groups().find(|group| needs_empty_pool(admitted, group, nodes)) {
            Some(group) => Blocker::EmptyPool(group.name.to_string()),
            None => Blocker::NoNode { by_valet },
        }
    }

    /// Sets room aside for a pod like this one.
    pub fn reserve(&mut self, pod: &Pod, Destination { node, pool }: Destination) {
        self.room_on(node).subtract(&pod.requests);
        self.taken.extend(pool.map(|pool| (node, pool)));
    }

    /// The same, and other pods meet this one there.
    pub fn relocate(&mut self, pod: &Pod, destination: Destination) {
        self.reserve(pod, destination);
        self.moved.insert(pod.uid, destination.node);
    }

    /// Frees the room that the pod has now, for looking beyond the end of its move.
    pub fn vacate(&mut self, pod: &Pod) {
        if let Some(&at) = pod.node.as_deref().and_then(|name| self.positions.get(name)) {
            self.room_on(at).add(&pod.requests);
            self.last.iter_mut().for_each(|last| last.too_large = None);
        }
    }

    fn room_on(&mut self, at: usize) -> &mut Resources {
        self.room[at].get_or_insert_with(|| self.view.usage.room(&self.view.cluster.nodes[at]))
    }
}

fn headroom(view: EvictionView) -> Vec<Headroom> {
    let (cluster, namespaces) = (view.cluster, view.cluster.namespaces.labels());
    let snapshot = Snapshot::new(cluster.nodes, cluster.catalog.groups(), Some(view.usage));
    pools::headroom(snapshot.with_volumes(Some(view.volumes)).with_rules(cluster.catalog, Some(&namespaces)), view.now)
}

/// Whether the group has `existingLabel`, and the pod requires pools of it that are all without a node. A name that the
/// group does not list is a mistake, and no pool.
fn needs_empty_pool(spec: &SchedulingSpec, group: &Group, nodes: &[Node]) -> bool {
    group.existing_label().is_some_and(|key| {
        (spec.has_chosen(key) || spec.requirements().any(|it| it.key == key && it.operator == Operator::Exists))
            && (group.pools.is_empty() || group.pools.iter().any(|pool| spec.allows_label(key, pool)))
            && !nodes.iter().filter_map(|node| node.label(key)).any(|pool| spec.allows_label(key, pool))
    })
}
