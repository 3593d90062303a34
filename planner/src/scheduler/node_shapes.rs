//! Nodes, sorted into those that some scheduling fields cannot tell apart.
//!
//! A cluster of thousands of nodes has few such shapes, so a question about labels and taints takes one test for each.

use std::borrow::Borrow;
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, Hasher};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::quality::RandomState;
use foldhash::{HashMap, HashSet};
use valet_api::keys::PACK_LEFT_PREFIX;

use crate::cluster::{HOSTNAME, Node, PersistentVolume};
use crate::k8s::{Operator, Resources, SchedulingSpec};

/// How many ways of sorting are kept. Each takes 4 bytes for each node, and more where every node is a shape of its own.
const MOST_KEPT: usize = 64;

pub(crate) struct NodeShapes<'a> {
    nodes: Rc<[&'a Node]>,
    /// By a hash of the label keys that are read.
    by_keys: RefCell<HashMap<u64, Rc<[Shape]>>>,
    /// The keys that some node has. Pods can name any number of others, which tell no nodes apart.
    keys: OnceCell<HashSet<&'a str>>,
    /// Each node's position under its name and under its hostname, sorted.
    names: OnceCell<Vec<(&'a str, u32)>>,
    hasher: RandomState,
}

struct Shape {
    members: Vec<u32>,
    /// Of each resource, the most that a member offers.
    largest: Resources,
}

/// The shapes for some specs. A node that one of them names is a shape of its own.
pub(crate) struct Shapes<'a> {
    nodes: Rc<[&'a Node]>,
    all: Rc<[Shape]>,
    named: BTreeSet<u32>,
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

/// The shapes that have passed a test.
pub(crate) struct Choice<'a, 's>(Vec<Sample<'a, 's>>);

impl<'a> NodeShapes<'a> {
    pub fn new<N: Borrow<Node> + 'a>(nodes: impl IntoIterator<Item = &'a N>) -> Self {
        let nodes = nodes.into_iter().map(Borrow::borrow).collect();
        Self {
            nodes,
            by_keys: RefCell::default(),
            keys: OnceCell::new(),
            names: OnceCell::new(),
            hasher: RandomState::default(),
        }
    }

    /// Nodes of one shape have the same taints, availability and PackLeft states, and agree on all that the specs read.
    pub fn for_specs<'s>(&self, specs: impl IntoIterator<Item = &'s SchedulingSpec>) -> Shapes<'a> {
        self.for_all(specs, &[], [])
    }

    /// They also agree on all that the volumes read, and on the labels with these keys.
    pub fn for_all<'s>(
        &self,
        specs: impl IntoIterator<Item = &'s SchedulingSpec>,
        volumes: &'s [Arc<PersistentVolume>],
        keys: impl IntoIterator<Item = &'s str>,
    ) -> Shapes<'a> {
        let (mut keys, mut named) = (BTreeSet::from_iter(keys), BTreeSet::new());
        let mut terms = Vec::from_iter(volumes.iter().flat_map(|volume| &*volume.terms));
        keys.extend(volumes.iter().flat_map(|volume| volume.zone_keys()).copied());
        for spec in specs {
            keys.extend(spec.node_selector.keys().map(String::as_str).filter(|key| *key != HOSTNAME));
            named.extend(spec.node_selector.get(HOSTNAME).into_iter().flat_map(|name| self.named(name)));
            terms.extend(spec.terms());
        }
        for term in terms {
            let (by_name, by_label): (Vec<_>, Vec<_>) = (term.match_expressions.iter())
                .partition(|it| it.key == HOSTNAME && !matches!(it.operator, Operator::Gt | Operator::Lt));
            keys.extend(by_label.into_iter().map(|it| &*it.key));
            let names = by_name.into_iter().chain(&term.match_fields).flat_map(|it| it.values.iter());
            named.extend(names.flat_map(|name| self.named(name)));
        }
        let on_nodes = || self.nodes.iter().copied().flat_map(|node| node.labels.keys().map(String::as_str)).collect();
        let on_nodes = self.keys.get_or_init(on_nodes);
        keys.retain(|key| on_nodes.contains(key));
        let (mut kept, id) = (self.by_keys.borrow_mut(), self.hasher.hash_one(&keys));
        let all = kept.get(&id).cloned().unwrap_or_else(|| self.sort(&keys));
        if kept.len() < MOST_KEPT {
            kept.insert(id, all.clone());
        }
        Shapes { nodes: self.nodes.clone(), all, named }
    }

    fn named(&self, name: &str) -> impl Iterator<Item = u32> {
        let names = self.names.get_or_init(|| {
            let of = |(node, at): (&&'a Node, u32)| [Some((&*node.name, at)), node.label(HOSTNAME).map(|it| (it, at))];
            let mut names = Vec::from_iter(self.nodes.iter().zip(0..).flat_map(of).flatten());
            names.sort_unstable();
            names
        });
        let first = names.partition_point(|(other, _)| *other < name);
        names[first..].iter().take_while(move |(other, _)| *other == name).map(|(_, at)| *at)
    }

    fn sort(&self, keys: &BTreeSet<&str>) -> Rc<[Shape]> {
        let (mut shapes, mut places) = (Vec::new(), HashMap::default());
        // Most keys are passed over by their length, which takes no look at their text.
        let bit = |key: &str| 1u64 << (key.len() % 64);
        let lengths = keys.iter().fold(0, |lengths, key| lengths | bit(key));
        let matters = |key: &str| (lengths & bit(key) != 0 && keys.contains(key)) || key.starts_with(PACK_LEFT_PREFIX);
        for (at, node) in (0..).zip(&*self.nodes) {
            let mut hasher = self.hasher.build_hasher();
            node.labels.iter().filter(|(key, _)| matters(key)).for_each(|label| label.hash(&mut hasher));
            (node.is_available(), node.label(HOSTNAME).is_some()).hash(&mut hasher);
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
            Some(Sample { node: self.nodes[*first as usize], largest, members, apart: Some(&self.named) })
        });
        shared.chain(self.named.iter().map(|at| {
            let node = self.nodes[*at as usize];
            Sample { node, largest: &node.allocatable, members: std::slice::from_ref(at), apart: None }
        }))
    }

    pub fn nodes(&self) -> impl Iterator<Item = &'a Node> {
        self.samples().map(|sample| sample.node)
    }

    /// Of all the nodes that these stand for, in their order.
    pub fn names<'s>(&self, samples: impl IntoIterator<Item = Sample<'a, 's>>) -> Vec<String> {
        let mut positions = Vec::from_iter(samples.into_iter().flat_map(Sample::members));
        positions.sort();
        positions.into_iter().map(|at| self.nodes[at].name.clone()).collect()
    }

    /// One node of each shape is tested.
    pub fn choose(&self, passes: impl Fn(&Node) -> bool) -> Choice<'a, '_> {
        Choice(self.samples().filter(|sample| passes(sample.node)).collect())
    }
}

