//! Picks nodes zone by zone, without looking at all of them for each pick.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

type Zone<'a> = Option<&'a str>;

/// Hands out the best node of the zone with the lowest level. Levels only rise between picks, so
/// only the first queue's level has to be checked again.
pub(super) struct ZonePicker<'a> {
    /// By the zone's level when last seen, then by the rank of its best node.
    zones: BTreeMap<(i64, usize), ZoneQueue<'a>>,
}

struct ZoneQueue<'a> {
    zone: Zone<'a>,
    /// Ranks and nodes, best first.
    nodes: VecDeque<(usize, usize)>,
}

impl<'a> ZonePicker<'a> {
    /// `nodes` come best first.
    pub fn new(nodes: impl Iterator<Item = (usize, Zone<'a>)>) -> Self {
        let mut by_zone = HashMap::<Zone, VecDeque<_>>::default();
        for (rank, (node, zone)) in nodes.enumerate() {
            by_zone.entry(zone).or_default().push_back((rank, node));
        }
        let mut picker = Self { zones: BTreeMap::new() };
        for (zone, nodes) in by_zone {
            picker.file(i64::MIN, ZoneQueue { zone, nodes });
        }
        picker
    }

    pub fn pick(&mut self, level: impl Fn(Zone) -> i64) -> Option<usize> {
        self.pick_where(level, i64::MAX, |_| true)
    }

    /// The first node that `suits`, in a zone whose level is at most `ceiling`.
    pub fn pick_where(
        &mut self,
        level: impl Fn(Zone) -> i64,
        ceiling: i64,
        suits: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        while let Some(front) = self.zones.first_entry() {
            let current = level(front.get().zone);
            if current == front.key().0 {
                break;
            }
            let queue = front.remove();
            self.file(current, queue);
        }
        let (key, at) = (self.zones.range(..=(ceiling, usize::MAX)))
            .filter(|(_, queue)| level(queue.zone) <= ceiling)
            .find_map(|(key, queue)| Some((*key, queue.nodes.iter().position(|&(_, node)| suits(node))?)))?;
        let mut queue = self.zones.remove(&key)?;
        let (_, node) = queue.nodes.remove(at)?;
        self.file(key.0, queue);
        Some(node)
    }

    fn file(&mut self, level: i64, queue: ZoneQueue<'a>) {
        if let Some(&(rank, _)) = queue.nodes.front() {
            self.zones.insert((level, rank), queue);
        }
    }
}
