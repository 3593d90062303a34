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
            // Label keys have dots of their own, so the path cannot be split without looking at the keys.
            Content::Map(fields) => {
                let (path, close) = match path.strip_prefix('[') {
                    Some(inner) => inner.strip_prefix('"').map_or((inner, "]"), |quoted| (quoted, "\"]")),
                    None => (path.strip_prefix('.').unwrap_or(path), ""),
                };
                fields
                    .iter()
                    .filter_map(|(name, field)| Some((field, path.strip_prefix(name.as_str())?.strip_prefix(close)?)))
                    .filter(|(_, rest)| rest.is_empty() || rest.starts_with(['.', '[']))
                    .min_by_key(|(_, rest)| rest.len())
            }
        }
    }
}
