//! Finds a node for a replacement, as the scheduler's filters would, and counts the moves that are under way.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;
use valet_api::keys::{ASSIGNMENT_PREFIX, LEAVING_PREFIX};

use super::blocker::Blocker;
use super::neighbours::{Neighbours, Relations, Replaced};
use super::view::EvictionView;
use crate::admission::of_spec;
use crate::catalog::{Catalog, Group, Keys};
use crate::drift::Replacement;
use crate::k8s::{
    Fit, NODE_TAINT_PREFIX, Node, NodeSet, NodeShapes, Operator, PersistentVolume, Pod, Resources, Rooms,
    SchedulingSpec, Shapes, Taint, Uid, reach_hash,
};
use crate::pools::{self, AsMember, Headroom, Snapshot};

/// For one class. Volumes in zones take a few, and local ones are never asked for twice.
const REMEMBERED_REACHES: usize = 32;

/// A node by position, and the elastic pool that has to take it first.
#[derive(Clone, Copy)]
pub(super) struct Destination {
    node: usize,
    pool: Option<usize>,
}

/// Where some scheduling fields and volumes let a pod go, whatever the room.
struct Allowed<'a> {
    shapes: Shapes<'a>,
    available: Rc<NodeSet>,
    /// For each elastic pool, among the nodes that it may take.
    once_taken: OnceCell<Vec<Rc<NodeSet>>>,
    /// What to say if none of them has room.
    obstacle: OnceCell<Obstacle>,
}

/// A [`Blocker`] that names no volume, so that it holds for all pods whose volumes the same nodes reach.
enum Obstacle {
    Volume { at: usize, by_valet: bool },
    Other(Blocker),
}

/// What was worked out for the last class of pods.
struct LastClass<'a> {
    replacement: Rc<Replacement<'a>>,
    relations: Rc<Relations<'a>>,
    /// By the [`reach_hash`] of a pod's volumes.
    allowed: HashMap<u64, Rc<Allowed<'a>>>,
    /// Where the last search ended.
    cursor: usize,
}

/// What an elastic pool may grow by.
struct Growth {
    as_member: AsMember,
    candidates: BTreeSet<usize>,
    /// How many more of them it may take.
    left: usize,
    /// Once that is none, those that it has taken.
    taken: BTreeSet<usize>,
}

impl Growth {
    /// Whether the node would take the pod now if it were a member.
    fn fits(&self, catalog: &Catalog, spec: &SchedulingSpec, volumes: &[PersistentVolume], node: &Node) -> bool {
        node.is_available() && self.as_member.fits(spec, volumes, node, &|it| is_opened_on_demand(catalog, it, node))
    }
}

pub(super) struct Destinations<'a> {
    view: EvictionView<'a>,
    positions: HashMap<&'a str, usize>,
    shapes: Rc<NodeShapes<'a>>,
    /// Worked out when first needed, as the three after it are.
    rooms: Option<Rooms>,
    offered: OnceCell<Resources>,
    growth: OnceCell<Vec<Growth>>,
    neighbours: OnceCell<Neighbours<'a>>,
    moved: HashMap<Uid, usize>,
    /// The nodes that elastic pools will take for those moves, each with its pool.
    taken: HashMap<usize, usize>,
    last: Option<LastClass<'a>>,
    /// About how many nanoseconds it has taken so far, apart from the search for room.
    work: usize,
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

fn rooms_of<'r>(rooms: &'r mut Option<Rooms>, view: EvictionView) -> &'r mut Rooms {
    rooms.get_or_insert_with(|| Rooms::new(view.cluster.nodes.iter().map(|node| view.usage.room(node))))
}

fn reaches(volumes: &[PersistentVolume], node: &Node) -> bool {
    volumes.iter().all(|volume| volume.is_reached_from(node))
}

impl<'a> Destinations<'a> {
    pub fn new(view: EvictionView<'a>, shapes: Rc<NodeShapes<'a>>) -> Self {
        Self {
            view,
            positions: view.cluster.nodes.iter().enumerate().map(|(at, node)| (&*node.name, at)).collect(),
            shapes,
            rooms: None,
            offered: OnceCell::new(),
            growth: OnceCell::new(),
            neighbours: OnceCell::new(),
            moved: HashMap::default(),
            taken: HashMap::default(),
            last: None,
            work: 0,
        }
    }

    /// About how many nanoseconds it has taken so far.
    pub fn work(&self) -> usize {
        self.work + self.rooms.as_ref().map_or(0, Rooms::work)
    }

