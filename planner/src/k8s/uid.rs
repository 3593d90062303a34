//! An object's UID, in eight bytes.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// A hash that is the same in every process.
pub(crate) fn stable_hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// A hash of an object's UID.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uid(u64);

impl Uid {
    pub fn new(uid: &str) -> Self {
        Self(stable_hash(uid))
    }

    /// For a pod that is made up in this one's place.
    pub(crate) fn successor(self) -> Self {
        Self(stable_hash(self))
    }

    /// Reads what `Display` writes.
    pub(crate) fn parse(text: &str) -> Self {
        Self(u64::from_str_radix(text, 16).unwrap_or_default())
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}
