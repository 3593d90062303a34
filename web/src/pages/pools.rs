//! A card for each pool.

use std::collections::HashMap;

use askama::Template;
use askama::filters::HtmlSafe;
use valet_api::v1alpha1::Access;
use valet_planner::report::{GroupRow, OccupantRow, PoolRow};

use crate::links;
use crate::parts::{Badge, Bar, Finding, Link, Tone};
use crate::sight::Sight;

const MOST_CARDS: usize = 200;

#[derive(Template)]
#[template(path = "parts/pools.html")]
pub struct PoolCards {
    cards: Vec<Card>,
    left_out: usize,
}

pub struct Card {
    group: Link,
    name: Link,
    current: u32,
    desired: u32,
    full: Option<Bar>,
    pods: usize,
    tags: Vec<String>,
    /// What is wrong with it, the gravest first.
    pub troubles: Vec<Badge>,
}

impl HtmlSafe for PoolCards {}

impl PoolCards {
    pub fn new(mut cards: Vec<Card>) -> Self {
        let left_out = cards.len().saturating_sub(MOST_CARDS);
        cards.truncate(MOST_CARDS);
        Self { cards, left_out }
    }
}

/// For those of the groups' pools that the viewer may see.
pub fn cards<'a>(
    sight: &Sight,
    groups: impl IntoIterator<Item = &'a GroupRow>,
    occupants: &[OccupantRow],
) -> Vec<Card> {
    let mut sums = HashMap::<_, (usize, usize)>::new();
    for row in occupants {
        let (pods, waiting) = sums.entry((&row.group, &row.pool)).or_default();
        (*pods, *waiting) = (*pods + row.pods, *waiting + row.waiting);
    }
    let pools = groups.into_iter().flat_map(|group| group.pools.iter().map(move |pool| (group, pool)));
    let cards = pools.filter_map(|(group, pool)| {
        let (pods, waiting) =
            sums.get(&(&group.name, &pool.name)).copied().or(sight.viewer.cluster.then_some((0, 0)))?;
        let access = (pool.access != Access::Open).then(|| format!("{:?}", pool.access));
        Some(Card {
            group: links::group(&group.name),
            name: links::pool(&group.name, &pool.name),
            current: pool.current,
            desired: pool.desired,
            full: pool.full_percent.map(|percent| Bar::new(percent, pool.scarcest_resource.as_deref())),
            pods,
            tags: access.into_iter().chain(pool.taint.map(|effect| format!("{effect:?}"))).collect(),
            troubles: troubles(pool, waiting),
        })
    });
    cards.collect()
}

fn troubles(pool: &PoolRow, waiting: usize) -> Vec<Badge> {
    let waiting = (waiting > 0).then(|| Badge::new(Tone::Bad, &format!("{waiting} waiting")));
    let is_full = pool.findings.iter().find(|finding| finding.reason == "Full").map(Badge::of);
    let short = match pool.lacks.to_string() {
        _ if pool.current >= pool.desired => None,
        nothing if nothing.is_empty() => Some(format!("{} short", pool.desired - pool.current)),
        amounts => Some(format!("lacks {amounts}")),
    };
    let unavailable = pool.unavailable.iter().map(|(cause, nodes)| Badge::new(Tone::Bad, &format!("{nodes} {cause}")));
    waiting
        .into_iter()
        .chain(unavailable)
        .chain(is_full)
        .chain(short.map(|it| Badge::new(Tone::Caution, &it)))
        .collect()
}

/// Those of the group itself, and of each of its pools. Only for someone who may list nodes and groups.
pub fn findings(sight: &Sight, group: &GroupRow) -> Vec<Finding> {
    let own = group
        .finding()
        .map(|it| sight.finding(&it, "").about(links::group(&group.name).named(&format!("nag/{}", group.name))));
    let of_pools = group.pools.iter().flat_map(|pool| {
        pool.findings.iter().map(|it| sight.finding(it, "").about(links::whole_pool(&group.name, &pool.name)))
    });
    let mut all = Vec::from_iter(of_pools.chain(own).filter(|_| sight.viewer.cluster));
    all.sort_by_key(|finding| finding.badge.tone);
    all
}