impl<'a> Choice<'a, '_> {
    /// Shape by shape.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(|sample| sample.members())
    }

    /// One node for each of the shapes that are found at these positions.
    pub fn nodes_among(&self, positions: &BTreeSet<usize>) -> impl Iterator<Item = &'a Node> {
        self.0.iter().filter(|it| it.members().any(|at| positions.contains(&at))).map(|it| it.node)
    }
}

impl<'s> Sample<'_, 's> {
    /// The positions of the nodes that it stands for.
    fn members(self) -> impl Iterator<Item = usize> + 's {
        let apart = self.apart;
        self.members.iter().filter(move |at| apart.is_none_or(|apart| !apart.contains(at))).map(|&at| at as usize)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::Labels;
    use crate::k8s::REQUIRED;
    use crate::scheduler::Fit;

    #[test]
    fn a_hostname_sets_apart_only_the_nodes_that_have_it() {
        let hostnames = ["h0", "twin", "twin", "", "4", "h5", "h6"];
        let node = |(at, hostname): (usize, &str)| {
            let labels = Labels::from_iter((!hostname.is_empty()).then(|| (HOSTNAME.into(), hostname.into())));
            Node::new(&format!("n{at}"), labels, Vec::new())
        };
        let nodes = Vec::from_iter(hostnames.into_iter().enumerate().map(node));
        let requiring = |operator: &str, values: &[&str]| {
            let term = json!({"matchExpressions": [{"key": HOSTNAME, "operator": operator, "values": values}]});
            json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}})
        };
        for (spec, count, expected) in [
            (json!({"nodeSelector": {HOSTNAME: "h0"}}), 3, &[0][..]),
            (requiring("In", &["twin", "n0"]), 5, &[1, 2]),
            (requiring("NotIn", &["h0"]), 3, &[1, 2, 3, 4, 5, 6]),
            (requiring("DoesNotExist", &[]), 2, &[3]),
            (requiring("Gt", &["3"]), 6, &[4]),
        ] {
            let spec: SchedulingSpec = from_value(spec).unwrap();
            let shapes = NodeShapes::new(&nodes).for_specs([&spec]);
            let fitting = BTreeSet::from_iter(shapes.choose(|node| Fit::new(&spec).fits(node)).positions());
            assert_eq!((shapes.count(), &Vec::from_iter(fitting)[..]), (count, expected), "{spec:?}");
        }
    }
}
