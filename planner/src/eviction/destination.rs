//! Finds a node for a replacement, as the scheduler's filters would, and counts the moves that are under way.

use std::cell::OnceCell;
use std::rc::Rc;

use foldhash::HashMap;

use super::blocker::Blocker;
use super::filters::{fits_now, reaches};
use super::growth::Growth;
use super::neighbours::{Neighbours, Relations, Replaced};
use super::obstacle::Obstacle;
use super::view::EvictionView;
use crate::admission::of_spec;
use crate::drift::Replacement;
use crate::k8s::{
    Node, NodeSet, NodeShapes, PersistentVolume, Pod, Resources, Rooms, SchedulingSpec, Shapes, Uid, reach_hash,
};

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

/// What was worked out for the last class of pods.
struct LastClass<'a> {
    replacement: Rc<Replacement<'a>>,
    relations: Rc<Relations<'a>>,
    /// By the [`reach_hash`] of a pod's volumes.
    allowed: HashMap<u64, Rc<Allowed<'a>>>,
    /// Where the last search ended.
    cursor: usize,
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

fn rooms_of<'r>(rooms: &'r mut Option<Rooms>, view: EvictionView) -> &'r mut Rooms {
    rooms.get_or_insert_with(|| Rooms::new(view.cluster.nodes.iter().map(|node| view.usage.room(node))))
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

        let growth = self.growth.get_or_init(|| Growth::all(view, &self.positions));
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
        let find = || Obstacle::find(replacement, admitted, &volumes, (&self.shapes, &allowed.shapes), growth);
        Err(allowed.obstacle.get_or_init(find).blocker(&volumes))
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
