//! What is wrong with one field.

use std::fmt;

/// A fault in a group or a rule, or a warning about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The path from the object's root, such as `spec.assignments[0].name`. A key of a map follows
    /// a dot, as it is.
    pub field: String,
    /// The cause and the remedy, on one line.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", crate::text::line(&self.field, 400), self.message)
    }
}
