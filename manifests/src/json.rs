//! JSON, one value or several in a row as `jq` prints them.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::budget::{Budget, MAP_BYTES, NODE_BYTES};
use crate::diagnostic::TextError;
use crate::tree::{MAX_DEPTH, Tree, too_deep};
use crate::{hint, scalar};

pub fn parse(text: &str, budget: &mut Budget) -> Result<Vec<Tree>, TextError> {
    let mut builder = Builder {
        budget,
        start: text.as_ptr().addr(),
        line_ends: text.match_indices('\n').map(|(at, _)| at).collect(),
    };
    serde_json::Deserializer::from_str(text)
        .into_iter::<&RawValue>()
        .map(|raw| builder.tree(raw.map_err(|error| invalid(error.line(), &error))?, 0))
        .collect::<Result<_, _>>()
        .map_err(|error| TextError::new(error.line, error.message + hint::for_line(text, error.line)))
}

fn invalid(line: usize, error: &serde_json::Error) -> TextError {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    TextError::new(line, format!("not valid JSON: {cause}"))
}

/// Raw values borrow from the text, so a value's address gives its offset, and so its line.
struct Builder<'a> {
    budget: &'a mut Budget,
    start: usize,
    line_ends: Vec<usize>,
}

impl Builder<'_> {
    fn tree(&mut self, raw: &RawValue, depth: usize) -> Result<Tree, TextError> {
        let text = raw.get();
        let line = self.line_ends.partition_point(|end| self.start + end < text.as_ptr().addr()) + 1;
        if depth > MAX_DEPTH {
            return Err(too_deep(line));
        }
        self.budget.charge(NODE_BYTES, line)?;
        let at_line = |error| invalid(line, &error);
        if text.starts_with('{') {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).map_err(at_line)?;
            self.budget.charge(if fields.is_empty() { 0 } else { MAP_BYTES }, line)?;
            let fields = fields.into_iter().map(|(name, field)| {
                self.budget.charge(NODE_BYTES + name.len(), line)?;
                Ok((name, self.tree(field, depth + 1)?))
            });
            Ok(Tree::map(line, fields.collect::<Result<_, TextError>>()?))
        } else if text.starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(at_line)?;
            Ok(Tree::list(line, items.into_iter().map(|item| self.tree(item, depth + 1)).collect::<Result<_, _>>()?))
        } else {
            self.budget.charge(text.len(), line)?;
            let value: Value = serde_json::from_str(text).map_err(at_line)?;
            Ok(Tree::scalar(line, value.as_f64().filter(|_| value.is_f64()).map_or(value, scalar::from_float)))
        }
    }
}
