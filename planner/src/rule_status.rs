//! What a rule's status should say.

use jiff::Timestamp;
use serde::Deserialize;
use valet_api::{GroupSpec, RuleSpec, RuleStatus, Scheduling};

use crate::validate::{self, RuleKind};
use crate::{condition, stored::Stored};

/// As much of a rule of either kind as its status depends on. It deserializes from the API's JSON, however wrong the
/// rule's spec is.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Stored")]
pub struct StoredRule {
    pub resource_version: String,
    pub status: RuleStatus,
    generation: Option<i64>,
    verdict: Verdict,
}

#[derive(Clone, Debug, PartialEq)]
enum Verdict {
    Valid,
    /// With nothing in it but the pools.
    ValidIfPoolsExist(Box<RuleSpec>),
    Invalid(String),
}

impl StoredRule {
    /// Whether the two have, and are due, the same status.
    pub fn reports_like(&self, other: &Self) -> bool {
        (self.generation, &self.verdict, &self.status) == (other.generation, &other.verdict, &other.status)
    }

    /// `group` looks one up by name.
    pub fn status_due<'a>(&self, group: impl Fn(&str) -> Option<&'a GroupSpec>, now: Timestamp) -> RuleStatus {
        let unknown = match &self.verdict {
            Verdict::ValidIfPoolsExist(rule) => validate::unknown_pools(rule, group),
            _ => Vec::new(),
        };
        let (reason, message) = match &self.verdict {
            Verdict::Invalid(problems) => ("Invalid", problems.clone()),
            _ if !unknown.is_empty() => ("UnknownPool", condition::summary(&unknown)),
            _ => ("Valid", "the rule is valid".to_owned()),
        };
        let ready = reason == "Valid";
        RuleStatus {
            observed_generation: self.generation,
            conditions: condition::with_ready(&self.status.conditions, ready, reason, message, self.generation, now),
        }
    }
}

impl From<Stored> for StoredRule {
    fn from(Stored { metadata, spec, status }: Stored) -> Self {
        let kind = if metadata.namespace.is_some() { RuleKind::Namespaced } else { RuleKind::Cluster };
        let report = validate::rule(kind, &spec);
        let verdict = match report.spec.map(|rule| rule.scheduling.pools) {
            None => Verdict::Invalid(condition::summary(&report.errors)),
            Some(pools) if pools.is_empty() => Verdict::Valid,
            Some(pools) => {
                let scheduling = Scheduling { pools, ..Scheduling::default() };
                Verdict::ValidIfPoolsExist(Box::new(RuleSpec { scheduling, ..RuleSpec::default() }))
            }
        };
        Self {
            resource_version: metadata.resource_version.unwrap_or_default(),
            status: serde_json::from_value(status).unwrap_or_default(),
            generation: metadata.generation,
            verdict,
        }
    }
}
