//! What is wrong with a file, and where.

use std::fmt::Display;

use serde::Serialize;

use crate::text::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Diagnostic {
    pub file: String,
    pub line: usize,
    pub severity: Severity,
    /// Empty when the problem is in the text rather than in an object.
    pub field: String,
    pub message: String,
}

impl Diagnostic {
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// On one line, with the severity in these words.
    pub fn line_with(&self, severity: impl Display) -> String {
        let field = if self.field.is_empty() { String::new() } else { format!("{}: ", printable(&self.field)) };
        format!("{}:{}: {severity}: {field}{}", printable(&self.file), self.line, printable(&self.message))
    }
}

/// A problem in a file's text. It becomes a [`Diagnostic`] once the file's name is attached.
#[derive(Debug)]
pub struct TextError {
    pub line: usize,
    pub message: String,
}

impl TextError {
    pub fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}
