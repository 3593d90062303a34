//! The one validator, behind `/validate`, each object's status and `valetctl lint`.
//!
//! It takes a `spec` as raw JSON and reports every fault at once: first those against the CRD's own
//! schema, then, on what can still be read, those that a schema cannot express.

mod findings;
mod group;
mod rule;
mod scheduling;
mod shape;

use std::sync::LazyLock;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::JSONSchemaProps;
use serde::de::DeserializeOwned;
use serde_json::Value;
use valet_api::{GroupSpec, RuleSpec};

use self::findings::Findings;
use crate::{Problem, text};

static GROUP: LazyLock<JSONSchemaProps> = LazyLock::new(valet_api::group_schema);
static RULE: LazyLock<JSONSchemaProps> = LazyLock::new(valet_api::rule_schema);

/// What the validator found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report<T> {
    /// Why the object is refused. Empty where it is valid.
    pub errors: Vec<Problem>,
    /// What is allowed but may not be meant.
    pub warnings: Vec<Problem>,
    /// The spec, where it is valid.
    pub spec: Option<T>,
    /// What can be read of an invalid spec, so that enforcement need not fail open.
    pub(crate) remains: Option<T>,
}

/// Which of the two kinds a rule is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleKind {
    Cluster,
    Namespaced,
}

/// Validates the `spec` of the NodeAssignmentGroup `name`.
pub fn group(name: &str, spec: &Value) -> Report<GroupSpec> {
    check(&GROUP, spec, |spec, found| group::check(name, spec, found))
}

/// Validates the `spec` of a rule.
pub fn rule(kind: RuleKind, spec: &Value) -> Report<RuleSpec> {
    check(&RULE, spec, |spec, found| rule::check(kind, spec, found))
}

/// The groups and assignments that a rule names and that do not exist. `group` looks one up by name.
pub fn unknown_pools<'a>(rule: &RuleSpec, group: impl Fn(&str) -> Option<&'a GroupSpec>) -> Vec<Problem> {
    let mut found = Findings::default();
    for (i, pool) in rule.scheduling.pools.iter().enumerate() {
        let at = format!("spec.scheduling.pools[{i}]");
        let Some(spec) = group(&pool.group) else {
            let message = format!("there is no NodeAssignmentGroup {}; create it", text::quoted(&pool.group));
            found.warn(format!("{at}.group"), message);
            continue;
        };
        let known = || spec.all_assignments().map(|assignment| assignment.name.as_str());
        for (j, name) in pool.assignments.iter().enumerate().filter(|(_, name)| !known().any(|known| known == *name)) {
            let remedy =
                text::closest(name, known()).map_or("add it there".to_owned(), |like| format!("did you mean {like}?"));
            let message = format!("the group {} has no assignment {}; {remedy}", pool.group, text::quoted(name));
            found.warn(format!("{at}.assignments[{j}]"), message);
        }
    }
    found.warnings
}

fn check<T: DeserializeOwned>(
    schema: &JSONSchemaProps,
    spec: &Value,
    meaning: impl FnOnce(&T, &mut Findings),
) -> Report<T> {
    let mut found = Findings::default();
    let readable = shape::conform(schema, spec, &mut found);
    found.close_shape();
    let spec = match serde_path_to_error::deserialize(readable) {
        Ok(spec) => Some(spec),
        Err(error) => {
            found.refuse(format!("spec.{}", error.path()), text::line(&error.inner().to_string(), 200));
            None
        }
    };
    if let Some(spec) = &spec {
        meaning(spec, &mut found);
    }
    let (spec, remains) = if found.errors.is_empty() { (spec, None) } else { (None, spec) };
    Report { errors: found.errors, warnings: found.warnings, spec, remains }
}
