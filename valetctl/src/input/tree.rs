//! A document that remembers the line of every field.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use super::diagnostic::TextError;

/// This is just under serde_json's limit of 128 levels, and far more than any CRD needs.
pub const MAX_DEPTH: usize = 120;

pub fn too_deep(line: usize) -> TextError {
    TextError::new(line, format!("nested more than {MAX_DEPTH} levels deep"))
}

/// Counts the keys and values of one file. The limit on a file's size does not bound memory
/// well enough, because a value of two bytes, such as `1,`, takes many times that once parsed.
#[derive(Default)]
pub struct ValueCount(usize);

impl ValueCount {
    const MAX: usize = 2_000_000;

    pub fn count(&mut self, line: usize) -> Result<(), TextError> {
        self.0 += 1;
        if self.0 > Self::MAX {
            return Err(TextError::new(
                line,
                format!("the file has more than {} keys and values; split it", Self::MAX),
            ));
        }
        Ok(())
    }
}

/// A clone shares its content, so an alias takes no memory until the document has passed the limit on aliases.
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
            // Label keys have dots of their own, so this takes the longest key that the path starts with.
            Content::Map(fields) => {
                let path = path.strip_prefix('.').unwrap_or(path);
                let mut ends = [path.len()].into_iter().chain(path.rmatch_indices(['.', '[']).map(|(end, _)| end));
                ends.find_map(|end| Some((fields.get(&path[..end])?, &path[end..])))
            }
        }
    }
}
