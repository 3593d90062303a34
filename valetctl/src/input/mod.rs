//! Manifests from files, folders and standard input, each field with its line.

mod diagnostic;
mod document;
mod encoding;
mod files;
mod hint;
mod json;
mod scalar;
mod tree;
mod yaml;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;

use diagnostic::TextError;
pub use diagnostic::{Diagnostic, Severity};
pub use document::{Document, Object};
use tree::Tree;

#[derive(Default)]
pub struct Input {
    pub documents: Vec<Document>,
    pub diagnostics: Vec<Diagnostic>,
    pub files: HashSet<PathBuf>,
}

impl Input {
    /// Fails only if a file cannot be read. Problems inside the files go into `diagnostics`.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut input = Self::default();
        input.read_more(paths)?;
        Ok(input)
    }

    /// Adds the files that have not been read yet.
    pub fn read_more(&mut self, paths: &[PathBuf]) -> Result<()> {
        for file in files::list(paths)? {
            if self.files.insert(file.canonical_path()) {
                self.add(&file.name(), &file.read()?, file.in_folder);
            }
        }
        Ok(())
    }

    pub fn objects(&self) -> impl Iterator<Item = Object<'_>> {
        self.documents.iter().flat_map(Document::objects)
    }

    fn add(&mut self, file: &str, bytes: &[u8], in_folder: bool) {
        let text = match encoding::decode(bytes) {
            Ok(text) => text,
            Err(error) => return self.report(file, Severity::Error, error),
        };
        for (tree, written) in self.parse(file, &text.content) {
            let value = tree.to_value();
            if value.is_null() {
                continue;
            }
            let document = Document { file: file.into(), tree, value, text: written };
            if let Some(error) = text.undecodable_in(&document.value) {
                self.report(file, Severity::Error, error);
            }
            let severity = if in_folder { Severity::Warning } else { Severity::Error };
            for object in document.objects().iter().filter(|object| !object.is_typed()) {
                let message = "not a Kubernetes object: it needs apiVersion and kind";
                self.diagnostics.push(object.diagnostic(severity, "", message));
            }
            self.documents.push(document);
        }
    }

    fn parse(&mut self, file: &str, text: &str) -> Vec<(Tree, Option<String>)> {
        // YAML too may begin with a brace, so text that is not valid JSON is parsed as YAML.
        let named_json = file.ends_with(".json");
        let mut json_error = match (named_json || text.trim_start().starts_with('{')).then(|| json::parse(text)) {
            Some(Ok(trees)) => return trees.into_iter().map(|tree| (tree, None)).collect(),
            Some(Err(error)) if named_json => Some(error),
            _ => None,
        };
        let mut reader = yaml::Reader::default();
        let mut documents = Vec::new();
        for section in yaml::sections(text) {
            match reader.parse(&section) {
                Ok(trees) => {
                    let body = section.text.strip_prefix("---\n").unwrap_or(section.text);
                    // The text is kept only if it is one block mapping with a final line end.
                    // Other text could mean something else when it is printed between two `---` lines.
                    let whole = trees.len() == 1 && !body.starts_with(['-', '{']) && body.ends_with('\n');
                    documents.extend(trees.into_iter().map(|tree| (tree, whole.then(|| body.to_owned()))));
                }
                Err(error) => self.report(file, Severity::Error, json_error.take().unwrap_or(error)),
            }
        }
        for error in reader.repeats {
            self.report(file, Severity::Warning, error);
        }
        documents
    }

    fn report(&mut self, file: &str, severity: Severity, TextError { line, message }: TextError) {
        self.diagnostics.push(Diagnostic { file: file.into(), line, severity, field: String::new(), message });
    }
}
