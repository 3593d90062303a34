//! Manifests from files, folders and standard input, each field with its line.

mod diagnostic;
mod encoding;
mod files;
mod json;
mod scalar;
mod tree;
mod yaml;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use diagnostic::Fault;
pub use diagnostic::{Diagnostic, Severity};
use tree::Tree;

#[derive(Default)]
pub struct Input {
    pub documents: Vec<Document>,
    pub diagnostics: Vec<Diagnostic>,
    pub files: HashSet<PathBuf>,
}

pub struct Document {
    file: String,
    tree: Tree,
    pub value: Value,
    /// The YAML as it was written, comments and all, without its leading `---`.
    pub text: Option<String>,
}

/// One Kubernetes object: a whole document, or an item of a List.
pub struct Object<'a> {
    document: &'a Document,
    /// Where in the document, as the start of a field's path: empty, or like `items[2].`.
    prefix: String,
    /// The same place as a JSON pointer.
    pub pointer: String,
    pub value: &'a Value,
    pub api_version: &'a str,
    pub kind: &'a str,
}

impl Input {
    /// Fails only if a file cannot be had. What is wrong inside the files is in `diagnostics`.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut input = Self::default();
        input.read_more(paths)?;
        Ok(input)
    }

    /// Adds the files that have not been read yet.
    pub fn read_more(&mut self, paths: &[PathBuf]) -> Result<()> {
        for source in files::sources(paths)? {
            if self.files.insert(source.identity()) {
                self.add(&source.name(), &source.read()?, source.found);
            }
        }
        Ok(())
    }

    pub fn objects(&self) -> impl Iterator<Item = Object<'_>> {
        self.documents.iter().flat_map(Document::objects)
    }

    fn add(&mut self, file: &str, bytes: &[u8], found: bool) {
        let text = match encoding::decode(bytes) {
            Ok(text) => text,
            Err(fault) => return self.report(file, Severity::Error, fault),
        };
        for (tree, written) in self.parse(file, &text.content) {
            let value = tree.to_value();
            if value.is_null() {
                continue;
            }
            let document = Document { file: file.into(), tree, value, text: written };
            if text.damaged && document.value.to_string().contains(char::REPLACEMENT_CHARACTER) {
                let line = text.content.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
                let fault =
                    Fault::new(line.map_or(1, |line| line + 1), "this line is not UTF-8; save the file as UTF-8");
                self.report(file, Severity::Error, fault);
            }
            let severity = if found { Severity::Warning } else { Severity::Error };
            for object in document.objects().iter().filter(|object| !object.is_typed()) {
                let message = "not a Kubernetes object: it needs apiVersion and kind";
                self.diagnostics.push(object.diagnostic(severity, "", message));
            }
            self.documents.push(document);
        }
    }

    fn parse(&mut self, file: &str, text: &str) -> Vec<(Tree, Option<String>)> {
        // YAML too may begin with a brace, so text that fails as JSON gets a second reading.
        let named_json = file.ends_with(".json");
        let mut json_fault = match (named_json || text.trim_start().starts_with('{')).then(|| json::parse(text)) {
            Some(Ok(trees)) => return trees.into_iter().map(|tree| (tree, None)).collect(),
            Some(Err(fault)) if named_json => Some(fault),
            _ => None,
        };
        let mut reader = yaml::Reader::default();
        let mut documents = Vec::new();
        for section in yaml::sections(text) {
            match reader.parse(&section) {
                Ok(trees) => {
                    let body = section.text.strip_prefix("---\n").unwrap_or(section.text);
                    // Anything else could change its meaning between two separators.
                    let whole = trees.len() == 1 && !body.starts_with(['-', '{']) && body.ends_with('\n');
                    documents.extend(trees.into_iter().map(|tree| (tree, whole.then(|| body.to_owned()))));
                }
                Err(fault) => self.report(file, Severity::Error, json_fault.take().unwrap_or(fault)),
            }
        }
        for fault in reader.repeats {
            self.report(file, Severity::Warning, fault);
        }
        documents
    }

    fn report(&mut self, file: &str, severity: Severity, Fault { line, message }: Fault) {
        self.diagnostics.push(Diagnostic { file: file.into(), line, severity, field: String::new(), message });
    }
}

impl Document {
    pub fn objects(&self) -> Vec<Object<'_>> {
        let mut objects = Vec::new();
        let whole = Object {
            document: self,
            prefix: String::new(),
            pointer: String::new(),
            value: &self.value,
            api_version: self.value["apiVersion"].as_str().unwrap_or_default(),
            kind: self.value["kind"].as_str().unwrap_or_default(),
        };
        whole.flatten(&mut objects);
        objects
    }
}

impl<'a> Object<'a> {
    fn flatten(self, into: &mut Vec<Self>) {
        let (item_kind, items) = match (self.kind.strip_suffix("List"), self.value.get("items")) {
            (Some(kind), Some(Value::Array(items))) => (kind, items),
            (Some(_), Some(Value::Null)) => return,
            _ => return into.push(self),
        };
        // The items of a typed list, such as the API server's PodList, do not repeat their type.
        for (index, value) in items.iter().enumerate() {
            let item = Self {
                document: self.document,
                prefix: format!("{}items[{index}].", self.prefix),
                pointer: format!("{}/items/{index}", self.pointer),
                value,
                api_version: value["apiVersion"].as_str().unwrap_or(self.api_version),
                kind: value["kind"].as_str().unwrap_or(item_kind),
            };
            item.flatten(into);
        }
    }

    pub fn is_typed(&self) -> bool {
        !self.api_version.is_empty() && !self.kind.is_empty()
    }

    pub fn name(&self) -> &'a str {
        let metadata = &self.value["metadata"];
        metadata["name"].as_str().or(metadata["generateName"].as_str()).unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&'a str> {
        self.value["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
    }

    /// A finding at `field`, a path from the object's root.
    pub fn diagnostic(&self, severity: Severity, field: &str, message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            file: self.document.file.clone(),
            line: self.document.tree.line_of(&format!("{}{field}", self.prefix)),
            severity,
            field: field.into(),
            message: message.into(),
        }
    }
}
