//! Nodes, sorted into those that some scheduling fields cannot tell apart.
//!
//! A cluster of thousands of nodes has few such shapes, so a question about labels and taints takes one test for each.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, Hasher};
use std::rc::Rc;

use foldhash::HashMap;
use valet_api::keys::PACK_LEFT_PREFIX;

use super::node::Node;
use super::resources::Resources;
use super::scheduling::SchedulingSpec;

/// Each way of sorting takes 4 bytes for each node, and more where every node is a shape of its own.
const REMEMBERED: usize = 32;
const WORK_PER_NODE: usize = 500;

pub(crate) struct NodeShapes<'a> {
    nodes: &'a [Node],
    /// By a hash of the label keys that are read.
    by_keys: RefCell<HashMap<u64, Rc<[Shape]>>>,
    positions: OnceCell<HashMap<&'a str, u32>>,
    hasher: foldhash::quality::RandomState,
}

struct Shape {
    members: Vec<u32>,
    /// Of each resource, the most that a member offers.
    largest: Resources,
}

/// The shapes for some specs. A node that one of them names is a shape of its own.
pub(crate) struct Shapes<'a> {
    nodes: &'a [Node],
    all: Rc<[Shape]>,
    named: BTreeSet<u32>,
    /// About how many nanoseconds it took to get them.
    pub work: usize,
}

/// One node that stands for its shape.
#[derive(Clone, Copy)]
pub(crate) struct Sample<'a, 's> {
    pub node: &'a Node,
    pub largest: &'s Resources,
    members: &'s [u32],
    /// Those of the `members` that it does not stand for.
    apart: Option<&'s BTreeSet<u32>>,
}

impl<'a> NodeShapes<'a> {
    pub fn new(nodes: &'a [Node]) -> Self {
        Self { nodes, by_keys: RefCell::default(), positions: OnceCell::new(), hasher: Default::default() }
    }

    /// Nodes of one shape have the same taints, availability and PackLeft states, and agree on all that the specs read.
    pub fn for_specs<'s>(&self, specs: impl IntoIterator<Item = &'s SchedulingSpec>) -> Shapes<'a> {
        let (mut keys, mut named) = (BTreeSet::new(), BTreeSet::new());
        for spec in specs {
            keys.extend(spec.node_selector.keys());
            keys.extend(spec.terms().iter().flat_map(|term| &term.match_expressions).map(|it| &it.key));
            let names = spec.terms().iter().flat_map(|term| &term.match_fields).flat_map(|it| it.values.iter());
            named.extend(names.filter_map(|name| self.position(name)));
        }
        let (mut known, id) = (self.by_keys.borrow_mut(), self.hasher.hash_one(&keys));
        if known.len() >= REMEMBERED && !known.contains_key(&id) {
            known.clear();
        }
        let work = if known.contains_key(&id) { 0 } else { self.nodes.len() * WORK_PER_NODE };
        Shapes { nodes: self.nodes, all: known.entry(id).or_insert_with(|| self.sort(&keys)).clone(), named, work }
    }

    fn position(&self, name: &str) -> Option<u32> {
        self.positions.get_or_init(|| self.nodes.iter().map(|node| &*node.name).zip(0..).collect()).get(name).copied()
    }

    fn sort(&self, keys: &BTreeSet<&String>) -> Rc<[Shape]> {
        let (mut shapes, mut places) = (Vec::new(), HashMap::default());
        for (at, node) in (0..).zip(self.nodes) {
            let mut hasher = self.hasher.build_hasher();
            let matter = node.labels.iter().filter(|(key, _)| keys.contains(key) || key.starts_with(PACK_LEFT_PREFIX));
            matter.for_each(|label| label.hash(&mut hasher));
            node.is_available().hash(&mut hasher);
            node.scheduling_taints().for_each(|taint| taint.hash(&mut hasher));
            let place = *places.entry(hasher.finish()).or_insert_with(|| {
                shapes.push(Shape { members: Vec::new(), largest: Resources::default() });
                shapes.len() - 1
            });
            shapes[place].members.push(at);
            shapes[place].largest.raise_to(&node.allocatable);
        }
        shapes.into()
    }
}

impl<'a> Shapes<'a> {
    pub fn count(&self) -> usize {
        self.all.len() + self.named.len()
    }

    pub fn samples(&self) -> impl Iterator<Item = Sample<'a, '_>> {
        let shared = self.all.iter().filter_map(|Shape { members, largest }| {
            let first = members.iter().find(|at| !self.named.contains(at))?;
            Some(Sample { node: &self.nodes[*first as usize], largest, members, apart: Some(&self.named) })
        });
        shared.chain(self.named.iter().map(|at| {
            let node = &self.nodes[*at as usize];
            Sample { node, largest: &node.allocatable, members: std::slice::from_ref(at), apart: None }
        }))
    }

    /// The positions of the nodes that pass, in order. One node of each shape is tested.
    pub fn positions(&self, passes: impl Fn(&Node) -> bool) -> Vec<u32> {
        let mut all = Vec::from_iter(self.samples().filter(|it| passes(it.node)).flat_map(Sample::members));
        // The stable sort merges runs that are in order already.
        all.sort();
        all
    }

    pub fn nodes(&self) -> impl Iterator<Item = &'a Node> {
        self.samples().map(|sample| sample.node)
    }
}

impl<'s> Sample<'_, 's> {
    /// The positions of the nodes that it stands for.
    fn members(self) -> impl Iterator<Item = u32> + 's {
        let apart = self.apart;
        self.members.iter().copied().filter(move |at| apart.is_none_or(|apart| !apart.contains(at)))
    }
}
