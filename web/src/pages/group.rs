//! `/groups/NAME` and `/nodes`: the map.

use std::collections::HashSet;

use valet_api::v1alpha1::PodMove;
use valet_planner::catalog::Source;
use valet_planner::report::{self, PodRow, PodState};

use super::pools::{self, PoolCards};
use super::{Empty, Page, Remark, Rendered, notice, tables};
use crate::map::{MOST_TILES, Map, NONE, Notes, pool_of, zone_of};
use crate::parts::{Badge, Filters, Link, Pager, Sentence, Tone};
use crate::{links, sight::Sight};

const MOST_FINDINGS: usize = 20;

pub fn page(sight: &Sight, name: &str) -> Rendered {
    let Some(group) = sight.snapshot.groups.iter().find(|group| group.name == name) else {
        return notice::not_found(sight, "group");
    };
    let (occupants, only) = (sight.occupants(), &sight.filters.pool);
    let cards = pools::cards(sight, [group], &occupants);
    if cards.is_empty() && !sight.sees(&Source::Group(name.into())) {
        return notice::not_found(sight, "group");
    }
    let mut page = Page::new(sight, name);
    page.above = vec![Link::plain("Node group")];
    if sight.viewer.cluster {
        let mut findings = pools::findings(sight, group);
        findings.truncate(MOST_FINDINGS);
        page.badge = Some(findings.first().map_or(Badge::new(Tone::Good, &group.reason), |it| it.badge.clone()));
        page.findings("", findings);
        page.section("").add(PoolCards::new(cards));
        let listed = group.pools.iter().map(|pool| &*pool.name).filter(|pool| only.is_empty() || only == pool);
        map(sight, &mut page, Some(name), &Vec::from_iter(listed));
    } else {
        page.section("")
            .add(PoolCards::new(cards))
            .add(Empty("You see only the pools of your own pods. The map needs the ClusterRole valet-reader.", ""));
    }
    page.table(
        "Who is there",
        tables::occupants(occupants.iter().filter(|row| row.group == name && (only.is_empty() || row.pool == *only))),
    );
    if !only.is_empty() {
        add_workloads(sight, &mut page, name, only);
    }
    let moves = sight.snapshot.moves.iter().filter(|made| sight.viewer.cluster && made.group == name);
    page.table("Recent moves", tables::node_moves(sight, moves));
    page.finish()
}

/// Those that have a pod on the pool, or wait for it. A misplaced pod may be on another's pool.
fn add_workloads(sight: &Sight, page: &mut Page, group: &str, pool: &str) {
    let (snapshot, key) = (sight.snapshot, sight.snapshot.state.catalog.key_of_group(group));
    let members = snapshot.nodes.iter().filter(|node| pool_of(node, Some(group)) == pool);
    let members = HashSet::<&str>::from_iter(members.map(|node| &*node.row.name));
    let is_there = |row: &PodRow| match row.pod.node.as_deref() {
        Some(node) => members.contains(node) && (sight.viewer.cluster || row.state == PodState::Placed),
        None => report::waits_for(&row.pod, &key, pool),
    };
    let workloads = tables::by_urgency(sight.workloads().filter(|row| row.pods.iter().any(is_there)));
    // With a zone, the map has the pager.
    if !workloads.is_empty() && sight.filters.zone.is_empty() {
        let pager = sight.pager(workloads.len());
        page.section("Workloads").add(tables::workloads(sight, pager.of(&workloads))).add(pager);
    }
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
    let notes = if sight.viewer.sees_policies() { &sight.snapshot.notes } else { Notes::NONE };
    if sight.snapshot.nodes.is_empty() {
        page.add(Empty("The cluster has no node. They will appear here as they register.", ""));
    } else if !pool.is_empty() && !zone.is_empty() {
        // There is nothing left to narrow by.
        let pager = Pager::of_size(MOST_TILES, sight.path, sight.filters, nodes.len());
        page.add(Map::new(group, listed, pager.of(&nodes), notes, 1)).add(pager);
    } else {
        page.add(Map::new(group, listed, &nodes, notes, 1));
    }
    let is_shown = |name: &String| nodes.binary_search_by_key(&name, |node| &node.row.name).is_ok();
    let is_on_map = |record: &&PodMove| record.from.iter().chain(&record.to).any(is_shown);
    page.table("Moves under way", tables::pod_moves(sight.pod_moves().filter(is_on_map)));
}
