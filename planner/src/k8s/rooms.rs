//! The room that nodes have left, and the search for one that has enough.
//!
//! Thousands of different pods may wait for the same full nodes. A search that fails notes the most room that it met in
//! each block of nodes, so that the next one passes over the block in one step.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;

use super::node_shapes::Choice;
use super::resources::Resources;

const BLOCK: usize = u64::BITS as usize;
/// Each set may take 10 kB at 5,000 nodes.
const REMEMBERED_SETS: usize = 256;
/// About how many nanoseconds it takes to compare some requests with some room.
const COMPARE: usize = 30;

/// Nodes are known by their positions.
pub(crate) struct Rooms {
    free: Vec<Resources>,
    /// For each block, how often one of its nodes has gained room.
    gains: Vec<usize>,
    sets: HashMap<u64, Rc<NodeSet>>,
    /// About how many nanoseconds it has taken so far.
    work: Cell<usize>,
}

pub(crate) struct NodeSet(Vec<Block>);

struct Block {
    number: usize,
    /// A bit for each node.
    members: u64,
    /// Of each resource, the most that a member had left after so many gains.
    most: RefCell<Option<(usize, Resources)>>,
}

impl Rooms {
    pub fn new(free: impl IntoIterator<Item = Resources>) -> Self {
        let free = Vec::from_iter(free);
        Self { gains: vec![0; free.len().div_ceil(BLOCK)], free, sets: HashMap::default(), work: Cell::new(0) }
    }

    pub fn work(&self) -> usize {
        self.work.get()
    }

    pub fn of(&self, at: usize) -> &Resources {
        &self.free[at]
    }

    pub fn take(&mut self, at: usize, requests: &Resources) {
        self.free[at].subtract(requests);
    }

    pub fn take_all(&mut self, at: usize) -> Resources {
        std::mem::take(&mut self.free[at])
    }

    pub fn give(&mut self, at: usize, room: &Resources) {
        self.free[at].add(room);
        self.gains[at / BLOCK] += 1;
    }

    /// Pods that are allowed the same nodes get the same set, with what earlier searches have learnt of it.
    pub fn set(&mut self, choice: &Choice) -> Rc<NodeSet> {
        if self.sets.len() >= REMEMBERED_SETS && !self.sets.contains_key(&choice.id) {
            self.sets.clear();
        }
        let collect = || {
            let mut positions = Vec::from_iter(choice.positions());
            // The stable sort merges runs that are in order already.
            positions.sort();
            self.work.update(|work| work + positions.len() * COMPARE / 4);
            let block = |all: &[usize]| Block {
                number: all[0] / BLOCK,
                members: all.iter().map(|at| 1 << (at % BLOCK)).sum(),
                most: RefCell::default(),
            };
            Rc::new(NodeSet(positions.chunk_by(|a, b| a / BLOCK == b / BLOCK).map(block).collect()))
        };
        self.sets.entry(choice.id).or_insert_with(collect).clone()
    }

    /// The first node of the set, at or after `from`, that has room for the requests.
    pub fn next(&self, set: &NodeSet, from: usize, requests: &Resources) -> Option<usize> {
        let covers = |room: &Resources| {
            self.work.update(|work| work + COMPARE);
            room.covers(requests)
        };
        let first = set.0.partition_point(|block| block.number < from / BLOCK);
        set.0[first..].iter().find_map(|block| {
            let (gains, most) = (self.gains[block.number], &mut *block.most.borrow_mut());
            if most.as_ref().is_some_and(|(after, most)| *after == gains && !covers(most)) {
                return None;
            }
            let found = block.positions(from).find(|&at| covers(&self.free[at]));
            if found.is_none() && from <= block.number * BLOCK {
                *most = Some((gains, Resources::largest(block.positions(0).map(|at| &self.free[at]))));
            }
            found
        })
    }

    /// All such nodes, in order.
    pub fn all<'s>(&'s self, set: &'s NodeSet, from: usize, requests: &'s Resources) -> impl Iterator<Item = usize> {
        let mut from = from;
        std::iter::from_fn(move || self.next(set, from, requests).inspect(|at| from = at + 1))
    }
}

impl NodeSet {
    pub fn contains(&self, at: usize) -> bool {
        let block = self.0.binary_search_by_key(&(at / BLOCK), |block| block.number);
        block.is_ok_and(|block| self.0[block].members >> (at % BLOCK) & 1 == 1)
    }
}

impl Block {
    fn positions(&self, from: usize) -> impl Iterator<Item = usize> {
        let first = self.number * BLOCK;
        (from.saturating_sub(first)..BLOCK).filter(|bit| self.members >> bit & 1 == 1).map(move |bit| first + bit)
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng};
    use serde_json::{from_value, json};

    use super::*;
    use crate::Labels;
    use crate::k8s::{Node, NodeShapes, SchedulingSpec};

    fn amounts(random: &mut StdRng, most: u32) -> Resources {
        let [cpu, memory, gpu] = [most, most, 1].map(|most| random.random_range(0..=most).to_string());
        from_value(json!({"cpu": cpu, "memory": memory, "example.com/gpu": gpu})).unwrap()
    }

    #[test]
    fn a_search_finds_what_a_look_at_every_node_would_while_room_comes_and_goes() {
        let random = &mut StdRng::seed_from_u64(1);
        let zones = Vec::from_iter((0..200).map(|_| random.random_range(0..3).to_string()));
        let node = |zone: &String| Node::new("", Labels::from([("zone".into(), zone.clone())]), Vec::new());
        let nodes = Vec::from_iter(zones.iter().map(node));
        let spec: SchedulingSpec = from_value(json!({"nodeSelector": {"zone": "0"}})).unwrap();
        let shapes = NodeShapes::new(&nodes).for_specs([&spec]);
        let (mut rooms, mut outcomes) = (Rooms::new(nodes.iter().map(|_| amounts(random, 9))), [0, 0]);
        for _ in 0..3000 {
            let (zone, from) = (random.random_range(0..3).to_string(), random.random_range(0..400) / 200 * 70);
            let (set, requests) = (rooms.set(&shapes.choose(|it| it.labels["zone"] == zone)), amounts(random, 9));
            let expected = (from..200).find(|&at| zones[at] == zone && rooms.of(at).covers(&requests));
            assert_eq!(rooms.next(&set, from, &requests), expected);
            outcomes[usize::from(expected.is_some())] += 1;
            match expected {
                Some(at) => rooms.take(at, &requests),
                None => rooms.give(random.random_range(0..200), &amounts(random, 2)),
            }
        }
        assert!(outcomes.iter().all(|&count| count > 300), "{outcomes:?}");
    }
}
