//! The sequence of subsets that an owner's pods fill. Its first `n` slots are the split of `n` pods, for every `n`.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::sync::Arc;

use crate::catalog::Split;

/// Slots count from 1. Those beyond this have a subset, but no number.
pub(super) const NUMBERED: u32 = 16_384;

pub(super) struct Slots {
    split: Arc<Split>,
    /// A subset that is not open gets no slot, and its weight does not count.
    open: Vec<bool>,
    known: RefCell<Known>,
}

/// As far as it has been asked for.
struct Known {
    subsets: Vec<u8>,
    by_subset: Vec<Vec<u32>>,
}

impl Slots {
    pub fn new(split: Arc<Split>, open: Vec<bool>) -> Self {
        let known = RefCell::new(Known { subsets: Vec::new(), by_subset: vec![Vec::new(); open.len()] });
        Self { split, open, known }
    }

    /// `None` once every subset is at its `max`.
    pub fn subset(&self, slot: u32) -> Option<usize> {
        let (known, index) = (&mut *self.known.borrow_mut(), slot.checked_sub(1)? as usize);
        while known.subsets.len() <= index {
            self.extend(known)?;
        }
        Some(known.subsets[index].into())
    }

    /// The slots of one subset, from the lowest up to the `last`.
    pub fn nth_of(&self, subset: usize, n: usize, last: u32) -> Option<u32> {
        let known = &mut *self.known.borrow_mut();
        while known.by_subset[subset].len() <= n && known.subsets.len() < last as usize {
            self.extend(known)?;
        }
        known.by_subset[subset].get(n).copied().filter(|slot| *slot <= last)
    }

    /// The subset of the first slot that is left when each subset has its lowest slots filled with this many pods.
    pub fn first_unfilled(&self, counts: &[usize]) -> Option<usize> {
        self.subset(counts.iter().sum::<usize>() as u32 + 1);
        let known = self.known.borrow();
        let next = known.by_subset.iter().zip(counts).filter_map(|(slots, &count)| slots.get(count));
        next.min().map(|&slot| known.subsets[slot as usize - 1].into())
    }

    /// How many of this many pods each subset gets.
    pub fn shares(&self, pods: usize) -> Vec<usize> {
        self.subset(pods as u32);
        self.known.borrow().by_subset.iter().map(|slots| slots.partition_point(|&slot| slot as usize <= pods)).collect()
    }

    fn extend(&self, known: &mut Known) -> Option<()> {
        let slot = known.subsets.len() as i64 + 1;
        let open = self.split.subsets.iter().enumerate().filter(|(at, _)| self.open[*at]);
        let total: i64 = open.clone().map(|(_, subset)| i64::from(subset.weight)).sum();
        let count = |at: usize| known.by_subset[at].len();
        let mut with_room = open.filter(|(at, subset)| count(*at) < subset.max);
        let below_min = with_room.clone().find(|(at, subset)| count(*at) < subset.min);
        let weighted = with_room.clone().filter(|(_, subset)| subset.weight > 0);
        // How far it is below its share, times the sum of the weights.
        let furthest =
            || weighted.min_by_key(|(at, it)| Reverse(slot * i64::from(it.weight) - count(*at) as i64 * total));
        let (at, _) = below_min.or_else(furthest).or_else(|| with_room.next())?;
        known.subsets.push(at as u8);
        known.by_subset[at].push(slot as u32);
        Some(())
    }
}
