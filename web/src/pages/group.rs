//! `/groups/NAME` and `/nodes`: the map.

use std::collections::BTreeSet;

use valet_planner::catalog::Source;

use super::pools::PoolCards;
use super::{Empty, Page, Remark, Rendered, notice, tables};
use crate::map::{MOST_TILES, Map, NONE, pool_of, zone_of};
use crate::parts::{Badge, Filters, Finding, Link, Pager, Sentence};
use crate::{links, sight::Sight};

static NO_MOVES: BTreeSet<String> = BTreeSet::new();

pub fn page(sight: &Sight, name: &str) -> Rendered {
    let Some(group) = sight.snapshot.groups.iter().find(|group| group.name == name) else {
        return notice::not_found(sight, "group");
    };
    let (occupants, only) = (sight.occupants(), &sight.filters.pool);
    let cards = PoolCards::new(sight, group, &occupants, 200);
    if cards.cards.is_empty() && !sight.sees(&Source::Group(name.into())) {
        return notice::not_found(sight, "group");
    }
    let mut page = Page::new(sight, name);
    page.above = vec![Link::plain("Node group")];
    if sight.viewer.cluster {
        page.badge = Some(Badge::of_reason(&group.reason));
        let trouble = Finding {
            badge: Badge::of_reason(&group.reason),
            subject: None,
            lines: vec![sight.sentence(&group.message, "")],
        };
        page.findings("", Vec::from_iter((group.reason != "Satisfied").then_some(trouble)));
        page.section("").add(cards);
        let listed = group.pools.iter().map(|pool| &*pool.name).filter(|pool| only.is_empty() || only == pool);
        map(sight, &mut page, Some(name), &Vec::from_iter(listed));
    } else {
        page.section("")
            .add(cards)
            .add(Empty("You see only the pools of your own pods. The map needs the ClusterRole valet-reader.", ""));
    }
    page.table(
        "Who is there",
        tables::occupants(occupants.iter().filter(|row| row.group == name && (only.is_empty() || row.pool == *only))),
    );
    let moves = sight.snapshot.moves.iter().filter(|made| sight.viewer.cluster && made.group == name);
    page.table("Recent moves", tables::node_moves(sight, moves));
    page.finish()
}

pub fn all_nodes(sight: &Sight) -> Rendered {
    if !sight.viewer.cluster {
        return notice::not_found(sight, "page");
    }
    let mut page = Page::new(sight, "Nodes");
    if !sight.snapshot.groups.is_empty() {
        let groups = Sentence::list(sight.snapshot.groups.iter().map(|group| links::group(&group.name)));
        page.section("").add(Remark(Sentence([vec![Link::plain("See them by the pools of ")], groups.0].concat())));
    }
    map(sight, &mut page, None, &[]);
    page.finish()
}

fn map<'a>(sight: &Sight<'a>, page: &mut Page<'a>, group: Option<&str>, listed: &[&str]) {
    let Filters { pool, zone, .. } = sight.filters;
    let is_wanted = |wanted: &str, own: &str| wanted.is_empty() || wanted == own;
    let nodes = Vec::from_iter(
        sight.snapshot.nodes.iter().filter(|it| is_wanted(pool, pool_of(it, group)) && is_wanted(zone, zone_of(it))),
    );
    page.section(if group.is_some() { "Map" } else { "" });
    let narrowed = [("pool", pool), ("zone", zone)]
        .into_iter()
        .filter(|(what, name)| !name.is_empty() && (group.is_some() || *what == "zone"));
    let narrowed = Vec::from_iter(
        narrowed.map(|(what, name)| if name == NONE { format!("no {what}") } else { format!("the {what} {name}") }),
    );
    if !narrowed.is_empty() {
        let only = Link::plain(&format!("Only the nodes in {}. ", narrowed.join(" and ")));
        page.add(Remark(Sentence(vec![only, Link::new(sight.path.to_owned(), "Show all")])));
    }
    if sight.snapshot.nodes.is_empty() {
        page.add(Empty("The cluster has no node. They will appear here as they register.", ""));
    } else if !pool.is_empty() && !zone.is_empty() {
        // There is nothing left to narrow by.
        let pager = Pager::of_size(MOST_TILES, sight.path, sight.filters, nodes.len());
        page.add(Map::new(group, listed, pager.of(&nodes), &NO_MOVES, 1)).add(pager);
    } else {
        page.add(Map::new(group, listed, &nodes, &NO_MOVES, 1));
    }
}
