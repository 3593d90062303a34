//! Amounts of several resources, and how full they make a node.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::quantity::Quantity;

/// Every node offers these. They have a place of their own, so that most amounts need nothing on the heap.
const COMMON: [&str; 4] = ["cpu", "memory", "ephemeral-storage", "pods"];

/// What a node offers or a pod asks for. A resource that is not named is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resources {
    common: [Quantity; COMMON.len()],
    /// Sorted by name and without zeros, so that equal amounts compare equal.
    others: Vec<(Box<str>, Quantity)>,
}

impl Resources {
    pub(crate) const NONE: Self = Self { common: [Quantity::ZERO; COMMON.len()], others: Vec::new() };

    pub(crate) fn get(&self, name: &str) -> Quantity {
        match COMMON.iter().position(|common| *common == name) {
            Some(at) => self.common[at],
            None => (self.find(name)).map_or_else(|_| Quantity::default(), |at| self.others[at].1),
        }
    }

    pub(crate) fn set(&mut self, name: &str, amount: Quantity) {
        match COMMON.iter().position(|common| *common == name) {
            Some(at) => self.common[at] = amount,
            None => match (self.find(name), amount == Quantity::default()) {
                (Ok(at), true) => drop(self.others.remove(at)),
                (Ok(at), false) => self.others[at].1 = amount,
                (Err(_), true) => {}
                (Err(at), false) => self.others.insert(at, (name.into(), amount)),
            },
        }
    }

    fn find(&self, name: &str) -> Result<usize, usize> {
        (self.others).binary_search_by(|(other, _)| (**other).cmp(name))
    }

    /// The amounts that are not zero.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, Quantity)> {
        let common = COMMON.into_iter().zip(self.common).filter(|(_, amount)| *amount != Quantity::default());
        common.chain(self.others.iter().map(|(name, amount)| (&**name, *amount)))
    }

    /// For people: each resource of which there is some, but for the number of pods.
    fn amounts(&self) -> BTreeMap<String, String> {
        let named = self.iter().filter(|(name, amount)| *name != "pods" && amount.is_positive());
        named.map(|(name, amount)| (name.to_owned(), amount.of(name))).collect()
    }

    fn combine(&mut self, other: &Self, with: impl Fn(Quantity, Quantity) -> Quantity) {
        for (ours, theirs) in self.common.iter_mut().zip(other.common).filter(|(_, it)| *it != Quantity::default()) {
            *ours = with(*ours, theirs);
        }
        for (name, amount) in &other.others {
            self.set(name, with(self.get(name), *amount));
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.combine(other, |ours, theirs| ours + theirs);
    }

    pub(crate) fn subtract(&mut self, other: &Self) {
        self.combine(other, |ours, theirs| ours - theirs);
    }

    /// Subtracts `part` if what is left then still covers `needed`, and returns whether it has.
    pub(crate) fn give_up(&mut self, part: &Self, needed: &Self) -> bool {
        self.subtract(part);
        let is_spare = self.covers(needed);
        if !is_spare {
            self.add(part);
        }
        is_spare
    }

    /// Takes the larger amount of each resource.
    pub(crate) fn raise_to(&mut self, other: &Self) {
        self.combine(other, Quantity::max);
    }

    /// Drops all but the first few resources other than the common ones. Anyone can invent thousands of names.
    pub(crate) fn bounded(mut self) -> Self {
        const MAX_OTHERS: usize = 32;
        self.others.truncate(MAX_OTHERS);
        self.others.shrink_to_fit();
        self
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.common.iter().zip(&other.common).all(|(ours, theirs)| ours >= theirs || *theirs == Quantity::default())
            && other.others.iter().all(|(name, amount)| self.get(name) >= *amount)
    }
}

/// As `2 cpu, 4Gi memory`.
impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amounts = self.amounts().into_iter().map(|(resource, amount)| format!("{amount} {resource}"));
        f.write_str(&Vec::from_iter(amounts).join(", "))
    }
}

impl Serialize for Resources {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.amounts().serialize(serializer)
    }
}

impl<S: AsRef<str>> FromIterator<(S, Quantity)> for Resources {
    fn from_iter<I: IntoIterator<Item = (S, Quantity)>>(amounts: I) -> Self {
        let mut resources = Self::default();
        for (name, amount) in amounts {
            resources.set(name.as_ref(), amount);
        }
        resources.others.shrink_to_fit();
        resources
    }
}

impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BTreeMap::<String, Quantity>::deserialize(deserializer).map(Self::from_iter)
    }
}

/// The larger of a node's CPU share and its memory share.
// Rounded up to whole parts, which keeps "above N percent" exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fullness(u64);

impl Fullness {
    const PARTS: u64 = 1_000_000_000_000;

    pub(crate) fn of(requested: &Resources, allocatable: &Resources) -> Self {
        let share = |name| requested.get(name).share_of(allocatable.get(name), Self::PARTS);
        Self(share("cpu").max(share("memory")))
    }

    /// By whichever resource has the largest share, which may be a GPU.
    pub(crate) fn by_scarcest(requested: &Resources, allocatable: &Resources) -> Self {
        Scarcest::of(requested, allocatable).map(|scarcest| scarcest.fullness).unwrap_or_default()
    }

    pub(crate) fn is_above(self, percent: usize) -> bool {
        self.0 > (Self::PARTS / 100).saturating_mul(percent as u64)
    }

    /// 0 for an empty node and 1 for a full one; more if it is overcommitted.
    pub fn ratio(self) -> f64 {
        self.0 as f64 / Self::PARTS as f64
    }
}

/// The resource of which the largest share is requested.
#[derive(Clone, Debug, PartialEq)]
pub struct Scarcest {
    pub resource: String,
    pub fullness: Fullness,
}

impl Scarcest {
    /// Of those that are offered, leaving out the number of pods. The first wins a tie.
    pub(crate) fn of(requested: &Resources, allocatable: &Resources) -> Option<Self> {
        let offered = allocatable.iter().filter(|(name, amount)| *name != "pods" && amount.is_positive());
        let shares = offered.map(|(name, amount)| (name, requested.get(name).share_of(amount, Fullness::PARTS)));
        let (resource, share) = shares.min_by_key(|&(_, share)| std::cmp::Reverse(share))?;
        Some(Self { resource: resource.to_owned(), fullness: Fullness(share) })
    }
}
