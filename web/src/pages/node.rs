//! `/nodes/NAME`

use valet_api::v1alpha1::PodMove;

use super::{Empty, Page, Rendered, notice, tables};
use crate::parts::{Badge, Cell, Facts, Link, Sentence, Tone};
use crate::{links, sight::Sight};

pub fn page(sight: &Sight, name: &str) -> Rendered {
    let Some(at) = sight.snapshot.node_at(name).filter(|_| sight.viewer.cluster) else {
        return notice::not_found(sight, "node");
    };
    let (node, mut page, mut facts) = (&sight.snapshot.nodes[at], Page::new(sight, name), Facts::default());
    page.above = vec![Link::new("/nodes".into(), "Nodes")];
    let outage = node.row.unavailable.map(|cause| Badge::new(Tone::Bad, &cause.to_string()));
    page.badge = outage.or(Some(Badge::new(Tone::Good, "Available")));
    facts.add(
        "Pools",
        Cell::Words(Sentence::list(node.row.pools.iter().map(|(group, pool)| links::whole_pool(group, pool)))),
    );
    facts.add("Zone", node.row.zone.as_deref().map_or(Link::plain(""), links::zone));
    facts.add(
        "Full",
        &*format!("{}% {}", node.row.full_percent, node.row.scarcest_resource.as_deref().unwrap_or_default()),
    );
    facts.add("Pods", node.pods);
    for (group, state) in &node.row.pack_left {
        facts.add("PackLeft", &*format!("{state} in {group}"));
    }
    // It names a pod of any namespace.
    for outcome in node.row.packing.iter().filter(|_| sight.viewer.sees_everything()) {
        facts.add("Packing", &*outcome.to_string());
    }
    let taints = sight.snapshot.state.nodes[at].taints();
    facts.add(
        "Taints",
        Cell::Lines(taints.iter().take(20).map(|taint| Link::plain(&taint.to_string()).into()).collect()),
    );
    if sight.viewer.sees_everything() {
        let ask = |field, words| Link::new(links::with_query("/simulate", &[(field, &format!("node/{name}"))]), words);
        facts.add("What if", Cell::Words(Sentence::list([ask("drain", "it is drained"), ask("lose", "it fails")])));
    }
    page.section("").add(facts);
    let is_here = |record: &&PodMove| [&record.from, &record.to].iter().any(|node| node.as_deref() == Some(name));
    page.table("Moves under way", tables::pod_moves(sight.pod_moves().filter(is_here)));

    let mut pods = Vec::from_iter(sight.pods().filter(|row| row.pod.node.as_deref() == Some(name)));
    pods.sort_by_key(|row| row.state);
    let pager = sight.pager(pods.len());
    match pods.is_empty() {
        true => page.section("Pods").add(Empty("No pod that you may see runs here.", "")),
        false => page.section("Pods").add(tables::pods(sight, pager.of(&pods))).add(pager),
    };
    let moves = sight.snapshot.moves.iter().filter(|made| made.message.split(' ').any(|word| word == name));
    page.table("Recent moves", tables::node_moves(sight, moves));
    page.finish()
}
