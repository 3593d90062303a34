//! Nodes by pool and zone. The more nodes there are, the smaller each is drawn.

use std::collections::BTreeMap;

use askama::Template;
use askama::filters::HtmlSafe;

use valet_planner::cluster::Unavailable;

use crate::links;
use crate::parts::{Bar, Link, cut, fill};
use crate::snapshot::NodeFacts;

const MOST_CARDS: usize = 60;
/// Beyond this a node is no link of its own, and its pool and zone lead to a map of fewer.
pub const MOST_TILES: usize = 600;
const MOST_POOLS: usize = 100;
const MOST_NOTES: usize = 4;
const MOST_MARKS: usize = 10_000;
/// In an address: the nodes that are in no pool, or in no zone. No label's value can be this.
pub const NONE: &str = "-";

#[derive(Clone, Copy, PartialEq)]
enum Size {
    Cards,
    Tiles,
    Marks,
}

#[derive(Template)]
#[template(path = "parts/map.html")]
pub struct Map<'a> {
    size: Size,
    pools: Vec<Row<'a>>,
    left_out: usize,
    notes: &'a Notes,
}

/// What is happening to some nodes, or would.
pub struct Notes {
    /// What they have in common.
    legend: &'static str,
    by_node: BTreeMap<String, Vec<String>>,
}

impl Notes {
    pub const NONE: &Self = &Self::new("");

    pub const fn new(legend: &'static str) -> Self {
        Self { legend, by_node: BTreeMap::new() }
    }

    pub fn add(&mut self, node: &str, note: &str) {
        let notes = self.by_node.entry(node.to_owned()).or_default();
        notes.extend((notes.len() < MOST_NOTES).then(|| cut(note)));
    }

    fn of(&self, node: &NodeFacts) -> &[String] {
        self.by_node.get(&node.row.name).map_or(&[], Vec::as_slice)
    }
}

struct Row<'a> {
    name: Link,
    sum: Sum,
    zones: Vec<Zone<'a>>,
}

struct Zone<'a> {
    name: Link,
    is_named: bool,
    sum: Sum,
    nodes: Vec<&'a NodeFacts>,
}

#[derive(Default, Template)]
#[template(path = "parts/sum.html")]
struct Sum {
    nodes: usize,
    pods: usize,
    misplaced: usize,
    unavailable: BTreeMap<Unavailable, usize>,
}

impl HtmlSafe for Map<'_> {}
impl HtmlSafe for Sum {}

pub fn pool_of<'a>(node: &'a NodeFacts, group: Option<&str>) -> &'a str {
    group.and_then(|group| node.row.pools.get(group)).map_or(NONE, String::as_str)
}

pub fn zone_of(node: &NodeFacts) -> &str {
    node.row.zone.as_deref().filter(|zone| !zone.is_empty()).unwrap_or(NONE)
}

impl Sum {
    fn of<'a>(nodes: impl Iterator<Item = &'a NodeFacts>) -> Self {
        let mut sum = Self::default();
        for node in nodes {
            (sum.nodes, sum.pods, sum.misplaced) =
                (sum.nodes + 1, sum.pods + node.pods, sum.misplaced + node.misplaced);
            node.row.unavailable.into_iter().for_each(|cause| *sum.unavailable.entry(cause).or_default() += 1);
        }
        sum
    }
}

impl<'a> Map<'a> {
    /// `listed` are the pools that come first, even if they have no node. `beside` is the number of maps on the page.
    pub fn new(group: Option<&str>, listed: &[&str], nodes: &[&'a NodeFacts], notes: &'a Notes, beside: usize) -> Self {
        let size = match nodes.len() * beside {
            _ if nodes.len() <= MOST_CARDS => Size::Cards,
            ..=MOST_TILES => Size::Tiles,
            _ => Size::Marks,
        };
        let mut pools =
            BTreeMap::<&str, BTreeMap<&str, Vec<_>>>::from_iter(listed.iter().map(|pool| (*pool, BTreeMap::new())));
        for &node in nodes {
            pools.entry(pool_of(node, group)).or_default().entry(zone_of(node)).or_default().push(node);
        }
        let mut pools = Vec::from_iter(pools);
        pools.sort_by_cached_key(|(pool, _)| {
            (*pool == NONE, listed.iter().position(|it| it == pool).unwrap_or(usize::MAX))
        });
        let path = group.map_or("/nodes".into(), links::group_path);
        let marks_in_zone = |count: usize| (count * MOST_MARKS / beside).div_ceil(nodes.len().max(1));
        let row = |(pool, zones): (&str, BTreeMap<&str, Vec<&'a NodeFacts>>)| {
            let link =
                |zone: &str, name: &str| Link::new(links::with_query(&path, &[("pool", pool), ("zone", zone)]), name);
            let zone = |(zone, mut nodes): (&str, Vec<&'a NodeFacts>)| {
                let sum = Sum::of(nodes.iter().copied());
                if size == Size::Marks {
                    let is_plain = |it: &NodeFacts| it.misplaced == 0 && it.row.available && notes.of(it).is_empty();
                    nodes.sort_by_cached_key(|it| (is_plain(it), std::cmp::Reverse(it.row.full_percent)));
                    nodes.truncate(marks_in_zone(nodes.len()));
                }
                Zone {
                    name: link(zone, if zone == NONE { "No zone" } else { zone }),
                    is_named: zone != NONE,
                    sum,
                    nodes,
                }
            };
            let name = if group.is_none() {
                "All nodes"
            } else if pool == NONE {
                "In no pool"
            } else {
                pool
            };
            let sum = Sum::of(zones.values().flatten().copied());
            Row { name: link("", name), sum, zones: zones.into_iter().take(MOST_POOLS).map(zone).collect() }
        };
        let left_out = pools.len().saturating_sub(MOST_POOLS);
        Self { size, pools: pools.into_iter().take(MOST_POOLS).map(row).collect(), left_out, notes }
    }

    fn classes(&self, node: &NodeFacts) -> String {
        let marks = [(node.misplaced > 0, " m"), (!node.row.available, " u"), (!self.notes.of(node).is_empty(), " v")];
        marks.into_iter().filter(|(has, _)| *has).fold(fill(node.row.full_percent), |all, (_, class)| all + class)
    }

    fn bar(node: &NodeFacts) -> Bar {
        Bar::new(node.row.full_percent, node.row.scarcest_resource.as_deref())
    }

    fn href(node: &NodeFacts) -> String {
        links::node(&node.row.name).href.unwrap_or_default()
    }
}
