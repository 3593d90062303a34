//! Collects problems, and checks the kinds of value that groups and rules share.

use std::collections::HashSet;

use valet_api::v1alpha1::{LabelOperator, LabelSelector, Labels};

use crate::Problem;
use crate::k8s::names;
use crate::text::quoted;

const NAME_SYNTAX: &str = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end";

/// For errors, and again for warnings. An object with more repeats one mistake.
pub(crate) const MAX_FINDINGS: usize = 256;

#[derive(Default)]
pub(super) struct Findings {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// The fields that broke the schema and were replaced by a placeholder. A finding there would repeat that error.
    replaced: HashSet<String>,
}

impl Findings {
    pub fn refuse(&mut self, field: impl Into<String>, message: impl Into<String>) {
        let field = field.into();
        if !self.is_full() && !self.is_replaced(&field) {
            self.errors.push(Problem { field, message: message.into() });
        }
    }

    pub fn warn(&mut self, field: impl Into<String>, message: impl Into<String>) {
        let field = field.into();
        if self.warnings.len() < MAX_FINDINGS && !self.is_replaced(&field) {
            self.warnings.push(Problem { field, message: message.into() });
        }
    }

    pub fn is_full(&self) -> bool {
        self.errors.len() >= MAX_FINDINGS
    }

    /// Ends the check against the schema.
    pub fn close_shape(&mut self) {
        for Problem { field, .. } in &self.errors {
            self.replaced.insert(field.clone());
            // What an operator takes depends on the operator.
            if let Some(entry) = field.strip_suffix(".operator") {
                self.replaced.insert(entry.to_owned());
            }
        }
    }

    fn is_replaced(&self, field: &str) -> bool {
        let mut enclosing = field.match_indices(['.', '[']).map(|(end, _)| &field[..end]).chain([field]);
        enclosing.any(|place| self.replaced.contains(place))
    }

    /// Whether all at and below `field` was read as it was written.
    pub fn is_whole(&self, field: &str) -> bool {
        !self.replaced.iter().any(|place| place.starts_with(field))
    }

    pub fn key(&mut self, field: &str, key: &str) {
        if !names::is_label_key(key) {
            let syntax = format!("use {NAME_SYNTAX}, optionally after a DNS name and '/'");
            self.refuse(field, format!("{} is not a label key; {syntax}", quoted(key)));
        }
    }

    /// A key among a node's labels.
    pub fn node_key(&mut self, field: &str, key: &str) {
        self.key(field, key);
        if let Some(successor) = names::successor(key) {
            self.warn(field, format!("{key} is deprecated; use {successor}"));
        }
    }

    pub fn value(&mut self, field: &str, value: &str) {
        if !names::is_label_value(value) {
            self.refuse(field, format!("{} is not a label value; use {NAME_SYNTAX}", quoted(value)));
        }
    }

    pub fn values(&mut self, field: &str, values: &[String]) {
        for (i, value) in values.iter().enumerate().filter(|(_, value)| !names::is_label_value(value)) {
            self.value(&format!("{field}[{i}]"), value);
        }
    }

    pub fn assignment_name(&mut self, field: &str, name: &str) {
        if !names::is_name(name) {
            self.refuse(field, format!("{} cannot be a label's value; use {NAME_SYNTAX}", quoted(name)));
        }
    }

    pub fn group_name(&mut self, field: &str, name: &str) {
        if !(names::is_name(name) && names::is_subdomain(name)) {
            let syntax = "at most 63 lower-case letters, digits, '-' or '.', with a letter or digit at each end";
            self.refuse(field, format!("{} cannot be part of a label key; use {syntax}", quoted(name)));
        }
    }

    /// `kind` is that of the object.
    pub fn object_name(&mut self, field: &str, kind: &str, name: &str) {
        if !names::is_subdomain(name) {
            let syntax = "lower-case letters, digits, '-' or '.'";
            self.refuse(field, format!("{} is not a {kind}'s name; use {syntax}", quoted(name)));
        }
    }

    pub fn namespace(&mut self, field: &str, name: &str) {
        if !names::is_namespace(name) {
            let syntax = "at most 63 lower-case letters, digits or '-'";
            self.refuse(field, format!("{} is not a namespace's name; use {syntax}", quoted(name)));
        }
    }

    /// `key` is [`Self::key`] or [`Self::node_key`].
    pub fn labels(&mut self, field: &str, labels: &Labels, key: fn(&mut Self, &str, &str)) {
        for (name, value) in labels {
            let field = format!("{field}.{name}");
            key(self, &field, name);
            self.value(&field, value);
        }
    }

    pub fn selector(&mut self, field: &str, selector: Option<&LabelSelector>, key: fn(&mut Self, &str, &str)) {
        let Some(selector) = selector else { return };
        self.labels(&format!("{field}.matchLabels"), &selector.match_labels, key);
        for (at, expression) in entries(&format!("{field}.matchExpressions"), &selector.match_expressions) {
            key(self, &format!("{at}.key"), &expression.key);
            let takes_values = matches!(expression.operator, LabelOperator::In | LabelOperator::NotIn);
            self.operands(&format!("{at}.values"), takes_values, &expression.values);
        }
    }

    pub fn operands(&mut self, field: &str, takes_values: bool, values: &[String]) {
        match (takes_values, values.is_empty()) {
            (true, true) => self.refuse(field, "In and NotIn need at least one value; or use Exists or DoesNotExist"),
            (false, false) => {
                self.refuse(field, "Exists and DoesNotExist take no values; remove them, or use In or NotIn")
            }
            _ => self.values(field, values),
        }
    }
}

/// Each entry of a list, with its path.
pub(super) fn entries<'a, T>(field: &str, list: &'a [T]) -> impl Iterator<Item = (String, &'a T)> + use<'a, T> {
    let field = field.to_owned();
    list.iter().enumerate().map(move |(i, entry)| (format!("{field}[{i}]"), entry))
}
