//! Something that a reader should know, how grave it is, and what to do about it.

use jiff::Timestamp;
use serde::Serialize;

/// From the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Severity {
    /// Pods are missing or would be, or an object does not work.
    Critical,
    /// It needs someone, though no pod is missing for it.
    Warning,
    /// It ends by itself, or does no harm.
    Info,
}

/// The page, valetctl and Events all show these words.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub severity: Severity,
    /// In one word.
    pub reason: String,
    pub message: String,
    pub next: String,
    /// When it ends, or is looked at again.
    pub until: Option<Timestamp>,
}

impl Finding {
    pub fn new(severity: Severity, reason: &str, message: impl ToString, next: impl Into<String>) -> Self {
        Self { severity, reason: reason.to_owned(), message: message.to_string(), next: next.into(), until: None }
    }
}
