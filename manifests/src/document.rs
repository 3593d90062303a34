//! A parsed document, and the Kubernetes objects in it.

use std::iter;
use std::rc::Rc;

use serde::Deserialize;
use serde_json::Value;

use crate::diagnostic::{Diagnostic, Severity};
use crate::lines::Lines;

pub struct Document {
    pub(crate) file: Rc<str>,
    pub(crate) lines: Lines,
    pub value: Value,
    /// The YAML as it was written, comments and all, without its leading `---`.
    pub text: Option<String>,
}

/// One Kubernetes object: a whole document, or an item of a List.
#[derive(Clone)]
pub struct Object<'a> {
    document: &'a Document,
    /// The object's place in the document, as the start of a field's path. It is empty, or like `items[2].`.
    prefix: String,
    /// The same place as a JSON pointer.
    pub pointer: String,
    pub value: &'a Value,
    pub api_version: &'a str,
    pub kind: &'a str,
}

impl Document {
    pub fn objects(&self) -> impl Iterator<Item = Object<'_>> {
        let whole = Object {
            document: self,
            prefix: String::new(),
            pointer: String::new(),
            value: &self.value,
            api_version: self.value["apiVersion"].as_str().unwrap_or_default(),
            kind: self.value["kind"].as_str().unwrap_or_default(),
        };
        whole.flatten()
    }
}

impl<'a> Object<'a> {
    fn flatten(self) -> Box<dyn Iterator<Item = Self> + 'a> {
        let (item_kind, items) = match (self.kind.strip_suffix("List"), self.value.get("items")) {
            (Some(kind), Some(Value::Array(items))) => (kind, items),
            (Some(_), Some(Value::Null)) => return Box::new(iter::empty()),
            _ => return Box::new(iter::once(self)),
        };
        // The items of a typed list, such as the API server's PodList, do not repeat their type.
        Box::new(items.iter().enumerate().flat_map(move |(index, value)| {
            let item = Self {
                document: self.document,
                prefix: format!("{}items[{index}].", self.prefix),
                pointer: format!("{}/items/{index}", self.pointer),
                value,
                api_version: value["apiVersion"].as_str().unwrap_or(self.api_version),
                kind: value["kind"].as_str().unwrap_or(item_kind),
            };
            item.flatten()
        }))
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

    /// A fault comes with its field.
    pub fn decode<T: Deserialize<'a>>(&self) -> Result<T, (String, String)> {
        serde_path_to_error::deserialize(self.value).map_err(|error| {
            (error.path().to_string().trim_start_matches('.').to_owned(), error.into_inner().to_string())
        })
    }

    /// The file that it is in.
    pub fn file(&self) -> &'a str {
        &self.document.file
    }

    /// The line of a path from the object's root, or of as much of it as exists.
    pub fn line_of(&self, field: &str) -> usize {
        self.lines_at(field).line
    }

    fn lines_at(&self, field: &str) -> &'a Lines {
        self.document.lines.at(&format!("{}{field}", self.prefix))
    }

    /// The `value` at `field` as a document of its own, which keeps its lines.
    pub(crate) fn part(&self, field: &str, value: Value) -> Document {
        Document { file: self.document.file.clone(), lines: self.lines_at(field).clone(), value, text: None }
    }

    /// A finding at `field`, a path from the object's root.
    pub fn diagnostic(&self, severity: Severity, field: &str, message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            file: self.document.file.to_string(),
            line: self.line_of(field),
            severity,
            field: field.into(),
            message: message.into(),
        }
    }
}
