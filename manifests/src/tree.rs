//! A value that remembers the line of every field.

use std::collections::BTreeMap;
use std::mem;

use serde_json::Value;

use crate::diagnostic::TextError;
use crate::lines::Lines;

/// This is just under serde_json's limit of 128 levels, and far more than any CRD needs.
pub const MAX_DEPTH: usize = 120;

pub fn too_deep(line: usize) -> TextError {
    TextError::new(line, format!("nested more than {MAX_DEPTH} levels deep"))
}

#[derive(Clone, Debug)]
pub struct Tree {
    pub value: Value,
    pub lines: Lines,
}

impl Tree {
    pub fn scalar(line: usize, value: Value) -> Self {
        Self { value, lines: Lines::of_scalar(line) }
    }

    pub fn list(line: usize, items: Vec<Self>) -> Self {
        let (mut values, lines): (Vec<_>, _) = items.into_iter().map(|item| (item.value, item.lines)).unzip();
        values.shrink_to_fit();
        Self { value: Value::Array(values), lines: Lines::of_list(line, lines) }
    }

    pub fn map(line: usize, mut fields: BTreeMap<String, Self>) -> Self {
        let lines = Lines::of_map(line, fields.iter_mut().map(|(name, field)| (name, mem::take(&mut field.lines))));
        Self { value: fields.into_iter().map(|(name, field)| (name, field.value)).collect(), lines }
    }
}
