//! The documents of some files, and what is wrong with their text.

use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use serde_json::Value;

use crate::budget::{Budget, OBJECT_BYTES};
use crate::diagnostic::{Diagnostic, Severity, TextError};
use crate::document::{Document, Object};
use crate::encoding::{self, Text};
use crate::findings::Findings;
use crate::tree::Tree;
use crate::{files, json, yaml};

#[derive(Default)]
pub struct Input {
    pub documents: Vec<Document>,
    pub diagnostics: Findings,
    pub files: HashSet<PathBuf>,
}

struct File {
    name: Rc<str>,
    text: Text,
    /// How bad an object with no apiVersion or kind is.
    untyped: Severity,
}

impl Input {
    /// Fails only if a file cannot be read. Problems inside the files go into `diagnostics`.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut input = Self::default();
        input.read_more(paths)?;
        Ok(input)
    }

    /// The same for the content of one file.
    pub fn from_text(name: &str, text: &str) -> Result<Self> {
        files::check_size(name, text.len())?;
        let mut input = Self::default();
        input.decode(name, text.as_bytes(), Severity::Error);
        Ok(input)
    }

    /// The same for tests of rules, which in a folder are the files that end in `.test.yaml`.
    pub fn read_tests(paths: &[PathBuf]) -> Result<Self> {
        let mut input = Self::default();
        input.read_files(files::list(paths, files::TESTS)?)?;
        Ok(input)
    }

    /// Adds the files that have not been read yet.
    pub fn read_more(&mut self, paths: &[PathBuf]) -> Result<()> {
        self.read_files(files::list(paths, files::MANIFESTS)?)
    }

    /// Adds a manifest that is written at a field of another.
    pub fn add_inline(&mut self, within: &Object, field: &str, value: Value) {
        self.push(within.part(field, value), Severity::Error);
    }

    fn read_files(&mut self, files: Vec<files::InputFile>) -> Result<()> {
        for file in files {
            if self.files.insert(file.canonical_path()) {
                self.decode(
                    &file.name(),
                    &file.read()?,
                    if file.in_folder { Severity::Warning } else { Severity::Error },
                );
            }
        }
        Ok(())
    }

    fn decode(&mut self, name: &str, bytes: &[u8], untyped: Severity) {
        if let Err(error) =
            encoding::decode(bytes).and_then(|text| self.add(&File { name: name.into(), text, untyped }))
        {
            self.report(name, Severity::Error, error);
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = Object<'_>> {
        self.documents.iter().flat_map(Document::objects)
    }

    /// Fails with the error that ends the reading of the file, which is that its budget is spent.
    fn add(&mut self, file: &File) -> Result<(), TextError> {
        let text = &file.text.content;
        // YAML too may begin with a brace, so text that is not valid JSON is parsed as YAML.
        let named_json = file.name.ends_with(".json");
        let mut json_error = None;
        if named_json || text.trim_start().starts_with('{') {
            let mut budget = Budget::for_text(text);
            match json::parse(text, &mut budget) {
                Ok(trees) => return trees.into_iter().try_for_each(|tree| self.keep(file, tree, None, &mut budget)),
                Err(error) if budget.is_spent() => return Err(error),
                Err(error) => json_error = named_json.then_some(error),
            }
        }
        let mut reader = yaml::Reader::new(Budget::for_text(text));
        for section in yaml::sections(text) {
            let parsed = reader.parse(&section);
            reader.repeats.drain(..).for_each(|repeat| self.report(&file.name, Severity::Warning, repeat));
            match parsed {
                Ok(trees) => {
                    let body = section.text.strip_prefix("---\n").unwrap_or(section.text);
                    // The text is kept only if it is one block mapping with a final line end.
                    // Other text could mean something else when it is printed between two `---` lines.
                    let whole = trees.len() == 1 && !body.starts_with(['-', '{']) && body.ends_with('\n');
                    for tree in trees {
                        self.keep(file, tree, whole.then_some(body), &mut reader.budget)?;
                    }
                }
                Err(error) if reader.budget.is_spent() => return Err(error),
                Err(error) => self.report(&file.name, Severity::Error, json_error.take().unwrap_or(error)),
            }
        }
        Ok(())
    }

    fn keep(&mut self, file: &File, tree: Tree, written: Option<&str>, budget: &mut Budget) -> Result<(), TextError> {
        let Tree { value, lines } = tree;
        if value.is_null() {
            return Ok(());
        }
        let document = Document { file: file.name.clone(), lines, value, text: written.map(str::to_owned) };
        document
            .objects()
            .try_for_each(|object| budget.charge(OBJECT_BYTES + 2 * object.pointer.len(), document.lines.line))?;
        if let Some(error) = file.text.undecodable_in(&document.value) {
            self.report(&file.name, Severity::Error, error);
        }
        self.push(document, file.untyped);
        Ok(())
    }

    fn push(&mut self, document: Document, untyped: Severity) {
        for object in document.objects().filter(|object| !object.is_typed()) {
            let message = "not a Kubernetes object: it needs apiVersion and kind";
            self.diagnostics.push(object.diagnostic(untyped, "", message));
        }
        self.documents.push(document);
    }

    fn report(&mut self, file: &str, severity: Severity, TextError { line, message }: TextError) {
        self.diagnostics.push(Diagnostic { file: file.into(), line, severity, field: String::new(), message });
    }
}
