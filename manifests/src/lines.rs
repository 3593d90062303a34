//! The line of every field of a value.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

#[derive(Clone, Debug, Default)]
pub struct Lines {
    /// For a field's value, the line of the field's name.
    pub line: usize,
    /// Sorted by an item's index or by the hash of a field's name, which saves a second copy of every name.
    children: Box<[(u64, Lines)]>,
}

fn hash(name: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(name)
}

impl Lines {
    pub fn of_scalar(line: usize) -> Self {
        Self { line, children: Box::default() }
    }

    pub fn of_list(line: usize, items: Vec<Self>) -> Self {
        Self { line, children: (0..).zip(items).collect() }
    }

    pub fn of_map<'a>(line: usize, fields: impl Iterator<Item = (&'a String, Self)>) -> Self {
        let mut children: Box<[_]> = fields.map(|(name, lines)| (hash(name), lines)).collect();
        children.sort_unstable_by_key(|(key, _)| *key);
        Self { line, children }
    }

    pub fn item(&self, index: usize) -> Option<&Self> {
        self.child(index as u64)
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        self.child(hash(name))
    }

    fn child(&self, key: u64) -> Option<&Self> {
        let found = self.children.binary_search_by_key(&key, |(key, _)| *key).ok()?;
        Some(&self.children[found].1)
    }

    /// Those of a path such as `spec.pools[0].group`, or of as much of it as exists.
    pub fn at(&self, path: &str) -> &Self {
        let step = self.step_to_item(path).or_else(|| self.step_to_field(path));
        step.map_or(self, |(child, rest)| child.at(rest))
    }

    fn step_to_item<'p>(&self, path: &'p str) -> Option<(&Self, &'p str)> {
        let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
        Some((self.item(index.parse().ok()?)?, rest))
    }

    /// Label keys have dots of their own, so this takes the longest key that the path starts with.
    fn step_to_field<'p>(&self, path: &'p str) -> Option<(&Self, &'p str)> {
        let path = path.strip_prefix('.').unwrap_or(path);
        let mut ends = [path.len()].into_iter().chain(path.rmatch_indices(['.', '[']).map(|(end, _)| end));
        ends.find_map(|end| Some((self.field(&path[..end])?, &path[end..])))
    }
}
