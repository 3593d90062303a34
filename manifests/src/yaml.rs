//! YAML as kubectl reads it.
//!
//! The tree is built from the events of serde-saphyr's parser, not with its `Spanned` and `Budget`.
//! Those need its deserializer, which reads scalars such as `0X1f` and `!foo 12` differently from
//! kubectl and does not say which were quoted. It also copies aliases until the budget is spent,
//! where this reader knows an alias's size before it copies it.

use std::collections::{BTreeMap, HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, StrInput, Tag};

use crate::budget::{Budget, MAP_BYTES, NODE_BYTES};
use crate::diagnostic::TextError;
use crate::lines::Lines;
use crate::tree::{MAX_DEPTH, Tree, too_deep};
use crate::{hint, scalar};

/// How many bytes of memory the expanded aliases of one file may take.
const ALIAS_BUDGET: usize = 32 << 20;

/// The text between two `---` lines. Each is parsed alone, so that a syntax error does not hide later problems.
pub struct Section<'a> {
    pub text: &'a str,
    lines_before: usize,
}

pub fn sections(text: &str) -> impl Iterator<Item = Section<'_>> {
    let is_separator = |line: &str| {
        line.strip_prefix("---").is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t', '\n']))
    };
    let mut lines = text.split_inclusive('\n').enumerate().peekable();
    let mut end = 0;
    let sections = std::iter::from_fn(move || {
        let (start, (lines_before, first)) = (end, lines.next()?);
        end += first.len();
        while let Some((_, line)) = lines.next_if(|(_, line)| !is_separator(line)) {
            end += line.len();
        }
        Some(Section { text: &text[start..end], lines_before })
    });
    // A directive belongs to the document after it, and changes nothing for kubectl.
    let says_nothing = |line: &str| {
        line == "---" || line.starts_with('%') || line.trim().is_empty() || line.trim_start().starts_with('#')
    };
    sections.filter(move |section| !section.text.lines().all(says_nothing))
}

/// Reads the sections of one file.
pub struct Reader {
    pub budget: Budget,
    alias_bytes: usize,
    /// Keys given twice. The later one counts, as with kubectl.
    pub repeats: Vec<TextError>,
}

impl Reader {
    pub fn new(budget: Budget) -> Self {
        Self { budget, alias_bytes: 0, repeats: Vec::new() }
    }

    pub fn parse(&mut self, section: &Section) -> Result<Vec<Tree>, TextError> {
        let options = granit_parser::options! { emit_comments: false };
        let mut builder = Builder {
            events: Parser::new_from_str_with_options(section.text, options),
            lines_before: section.lines_before,
            anchors: HashMap::new(),
            reader: self,
        };
        builder.documents().map_err(|mut error| {
            error.message += hint::for_line(section.text, error.line.saturating_sub(section.lines_before));
            error
        })
    }
}

/// A tree with its estimated memory and its height.
#[derive(Clone)]
struct SizedTree {
    tree: Tree,
    bytes: usize,
    height: usize,
}

struct Builder<'a, 'r> {
    events: Parser<'a, StrInput<'a>>,
    lines_before: usize,
    anchors: HashMap<usize, SizedTree>,
    reader: &'r mut Reader,
}

