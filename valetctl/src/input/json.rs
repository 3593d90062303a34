//! JSON, one value or several in a row as `jq` prints them.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::diagnostic::Fault;
use super::scalar;
use super::tree::{Content, MAX_DEPTH, Tally, Tree, too_deep};

pub fn parse(text: &str) -> Result<Vec<Tree>, Fault> {
    let mut lines = Lines {
        values: Tally::default(),
        start: text.as_ptr().addr(),
        ends: text.match_indices('\n').map(|(at, _)| at).collect(),
    };
    serde_json::Deserializer::from_str(text)
        .into_iter::<&RawValue>()
        .map(|raw| lines.tree(raw.map_err(|error| invalid(error.line(), &error))?, 0))
        .collect()
}

fn invalid(line: usize, error: &serde_json::Error) -> Fault {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    Fault::new(line, format!("not valid JSON: {cause}"))
}

/// Raw values borrow from the text, so a value's address tells its line.
struct Lines {
    values: Tally,
    start: usize,
    ends: Vec<usize>,
}

impl Lines {
    fn tree(&mut self, raw: &RawValue, depth: usize) -> Result<Tree, Fault> {
        let text = raw.get();
        let line = self.ends.partition_point(|end| self.start + end < text.as_ptr().addr()) + 1;
        if depth > MAX_DEPTH {
            return Err(too_deep(line));
        }
        self.values.count(line)?;
        let fault = |error| invalid(line, &error);
        let content = if text.starts_with('{') {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).map_err(fault)?;
            let fields = fields.into_iter().map(|(name, field)| Ok((name, self.tree(field, depth + 1)?)));
            Content::Map(fields.collect::<Result<_, Fault>>()?)
        } else if text.starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(fault)?;
            Content::List(items.into_iter().map(|item| self.tree(item, depth + 1)).collect::<Result<_, _>>()?)
        } else {
            let value: Value = serde_json::from_str(text).map_err(fault)?;
            Content::Scalar(value.as_f64().filter(|_| value.is_f64()).map_or(value, scalar::from_float))
        };
        Ok(Tree::new(line, content))
    }
}
