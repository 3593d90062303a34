//! Picks nodes zone by zone, without looking at all of them for each pick.

use std::collections::{BTreeMap, HashMap, VecDeque};

type Zone<'a> = Option<&'a str>;

/// Hands out the best seat of the zone with the lowest level. Between picks levels may only rise,
/// so only the front lane ever needs a second look.
pub(super) struct Picker<'a> {
    /// By the zone's level when last seen, then by the rank of its best seat.
    lanes: BTreeMap<(i64, usize), Lane<'a>>,
}

struct Lane<'a> {
    zone: Zone<'a>,
    /// Ranks and seats, best first.
    seats: VecDeque<(usize, usize)>,
}

impl<'a> Picker<'a> {
    /// `seats` come best first.
    pub fn new(seats: impl Iterator<Item = (usize, Zone<'a>)>) -> Self {
        let mut zones = HashMap::<Zone, VecDeque<_>>::new();
        for (rank, (seat, zone)) in seats.enumerate() {
            zones.entry(zone).or_default().push_back((rank, seat));
        }
        let mut picker = Self { lanes: BTreeMap::new() };
        for (zone, seats) in zones {
            picker.file(i64::MIN, Lane { zone, seats });
        }
        picker
    }

    pub fn pick(&mut self, level: impl Fn(Zone) -> i64) -> Option<usize> {
        self.pick_where(level, i64::MAX, |_| true)
    }

    /// The first seat that `suits`, in a zone whose level is at most `ceiling`.
    pub fn pick_where(
        &mut self,
        level: impl Fn(Zone) -> i64,
        ceiling: i64,
        suits: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        while let Some(front) = self.lanes.first_entry() {
            let current = level(front.get().zone);
            if current == front.key().0 {
                break;
            }
            let lane = front.remove();
            self.file(current, lane);
        }
        let (key, at) = (self.lanes.range(..=(ceiling, usize::MAX)))
            .filter(|(_, lane)| level(lane.zone) <= ceiling)
            .find_map(|(key, lane)| Some((*key, lane.seats.iter().position(|&(_, seat)| suits(seat))?)))?;
        let mut lane = self.lanes.remove(&key)?;
        let (_, seat) = lane.seats.remove(at)?;
        self.file(key.0, lane);
        Some(seat)
    }

    fn file(&mut self, level: i64, lane: Lane<'a>) {
        if let Some(&(rank, _)) = lane.seats.front() {
            self.lanes.insert((level, rank), lane);
        }
    }
}
