//! A document that remembers the line of every field.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use super::diagnostic::Fault;

/// Just under what serde_json reads, and far beyond the deepest CRD.
pub const MAX_DEPTH: usize = 120;

pub fn too_deep(line: usize) -> Fault {
    Fault::new(line, format!("nested more than {MAX_DEPTH} levels deep"))
}

/// The values of one file so far. Each takes far more memory than the two bytes that can spell it.
#[derive(Default)]
pub struct Tally(usize);

impl Tally {
    const MAX: usize = 2_000_000;

    pub fn count(&mut self, line: usize) -> Result<(), Fault> {
        self.0 += 1;
        if self.0 > Self::MAX {
            return Err(Fault::new(line, format!("the file has more than {} keys and values; split it", Self::MAX)));
        }
        Ok(())
    }
}

/// Cheap to clone, so that an alias shares its anchor until the whole is known to be of a sane size.
#[derive(Clone, Debug)]
pub struct Tree {
    /// For a field's value, the line of the field's name.
    pub line: usize,
    pub content: Rc<Content>,
}

#[derive(Debug)]
pub enum Content {
    Scalar(Value),
    List(Vec<Tree>),
    Map(BTreeMap<String, Tree>),
}

impl Tree {
    pub fn new(line: usize, content: Content) -> Self {
        Self { line, content: Rc::new(content) }
    }

    pub fn to_value(&self) -> Value {
        match &*self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::to_value).collect(),
            Content::Map(fields) => fields.iter().map(|(name, field)| (name.as_str(), field.to_value())).collect(),
        }
    }

    /// The line of a path such as `spec.pools[0].group`, or of as much of it as exists.
    pub fn line_of(&self, path: &str) -> usize {
        self.step(path).map_or(self.line, |(child, rest)| child.line_of(rest))
    }

    fn step<'p>(&self, path: &'p str) -> Option<(&Self, &'p str)> {
        match &*self.content {
            Content::Scalar(_) => None,
            Content::List(items) => {
                let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
                Some((items.get(index.parse::<usize>().ok()?)?, rest))
            }
            // Label keys have dots of their own, so the longest key that the path starts with is meant.
            Content::Map(fields) => {
                let path = path.strip_prefix('.').unwrap_or(path);
                let mut ends = [path.len()].into_iter().chain(path.rmatch_indices(['.', '[']).map(|(end, _)| end));
                ends.find_map(|end| Some((fields.get(&path[..end])?, &path[end..])))
            }
        }
    }
}
