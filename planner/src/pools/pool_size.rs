//! What a pool has, against what it wants.

use foldhash::HashMap;

use crate::catalog::Pool;
use crate::cluster::Node;
use crate::k8s::{Quantity, Resources};

/// Nodes without the `spreadBy` label count as a zone fuller than any other.
const UNLABELLED: i64 = i64::MAX / 2;

#[derive(Clone)]
pub(super) struct PoolSize<'a> {
    pool: &'a Pool,
    /// The number of nodes that it wants, before capacity.
    pub wanted: usize,
    pub count: usize,
    /// For each resource of `capacityDesired`, how much is missing. Negative: to spare.
    missing: Vec<(&'a str, Quantity)>,
    zones: HashMap<&'a str, i64>,
}

impl<'a> PoolSize<'a> {
    /// An empty pool in a group of `matched` nodes.
    pub fn new(pool: &'a Pool, matched: usize) -> Self {
        let share = (matched * pool.percent / 100).max(usize::from(pool.percent > 0));
        Self {
            pool,
            wanted: share.max(pool.num).min(pool.max),
            count: 0,
            missing: pool.capacity.iter().collect(),
            zones: HashMap::default(),
        }
    }

    pub fn add(&mut self, node: &'a Node) {
        self.count += 1;
        for (name, missing) in &mut self.missing {
            *missing -= node.allocatable.get(name);
        }
        if let Some(zone) = self.zone(node) {
            *self.zones.entry(zone).or_default() += 1;
        }
    }

    pub fn remove(&mut self, node: &'a Node) {
        self.count -= 1;
        for (name, missing) in &mut self.missing {
            *missing += node.allocatable.get(name);
        }
        if let Some(zone) = self.zone(node) {
            *self.zones.entry(zone).or_default() -= 1;
        }
    }

    pub fn is_short(&self) -> bool {
        self.count < self.wanted || self.lacks_capacity()
    }

    pub fn lacks_capacity(&self) -> bool {
        self.count < self.pool.max && self.missing.iter().any(|(_, gap)| gap.is_positive())
    }

    pub fn missing(&self) -> Resources {
        self.missing.iter().copied().filter(|(_, gap)| gap.is_positive()).collect()
    }

    pub fn is_over_max(&self) -> bool {
        self.count > self.pool.max
    }

    pub fn gains_capacity_from(&self, node: &Node) -> bool {
        (self.missing.iter()).any(|(name, gap)| gap.is_positive() && node.allocatable.get(name).is_positive())
    }

    /// Whether the member is surplus: the pool would lack no more without it than with it.
    pub fn can_spare(&self, member: &Node) -> bool {
        self.count > self.wanted && self.can_trade(member, &Resources::default())
    }

    /// Whether `offered` makes up for all that is needed of the member's capacity.
    pub fn can_trade(&self, member: &Node, offered: &Resources) -> bool {
        self.missing.iter().all(|&(name, gap)| {
            let loss = member.allocatable.get(name) - offered.get(name);
            !loss.is_positive() || !(gap + loss).is_positive()
        })
    }

    pub fn zone(&self, node: &'a Node) -> Option<&'a str> {
        node.label(self.pool.spread_by.as_ref()?)
    }

    /// How many members the zone has.
    pub fn level(&self, zone: Option<&str>) -> i64 {
        zone.map_or(UNLABELLED, |zone| self.zones.get(zone).copied().unwrap_or(0))
    }
}