    /// `stays`: the pod runs until its replacement is Ready.
    pub fn find(&mut self, pod: &Pod, replacement: &Rc<Replacement<'a>>, stays: bool) -> Result<Destination, Blocker> {
        let admitted = replacement.admitted.as_ref().map_err(|refusal| Blocker::Refused(refusal.clone()))?;
        let (view, nodes) = (self.view, self.view.cluster.nodes);
        let volumes = view.volumes.limiting(pod.lasting_claims());
        let class = self.last.take().filter(|last| Rc::ptr_eq(&last.replacement, replacement));
        let mut class = class.unwrap_or_else(|| self.begin_class(pod, replacement, admitted));
        if class.allowed.len() > REMEMBERED_REACHES {
            class.allowed.clear();
        }
        let allowed = class.allowed.entry(reach_hash(&volumes));
        let allowed = allowed.or_insert_with(|| self.allowed(admitted, &volumes)).clone();
        let (relations, class) = (class.relations.clone(), self.last.insert(class));
        let offered = self.offered.get_or_init(|| Resources::largest(nodes.iter().map(|node| &node.allocatable)));
        let requests = &pod.requests.without_extended(|name| offered.get(name).is_positive());

        let neighbours = self.neighbours.get_or_init(|| Neighbours::new(view, &self.positions, self.shapes.clone()));
        let open = neighbours.open_nodes(&relations, Replaced { pod, stays, moved: &self.moved }, &mut self.work);
        let mut is_open = |at: usize, node: &Node| {
            self.work += open.price();
            open.contains(at, node)
        };
        let (rooms, cursor) = (rooms_of(&mut self.rooms, view), class.cursor);
        let before_cursor = rooms.all(&allowed.available, 0, requests).take_while(|&at| at < cursor);
        let mut with_room = rooms.all(&allowed.available, cursor, requests).chain(before_cursor);
        if let Some(node) = with_room.find(|&at| !self.taken.contains_key(&at) && is_open(at, &nodes[at])) {
            class.cursor = node;
            return Ok(Destination { node, pool: None });
        }
        drop(with_room);

        let growth = self.growth.get_or_init(|| growth(view, &self.positions));
        let once_taken = allowed.once_taken.get_or_init(|| {
            let set = |(pool, it): (usize, &Growth)| {
                let fitting = allowed.shapes.choose(|node| it.fits(view.cluster.catalog, admitted, &volumes, node));
                let (is_full, id) = (it.left == 0, 2 * pool);
                rooms.set(&fitting.among(id + usize::from(is_full), if is_full { &it.taken } else { &it.candidates }))
            };
            growth.iter().enumerate().map(set).collect()
        });
        for (pool, (set, Growth { as_member, .. })) in once_taken.iter().zip(growth).enumerate() {
            let is_free = |at: &usize| self.taken.get(at).is_none_or(|&taker| taker == pool);
            let mut with_room = rooms.all(set, 0, requests).filter(is_free);
            if let Some(node) =
                with_room.find(|&at| relations.is_empty() || is_open(at, &as_member.applied_to(&nodes[at])))
            {
                return Ok(Destination { node, pool: Some(pool) });
            }
        }
        Err(match allowed.obstacle.get_or_init(|| self.obstacle(replacement, admitted, &volumes, &allowed.shapes)) {
            &Obstacle::Volume { at, by_valet } => Blocker::Volume { name: volumes[at].name.to_string(), by_valet },
            Obstacle::Other(blocker) => blocker.clone(),
        })
    }

