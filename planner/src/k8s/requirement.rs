//! One requirement on a label, and a term of several: the form that selectors and node affinity share.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};
use valet_api::Labels;

use super::names;
use super::values::Values;
use crate::json::{Unknown, or_default};

/// The only key that `matchFields` takes.
pub(crate) const NODE_NAME_FIELD: &str = "metadata.name";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    #[serde(untagged)]
    Other(String),
}

impl Default for Operator {
    fn default() -> Self {
        Self::Other(String::new())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Requirement {
    #[serde(deserialize_with = "or_default")]
    pub key: String,
    #[serde(deserialize_with = "or_default")]
    pub operator: Operator,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Values::is_empty")]
    pub values: Values,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Requirement {
    pub fn new(key: &str, operator: Operator, values: Values) -> Self {
        Self { key: key.to_owned(), operator, values, unknown: Unknown::new() }
    }

    pub fn equals(key: &str, value: &str) -> Self {
        Self::new(key, Operator::In, Values::from_iter([value]))
    }

    /// The number that Gt and Lt compare with.
    pub fn bound(&self) -> Option<i64> {
        // The scheduler parses it as a label value first, which leaves no room for a sign.
        self.values.single().filter(|value| names::is_name(value))?.parse().ok()
    }

    /// Whether the scheduler can parse it. A term with a requirement that it cannot matches no node.
    pub fn is_valid(&self) -> bool {
        match self.operator {
            Operator::In | Operator::NotIn => !self.values.is_empty(),
            Operator::Exists | Operator::DoesNotExist => self.values.is_empty(),
            Operator::Gt | Operator::Lt => self.bound().is_some(),
            Operator::Other(_) => false,
        }
    }

    /// Whether it holds where the label has `value`, or is absent.
    pub fn allows(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.contains(value));
        let numbers = || value?.parse::<i64>().ok().zip(self.bound());
        self.is_valid()
            && match self.operator {
                Operator::In => listed(),
                Operator::NotIn => !listed(),
                Operator::Exists => value.is_some(),
                Operator::DoesNotExist => value.is_none(),
                Operator::Gt => numbers().is_some_and(|(number, bound)| number > bound),
                Operator::Lt => numbers().is_some_and(|(number, bound)| number < bound),
                Operator::Other(_) => false,
            }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.allows(labels.get(&self.key).map(String::as_str))
    }
}

impl Ord for Requirement {
    fn cmp(&self, other: &Self) -> Ordering {
        let unknown = |of: &Self| Vec::from_iter(of.unknown.iter().map(|(name, value)| format!("{name}={value}")));
        let known = (&self.key, &self.operator, &self.values).cmp(&(&other.key, &other.operator, &other.values));
        known.then_with(|| unknown(self).cmp(&unknown(other)))
    }
}

impl PartialOrd for Requirement {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// As `kubectl` writes a selector, with a long list of values cut short.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WIDTH: usize = 110;
        let verb = match &self.operator {
            Operator::Exists => return write!(f, "{} exists", self.key),
            Operator::DoesNotExist => return write!(f, "{} is absent", self.key),
            Operator::Gt => return write!(f, "{} > {}", self.key, self.values),
            Operator::Lt => return write!(f, "{} < {}", self.key, self.values),
            Operator::In => "in",
            Operator::NotIn => "notin",
            Operator::Other(other) => other,
        };
        [&self.key, " ", verb, " ("].iter().try_for_each(|piece| f.write_str(piece))?;
        let mut width = self.key.len() + verb.len() + " (,+1000 more)".len();
        for (shown, value) in self.values.iter().enumerate() {
            width += value.len() + 1;
            if shown > 0 && width > WIDTH {
                return write!(f, ",+{} more)", self.values.len() - shown);
            }
            f.write_str(if shown > 0 { "," } else { "" })?;
            f.write_str(value)?;
        }
        f.write_str(")")
    }
}

/// Requirements that a node must all meet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Term {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub match_fields: Vec<Requirement>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Term {
    pub fn of(requirement: Requirement) -> Self {
        Self { match_expressions: vec![requirement], ..Self::default() }
    }

    /// An empty term matches no node.
    pub fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty() && self.unknown.is_empty()
    }

    pub fn requirements(&self) -> impl Iterator<Item = &Requirement> + Clone {
        self.match_expressions.iter().chain(&self.match_fields)
    }

    /// The requirements that a node does not meet.
    pub fn unmet<'a>(&'a self, node: NodeLabels<'a>) -> impl Iterator<Item = &'a Requirement> {
        // Older API servers store values that are no label values, which the scheduler then cannot parse.
        let parses = |wanted: &Requirement| wanted.values.iter().all(names::is_label_value);
        let by_label = self.match_expressions.iter().filter(move |it| !(it.allows(node.get(&it.key)) && parses(it)));
        by_label.chain(self.match_fields.iter().filter(move |wanted| !wanted.allows(Some(node.name))))
    }

    pub fn matches(&self, node: NodeLabels) -> bool {
        !self.is_empty() && self.unmet(node).next().is_none()
    }
}

/// What a term reads of a node.
#[derive(Clone, Copy)]
pub(crate) struct NodeLabels<'a> {
    pub name: &'a str,
    pub labels: &'a Labels,
    /// A key, and the value that it is taken to have.
    pub changed: Option<(&'a str, Option<&'a str>)>,
}

impl<'a> NodeLabels<'a> {
    pub fn get(self, key: &str) -> Option<&'a str> {
        match self.changed {
            Some((changed, value)) if changed == key => value,
            _ => self.labels.get(key).map(String::as_str),
        }
    }
}

/// `requiredDuringSchedulingIgnoredDuringExecution`: a node must match one term. No terms is no constraint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Required {
    #[serde(rename = "nodeSelectorTerms", deserialize_with = "or_default")]
    pub terms: Vec<Term>,
    #[serde(flatten)]
    pub unknown: Unknown,
}