impl<'a> Builder<'a, '_> {
    fn next(&mut self) -> Result<(Event<'a>, usize), TextError> {
        match self.events.next() {
            Some(Ok((event, span))) => Ok((event, self.lines_before + span.start.line())),
            Some(Err(error)) => Err(TextError::new(
                self.lines_before + error.marker().line(),
                format!("not valid YAML: {}", error.info()),
            )),
            None => Ok((Event::StreamEnd, self.lines_before)),
        }
    }

    fn documents(&mut self) -> Result<Vec<Tree>, TextError> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(documents),
                (Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd, _) => {}
                (event, line) => documents.push(self.node(event, line, 0)?.tree),
            }
        }
    }

    fn node(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<SizedTree, TextError> {
        if depth > MAX_DEPTH {
            return Err(too_deep(line));
        }
        self.reader.budget.charge(NODE_BYTES, line)?;
        let (anchor, node) = match event {
            Event::Alias(anchor) => return self.alias(anchor, line, depth),
            Event::Scalar(text, style, anchor, tag) => {
                let value = scalar_value(&text, style, tag.as_deref())
                    .ok_or_else(|| TextError::new(line, format!("{text} has no form in JSON; put it in quotes")))?;
                self.reader.budget.charge(text.len(), line)?;
                let tree = Tree::scalar(line, value);
                (anchor, SizedTree { tree, bytes: NODE_BYTES + text.len(), height: 0 })
            }
            Event::SequenceStart(_, anchor, _) => (anchor, self.list(line, depth)?),
            Event::MappingStart(_, anchor, _) => (anchor, self.map(line, depth)?),
            _ => return Err(TextError::new(line, "not valid YAML: a value is missing")),
        };
        if anchor != 0 {
            self.reader.budget.charge(node.bytes, line)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, line: usize, depth: usize) -> Result<SizedTree, TextError> {
        let node = self.anchors.get(&anchor).ok_or_else(|| TextError::new(line, "an alias inside its own anchor"))?;
        if depth + node.height > MAX_DEPTH {
            return Err(too_deep(line));
        }
        self.reader.alias_bytes += node.bytes;
        if self.reader.alias_bytes > ALIAS_BUDGET {
            return Err(TextError::new(line, format!("aliases expand to more than {} MiB", ALIAS_BUDGET >> 20)));
        }
        Ok(node.clone())
    }

    fn list(&mut self, line: usize, depth: usize) -> Result<SizedTree, TextError> {
        let (mut items, mut bytes, mut height) = (Vec::new(), NODE_BYTES, 0);
        loop {
            let item = match self.next()? {
                (Event::SequenceEnd, _) => break,
                (event, line) => self.node(event, line, depth + 1)?,
            };
            bytes += item.bytes;
            height = height.max(item.height + 1);
            items.push(item.tree);
        }
        Ok(SizedTree { tree: Tree::list(line, items), bytes, height })
    }

    fn map(&mut self, line: usize, depth: usize) -> Result<SizedTree, TextError> {
        let (mut fields, mut written, mut bytes, mut height) = (BTreeMap::new(), HashSet::new(), NODE_BYTES, 0);
        loop {
            let (event, line) = match self.next()? {
                (Event::MappingEnd, _) => break,
                next => next,
            };
            if bytes == NODE_BYTES {
                self.reader.budget.charge(MAP_BYTES, line)?;
                bytes += MAP_BYTES;
            }
            let merges = matches!(&event, Event::Scalar(text, ScalarStyle::Plain, ..) if text == "<<");
            let key = self.node(event, line, depth + 1)?;
            let (event, value_line) = self.next()?;
            let mut value = self.node(event, value_line, depth + 1)?;
            bytes += key.bytes + value.bytes;
            height = height.max(value.height + 1);
            if merges {
                merge(&mut fields, &value.tree, line)?;
                continue;
            }
            let name = key_name(&key.tree, line)?;
            if !written.insert(name.clone()) {
                self.reader
                    .repeats
                    .push(TextError::new(line, format!("the key {name:?} is repeated; only this one counts")));
            }
            value.tree.lines.line = line;
            fields.insert(name, value.tree);
        }
        Ok(SizedTree { tree: Tree::map(line, fields), bytes, height })
    }
}

fn scalar_value(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Option<Value> {
    let typed = match tag {
        Some(tag) if tag.suffix_in_namespace("tag:yaml.org,2002:").is_some_and(|name| name == "binary") => {
            let bytes = BASE64_STANDARD.decode(text.replace(char::is_whitespace, "")).ok()?;
            return String::from_utf8(bytes).ok().map(Value::from);
        }
        Some(tag) => matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null")),
        None => style == ScalarStyle::Plain,
    };
    if typed { scalar::resolve(text) } else { Some(text.into()) }
}

fn key_name(key: &Tree, line: usize) -> Result<String, TextError> {
    match &key.value {
        Value::String(name) => Ok(name.clone()),
        name @ (Value::Bool(_) | Value::Number(_)) => Ok(name.to_string()),
        _ => Err(TextError::new(line, "a key must be text")),
    }
}

/// Unlike in the YAML standard, and as in kubectl, `<<` overrides the keys above it. In a list, the first map wins.
fn merge(fields: &mut BTreeMap<String, Tree>, from: &Tree, line: usize) -> Result<(), TextError> {
    let sources: Vec<_> = match &from.value {
        Value::Array(sources) => sources.iter().enumerate().map(|(index, it)| (it, from.lines.item(index))).collect(),
        source => vec![(source, Some(&from.lines))],
    };
    for (source, lines) in sources.into_iter().rev() {
        let Value::Object(source) = source else {
            return Err(TextError::new(line, "<< takes a map or a list of maps"));
        };
        for (name, value) in source {
            let lines = lines.and_then(|lines| lines.field(name)).cloned().unwrap_or_else(|| Lines::of_scalar(line));
            fields.insert(name.clone(), Tree { value: value.clone(), lines });
        }
    }
    Ok(())
}
