//! What a rule's status should say.

use jiff::Timestamp;
use valet_api::v1alpha1::RuleStatus;

use super::rule::Rule;
use crate::Problem;
use crate::k8s::condition;
use crate::validation::{self, NamedGroup};

#[derive(Clone, Debug, PartialEq)]
pub enum Validity {
    Valid,
    Invalid(Vec<Problem>),
    /// It applies, but names a pool that is missing, or whose group is invalid.
    UnknownPool(Vec<Problem>),
}

impl Validity {
    pub(crate) fn of<'a>(rule: &Rule, group: impl Fn(&str) -> NamedGroup<'a>) -> Self {
        match (rule.errors(), validation::unknown_pools(rule.pools(), group)) {
            ([], unknown) if unknown.is_empty() => Self::Valid,
            ([], unknown) => Self::UnknownPool(unknown),
            (errors, _) => Self::Invalid(errors.to_vec()),
        }
    }

    /// The reason of the Ready condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Valid => "Valid",
            Self::Invalid(_) => "Invalid",
            Self::UnknownPool(_) => "UnknownPool",
        }
    }

    pub fn problems(&self) -> &[Problem] {
        match self {
            Self::Valid => &[],
            Self::Invalid(problems) | Self::UnknownPool(problems) => problems,
        }
    }

    /// The status that should replace `stored`.
    pub(crate) fn status(&self, stored: &RuleStatus, generation: Option<i64>, now: Timestamp) -> RuleStatus {
        let ready = *self == Self::Valid;
        let message = if ready { "the rule is valid".to_owned() } else { condition::summary(self.problems()) };
        let mut status = RuleStatus::default();
        status.observed_generation = generation;
        status.conditions = condition::with_ready(&stored.conditions, ready, self.reason(), message, generation, now);
        status
    }
}
