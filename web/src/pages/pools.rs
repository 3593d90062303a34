//! A card for each pool of a group.

use std::collections::HashMap;

use askama::Template;
use askama::filters::HtmlSafe;
use valet_api::v1alpha1::Access;
use valet_planner::report::{GroupRow, OccupantRow};

use crate::links;
use crate::parts::{Badge, Bar, Link};
use crate::sight::Sight;

#[derive(Template)]
#[template(path = "parts/pools.html")]
pub struct PoolCards {
    /// `None` on the group's own page.
    group: Option<(Link, Option<Badge>)>,
    pub cards: Vec<Card>,
    left_out: usize,
}

pub struct Card {
    name: Link,
    current: u32,
    desired: u32,
    unavailable: u32,
    full: Option<Bar>,
    pods: usize,
    waiting: usize,
    tags: Vec<String>,
}

impl HtmlSafe for PoolCards {}

impl PoolCards {
    /// At most `limit` of those that the viewer may see.
    pub fn new(sight: &Sight, group: &GroupRow, occupants: &[OccupantRow], limit: usize) -> Self {
        let mut sums = HashMap::<_, (usize, usize)>::new();
        for row in occupants.iter().filter(|row| row.group == group.name) {
            let (pods, waiting) = sums.entry(&row.pool).or_default();
            (*pods, *waiting) = (*pods + row.pods, *waiting + row.waiting);
        }
        let mut seen = group.pools.iter().filter(|pool| sight.viewer.cluster || sums.contains_key(&pool.name));
        let cards = seen.by_ref().take(limit).map(|pool| {
            let (pods, waiting) = sums.get(&pool.name).copied().unwrap_or_default();
            let access = (pool.access != Access::Open).then(|| format!("{:?}", pool.access));
            Card {
                name: links::pool(&group.name, &pool.name),
                current: pool.current,
                desired: pool.desired,
                unavailable: pool.current.saturating_sub(pool.available),
                full: pool.full_percent.map(|percent| Bar::new(percent, pool.scarcest_resource.as_deref())),
                pods,
                waiting,
                tags: access.into_iter().chain(pool.taint.map(|effect| format!("{effect:?}"))).collect(),
            }
        });
        Self { group: None, cards: cards.collect(), left_out: seen.count() }
    }

    /// With the group's name above them.
    pub fn titled(self, sight: &Sight, group: &GroupRow) -> Self {
        Self {
            group: Some((links::group(&group.name), sight.viewer.cluster.then(|| Badge::of_reason(&group.reason)))),
            ..self
        }
    }
}
