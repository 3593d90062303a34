//! Nodes by pool and zone. The more nodes there are, the smaller each is drawn.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use askama::filters::HtmlSafe;

use crate::links;
use crate::parts::{Bar, Link, fill};
use crate::snapshot::NodeFacts;

const MOST_CARDS: usize = 60;
/// Beyond this a node is no link of its own, and its pool and zone lead to a map of fewer.
pub const MOST_TILES: usize = 600;
const MOST_POOLS: usize = 100;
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
    /// The nodes that a change would move.
    moved: &'a BTreeSet<String>,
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

#[derive(Template)]
#[template(path = "parts/sum.html")]
struct Sum {
    nodes: usize,
    pods: usize,
    misplaced: usize,
    unavailable: usize,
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
        nodes.fold(Self { nodes: 0, pods: 0, misplaced: 0, unavailable: 0 }, |sum, node| Self {
            nodes: sum.nodes + 1,
            pods: sum.pods + node.pods,
            misplaced: sum.misplaced + node.misplaced,
            unavailable: sum.unavailable + usize::from(!node.row.available),
        })
    }
}

impl<'a> Map<'a> {
    /// `listed` are the pools that come first, even if they have no node. `beside` is the number of maps on the page.
    pub fn new(
        group: Option<&str>,
        listed: &[&str],
        nodes: &[&'a NodeFacts],
        moved: &'a BTreeSet<String>,
        beside: usize,
    ) -> Self {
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
                    let is_plain =
                        |it: &NodeFacts| it.misplaced == 0 && it.row.available && !moved.contains(&it.row.name);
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
        Self { size, pools: pools.into_iter().take(MOST_POOLS).map(row).collect(), left_out, moved }
    }

    fn is_moved(&self, node: &NodeFacts) -> bool {
        self.moved.contains(&node.row.name)
    }

    fn classes(&self, node: &NodeFacts) -> String {
        let marks = [(node.misplaced > 0, " m"), (!node.row.available, " u"), (self.is_moved(node), " v")];
        marks.into_iter().filter(|(has, _)| *has).fold(fill(node.row.full_percent), |all, (_, class)| all + class)
    }

    fn bar(node: &NodeFacts) -> Bar {
        Bar::new(node.row.full_percent, node.row.scarcest_resource.as_deref())
    }

    fn href(node: &NodeFacts) -> String {
        links::node(&node.row.name).href.unwrap_or_default()
    }
}
