//! The map before and after a change.

use askama::Template;
use askama::filters::HtmlSafe;

use super::Page;
use crate::map::{Map, Notes};
use crate::sight::Sight;
use crate::snapshot::NodeFacts;

const MOST_MAPS: usize = 3;

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<div class="pair"><div><h3>Before</h3>{{ self.0 }}</div><div><h3>After</h3>{{ self.1 }}</div></div>"#
)]
struct Pair<'a>(Map<'a>, Map<'a>);

impl HtmlSafe for Pair<'_> {}

/// A section for each of the first few groups, which come with their pools. With no group, one of all nodes.
pub fn add<'a>(
    sight: &Sight<'a>,
    page: &mut Page<'a>,
    groups: Vec<(&str, Vec<&str>)>,
    after: &'a [NodeFacts],
    notes: &'a Notes,
) {
    let mut groups = Vec::from_iter(groups.into_iter().take(MOST_MAPS).map(|(name, pools)| (Some(name), pools)));
    if groups.is_empty() {
        groups.push((None, Vec::new()));
    }
    let (before, after, maps) = (Vec::from_iter(&sight.snapshot.nodes), Vec::from_iter(after), 2 * groups.len());
    for (name, pools) in groups {
        page.section(&name.map_or("The nodes".into(), |name| format!("The pools of {name}")));
        page.add(Pair(Map::new(name, &pools, &before, notes, maps), Map::new(name, &pools, &after, notes, maps)));
    }
}
