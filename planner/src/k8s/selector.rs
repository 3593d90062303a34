//! Label selectors, compiled.

use std::fmt;

use serde_json::value::RawValue;
use valet_api::v1alpha1::{LabelOperator, LabelSelector, Labels};

use super::controllers::POD_IDENTITY_LABELS;
use super::requirement::{Operator, Requirement};

const MAX_SHORT_BYTES: usize = 2 << 10;

/// Requirements on an object's labels, which must all hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(Vec<Requirement>);

impl Selector {
    /// Selects what has all of `labels` and matches `selector`.
    pub(crate) fn compile(labels: &Labels, selector: Option<&LabelSelector>) -> Self {
        let equal = labels.iter().chain(selector.iter().flat_map(|selector| &selector.match_labels));
        let expressions = selector.iter().flat_map(|selector| &selector.match_expressions).map(|expression| {
            let operator = match expression.operator {
                LabelOperator::In => Operator::In,
                LabelOperator::NotIn => Operator::NotIn,
                LabelOperator::Exists => Operator::Exists,
                LabelOperator::DoesNotExist => Operator::DoesNotExist,
            };
            Requirement::new(&expression.key, operator, expression.values.iter().collect())
        });
        Self(equal.map(|(key, value)| Requirement::equals(key, value)).chain(expressions).collect())
    }

    /// `None` if it is unreadable, or longer than any real one. A tenant can write selectors of a megabyte.
    pub(crate) fn decode_short(json: &RawValue) -> Option<Self> {
        let text = Some(json.get()).filter(|text| text.len() <= MAX_SHORT_BYTES)?;
        Some(Self::compile(&Labels::new(), Some(&serde_json::from_str(text).ok()?)))
    }

    /// Whether an object with these labels is selected.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.first_miss(labels).is_none()
    }

    /// The same for an object whose labels are looked up.
    pub(crate) fn matches_by<'l>(&self, label: impl Fn(&str) -> Option<&'l str>) -> bool {
        self.0.iter().all(|requirement| requirement.allows(label(&requirement.key)))
    }

    /// Whether it can tell the pods of one class apart.
    pub(crate) fn reads_identity(&self) -> bool {
        self.0.iter().any(|requirement| POD_IDENTITY_LABELS.contains(&requirement.key.as_str()))
    }

    /// Whether all that it selects meets the requirement.
    pub(crate) fn implies(&self, other: &Requirement) -> bool {
        /// Stands for every value that neither names. No label can have it.
        const UNNAMED: &str = " ";
        let own = Vec::from_iter(self.0.iter().filter(|it| it.key == other.key));
        let listed = own.iter().find(|it| it.operator == Operator::In).map_or(&other.values, |it| &it.values);
        let mut values = listed.iter().chain([UNNAMED]).map(Some).chain([None]);
        values.all(|value| other.allows(value) || !own.iter().all(|it| it.allows(value)))
    }

    pub(crate) fn and(mut self, further: impl Iterator<Item = Requirement>) -> Self {
        self.0.extend(further);
        self
    }

    /// Whether it selects everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn first_miss(&self, labels: &Labels) -> Option<&Requirement> {
        self.0.iter().find(|requirement| !requirement.matches(labels))
    }

    pub(crate) fn requirements(&self) -> &[Requirement] {
        &self.0
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Requirement::to_string).collect::<Vec<_>>().join(", "))
    }
}
