//! YAML as kubectl reads it.
//!
//! The tree is built from the events of serde-saphyr's parser, not with its `Spanned` and `Budget`.
//! Those need its deserializer, which reads scalars such as `0X1f` and `!foo 12` differently from
//! kubectl and does not say which were quoted. It also copies aliases until the budget is spent:
//! refusing an alias bomb of 2.5 kB took 316 MiB, against 21 MiB here. A reader built on it was no
//! shorter than this one, and four times slower in a debug build.

use std::collections::{BTreeMap, HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, StrInput, Tag};

use super::diagnostic::TextError;
use super::tree::{Content, MAX_DEPTH, Tree, ValueCount, too_deep};
use super::{hint, scalar};

/// How many bytes of memory the expanded aliases of one file may take.
const ALIAS_BUDGET: usize = 32 << 20;
/// The estimated memory of one key or value, apart from its text.
const NODE_BYTES: usize = 64;

/// The text between two `---` lines. Each is parsed alone, so that a syntax error does not hide later problems.
pub struct Section<'a> {
    pub text: &'a str,
    lines_before: usize,
}

pub fn sections(text: &str) -> Vec<Section<'_>> {
    let mut sections = Vec::new();
    let (mut start, mut end, mut lines_before) = (0, 0, 0);
    for (number, line) in text.split_inclusive('\n').enumerate() {
        if line.strip_prefix("---").is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t', '\n'])) {
            sections.push(Section { text: &text[start..end], lines_before });
            (start, lines_before) = (end, number);
        }
        end += line.len();
    }
    sections.push(Section { text: &text[start..], lines_before });
    // A directive belongs to the document after it, and changes nothing for kubectl.
    sections.retain(|section| {
        !section
            .text
            .lines()
            .all(|line| line.starts_with('%') || line.trim().is_empty() || line.trim_start().starts_with('#'))
    });
    sections
}

/// Reads the sections of one file.
#[derive(Default)]
pub struct Reader {
    values: ValueCount,
    alias_bytes: usize,
    /// Keys given twice. The later one counts, as with kubectl.
    pub repeats: Vec<TextError>,
}

impl Reader {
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

/// A tree with the size and height that it would have if its aliases were written out.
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
        self.reader.values.count(line)?;
        let (anchor, node) = match event {
            Event::Alias(anchor) => return self.alias(anchor, line, depth),
            Event::Scalar(text, style, anchor, tag) => {
                let value = scalar_value(&text, style, tag.as_deref())
                    .ok_or_else(|| TextError::new(line, format!("{text} has no form in JSON; put it in quotes")))?;
                let tree = Tree::new(line, Content::Scalar(value));
                (anchor, SizedTree { tree, bytes: NODE_BYTES + text.len(), height: 0 })
            }
            Event::SequenceStart(_, anchor, _) => (anchor, self.list(line, depth)?),
            Event::MappingStart(_, anchor, _) => (anchor, self.map(line, depth)?),
            _ => return Err(TextError::new(line, "not valid YAML: a value is missing")),
        };
        if anchor != 0 {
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
        Ok(SizedTree { tree: Tree::new(line, Content::List(items)), bytes, height })
    }

    fn map(&mut self, line: usize, depth: usize) -> Result<SizedTree, TextError> {
        let (mut fields, mut written, mut bytes, mut height) = (BTreeMap::new(), HashSet::new(), NODE_BYTES, 0);
        loop {
            let (event, line) = match self.next()? {
                (Event::MappingEnd, _) => break,
                next => next,
            };
            let merges = matches!(&event, Event::Scalar(text, ScalarStyle::Plain, ..) if text == "<<");
            let key = self.node(event, line, depth + 1)?;
            let (event, value_line) = self.next()?;
            let value = self.node(event, value_line, depth + 1)?;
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
            fields.insert(name, Tree { line, ..value.tree });
        }
        Ok(SizedTree { tree: Tree::new(line, Content::Map(fields)), bytes, height })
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
    match &*key.content {
        Content::Scalar(Value::String(name)) => Ok(name.clone()),
        Content::Scalar(name) if !name.is_null() => Ok(name.to_string()),
        _ => Err(TextError::new(line, "a key must be text")),
    }
}

/// Unlike in the YAML standard, and as in kubectl, `<<` overrides the keys above it. In a list, the first map wins.
fn merge(fields: &mut BTreeMap<String, Tree>, from: &Tree, line: usize) -> Result<(), TextError> {
    let sources = match &*from.content {
        Content::List(sources) => sources,
        _ => std::slice::from_ref(from),
    };
    for source in sources.iter().rev() {
        let Content::Map(source) = &*source.content else {
            return Err(TextError::new(line, "<< takes a map or a list of maps"));
        };
        fields.extend(source.clone());
    }
    Ok(())
}