    fn begin_class(
        &mut self,
        pod: &Pod,
        replacement: &Rc<Replacement<'a>>,
        admitted: &SchedulingSpec,
    ) -> LastClass<'a> {
        let neighbours =
            self.neighbours.get_or_init(|| Neighbours::new(self.view, &self.positions, self.shapes.clone()));
        let relations = Rc::new(neighbours.relations(pod, admitted, &mut self.work));
        LastClass { replacement: replacement.clone(), relations, allowed: HashMap::default(), cursor: 0 }
    }

    fn allowed(&mut self, admitted: &SchedulingSpec, volumes: &[PersistentVolume]) -> Rc<Allowed<'a>> {
        let (catalog, shapes) = (self.view.cluster.catalog, self.shapes.for_all([admitted], volumes, []));
        self.work += shapes.work + shapes.count() * (of_spec(admitted) / 4 + 100 * volumes.len());
        let fitting = shapes.choose(|node| reaches(volumes, node) && fits_now(catalog, admitted, node));
        let available = rooms_of(&mut self.rooms, self.view).set(&fitting);
        Rc::new(Allowed { shapes, available, once_taken: OnceCell::new(), obstacle: OnceCell::new() })
    }

    /// For a pod that no node takes: whether one would if it had room, and if not, why.
    fn obstacle(
        &self,
        replacement: &Replacement,
        admitted: &SchedulingSpec,
        volumes: &[PersistentVolume],
        shapes: &Shapes,
    ) -> Obstacle {
        let (catalog, own) = (self.view.cluster.catalog, &replacement.incoming);
        let mut allowed =
            Vec::from_iter(shapes.nodes().filter(|it| fits_once_available(catalog, Fit::new(admitted), it)));
        for growth in self.growth.get().into_iter().flatten() {
            allowed.extend(shapes.choose(|it| growth.fits(catalog, admitted, &[], it)).nodes_among(&growth.candidates));
        }
        if allowed.iter().any(|node| reaches(volumes, node)) {
            return Obstacle::Other(Blocker::NoRoom);
        }

        let is_not_foreign = |it: &Taint| is_a_pools(catalog, it) || it.key.starts_with(NODE_TAINT_PREFIX);
        let fits_by_itself = |node: &Node| {
            let is_ignored = |taint: &Taint| is_not_foreign(taint) || Keys::packing_group_of(taint, node).is_some();
            Fit::new(own).with_volumes(volumes).ignoring_taints(&is_ignored).fits(node)
        };
        let mut own_keys = own.node_selector.keys().chain(own.requirements().map(|it| &it.key));
        let by_valet = own_keys.any(|key| key.starts_with(ASSIGNMENT_PREFIX))
            || self.shapes.for_all([own], volumes, []).nodes().any(fits_by_itself);
        if !allowed.is_empty() {
            let is_out_of_reach = |it: &PersistentVolume| !allowed.iter().any(|node| it.is_reached_from(node));
            return Obstacle::Volume { at: volumes.iter().position(is_out_of_reach).unwrap_or(0), by_valet };
        }
        Obstacle::Other(match catalog.groups().find(|group| needs_empty_pool(admitted, group, &self.shapes)) {
            Some(group) => Blocker::EmptyPool(group.name.to_string()),
            None => Blocker::NoNode { by_valet },
        })
    }

    /// Sets room aside for a pod like this one.
    pub fn reserve(&mut self, pod: &Pod, Destination { node, pool }: Destination) {
        rooms_of(&mut self.rooms, self.view).take(node, &pod.requests);
        if let Some((pool, all)) = pool.zip(self.growth.get_mut())
            && self.taken.insert(node, pool).is_none()
        {
            all[pool].left = all[pool].left.saturating_sub(1);
            if all[pool].left == 0 {
                all[pool].taken = self.taken.iter().filter(|(_, taker)| **taker == pool).map(|(at, _)| *at).collect();
                self.last = None;
            }
        }
    }

    /// The same, and other pods meet this one there.
    pub fn relocate(&mut self, pod: &Pod, destination: Destination) {
        self.reserve(pod, destination);
        self.moved.insert(pod.uid, destination.node);
    }

    /// Frees the room that the pod has now, for looking beyond the end of its move.
    pub fn vacate(&mut self, pod: &Pod) {
        if let Some(&at) = pod.node.as_deref().and_then(|name| self.positions.get(name)) {
            rooms_of(&mut self.rooms, self.view).give(at, &pod.requests);
        }
    }
}

fn growth(view: EvictionView, positions: &HashMap<&str, usize>) -> Vec<Growth> {
    let (cluster, namespaces) = (view.cluster, view.cluster.namespaces.labels());
    let snapshot = Snapshot::new(cluster.nodes.iter().map(AsRef::as_ref), cluster.catalog.groups(), Some(view.usage));
    let snapshot = snapshot.with_volumes(Some(view.volumes)).with_rules(cluster.catalog, Some(&namespaces));
    let of = |Headroom { count, nodes, as_member }| Growth {
        as_member,
        candidates: nodes.iter().map(|name| positions[&**name]).collect(),
        left: count,
        taken: BTreeSet::new(),
    };
    pools::headroom(snapshot, view.now).into_iter().map(of).collect()
}

/// Whether the group has `existingLabel`, and the pod requires pools of it that are all without a node. A name that the
/// group does not list is a mistake, and no pool.
fn needs_empty_pool(spec: &SchedulingSpec, group: &Group, shapes: &NodeShapes) -> bool {
    group.existing_label().is_some_and(|key| {
        (spec.has_chosen(key) || spec.requirements().any(|it| it.key == key && it.operator == Operator::Exists))
            && (group.pools.is_empty() || group.pools.iter().any(|pool| spec.allows_label(key, pool)))
            && !shapes
                .for_all([], &[], [key])
                .nodes()
                .filter_map(|node| node.label(key))
                .any(|pool| spec.allows_label(key, pool))
    })
}
