//! What a rule's status should say.

use jiff::Timestamp;
use valet_api::v1alpha1::RuleStatus;

use super::rule::Rule;
use crate::Problem;
use crate::cluster::NamespaceLabels;
use crate::k8s::{Requirement, condition};
use crate::validation::{self, NamedGroup};

#[derive(Clone, Debug, PartialEq)]
pub enum Validity {
    Valid,
    Invalid(Vec<Problem>),
    /// It applies, but it or a namespace names a pool that is missing, or whose group is invalid.
    UnknownPool(Vec<Problem>),
    /// It names a PriorityClass or a RuntimeClass that does not exist.
    UnknownClass(Vec<Problem>),
}

impl Validity {
    pub(crate) fn of<'a>(rule: &Rule, group: impl Fn(&str) -> NamedGroup<'a>, namespaces: NamespaceLabels) -> Self {
        let mut unknown = validation::unknown_pools(rule.pools(), &group);
        let reached = if rule.names_pools_by_namespace() { rule.reached(namespaces) } else { Vec::new() };
        for (i, pool) in rule.pools().iter().enumerate() {
            let Some(label) = &pool.from_namespace_label else { continue };
            let group = group(&pool.group);
            let messages = reached
                .iter()
                .filter_map(|(name, labels)| group.problem_with_label(&pool.group, name, label, labels.get(label)?));
            let field = format!("spec.scheduling.pools[{i}].assignmentFromNamespaceLabel");
            unknown.extend(messages.map(|message| Problem { field: field.clone(), message }));
        }
        match (rule.errors(), unknown) {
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
            Self::UnknownClass(_) => "UnknownClass",
        }
    }

    pub fn problems(&self) -> &[Problem] {
        match self {
            Self::Valid => &[],
            Self::Invalid(problems) | Self::UnknownPool(problems) | Self::UnknownClass(problems) => problems,
        }
    }

    /// The status that should replace `stored`. Some of the rule's pods fail the requirement `gap` of the webhook's scope.
    pub(crate) fn status(
        &self,
        stored: &RuleStatus,
        gap: Option<&Requirement>,
        generation: Option<i64>,
        now: Timestamp,
    ) -> RuleStatus {
        let ready = *self == Self::Valid;
        let message = if ready { "the rule is valid".to_owned() } else { condition::summary(self.problems()) };
        let gap = gap.map(|it| {
            format!("; it selects pods that the webhook never sees: those that fail {it} in webhook.objectSelector")
        });
        let message = message + gap.as_deref().unwrap_or_default();
        RuleStatus {
            observed_generation: generation,
            last_match_time: stored.last_match_time.clone(),
            conditions: condition::with_ready(&stored.conditions, ready, self.reason(), message, generation, now),
            ..RuleStatus::default()
        }
    }
}
