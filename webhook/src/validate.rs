//! `/validate`: asks the planner about a new or changed rule or group.

use std::borrow::Cow;

use hyper::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use valet_api::keys::API_GROUP;
use valet_planner::{
    Problem,
    validate::{self, Report, RuleKind},
};

use crate::{
    answer::{Failure, Verdict},
    review,
    rules::Rules,
};

/// An object with more faults than this has one fault many times over.
const MOST_PROBLEMS: usize = 32;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: Metadata,
    spec: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
}

/// The review's uid, and the verdict.
pub(crate) fn validate<'a>(body: &'a [u8], rules: &Rules) -> Result<(Cow<'a, str>, Verdict), Failure> {
    let request = review::parse::<Object>(body)?;
    // An object that is stored already must be able to lose its finalizer, however invalid it is.
    let changed = |object: &Object| request.old_object.as_ref().is_none_or(|old| old.spec != object.spec);
    let Some(object) = request.object.filter(|object| request.kind.group == API_GROUP && changed(object)) else {
        return Ok((request.uid, Verdict::UNCHANGED));
    };
    let verdict = match &*request.kind.kind {
        "NodeAssignmentGroup" => verdict(validate::group(&object.metadata.name, &object.spec)),
        "ClusterPodAssignmentRule" => rule(RuleKind::Cluster, &object.spec, rules),
        "PodAssignmentRule" => rule(RuleKind::Namespaced, &object.spec, rules),
        _ => Verdict::UNCHANGED,
    };
    Ok((request.uid, verdict))
}

fn rule(kind: RuleKind, spec: &Value, rules: &Rules) -> Verdict {
    let mut report = validate::rule(kind, spec);
    if let Some(spec) = &report.spec {
        let state = rules.read();
        report.warnings.extend(validate::unknown_pools(spec, |name| state.groups.get(name)));
    }
    verdict(report)
}

fn verdict<T>(report: Report<T>) -> Verdict {
    let warnings = report.warnings.iter().take(MOST_PROBLEMS).map(Problem::to_string).collect();
    match report.errors.is_empty() {
        true => Verdict::Allow { patch: None, warnings },
        false => Verdict::Deny { code: StatusCode::BAD_REQUEST, message: summary(&report.errors), warnings },
    }
}

/// All of an object's faults, in one message.
pub(crate) fn summary(problems: &[Problem]) -> String {
    let mut parts = Vec::from_iter(problems.iter().take(MOST_PROBLEMS).map(Problem::to_string));
    if problems.len() > MOST_PROBLEMS {
        parts.push(format!("and {} more", problems.len() - MOST_PROBLEMS));
    }
    parts.join(" | ")
}
