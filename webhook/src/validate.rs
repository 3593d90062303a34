//! `/validate`: asks the planner about a new or changed rule or group.

use std::borrow::Cow;

use hyper::StatusCode;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use valet_api::keys::API_GROUP;
use valet_planner::{
    Problem, decode_bounded,
    validate::{self, Report, RuleKind},
};

use crate::{
    answer::{AdmissionResponse, HttpError},
    problems::{MOST_PROBLEMS, summary},
    review,
    rules::Rules,
};

#[derive(Deserialize)]
struct Object<'a> {
    #[serde(default)]
    metadata: Metadata,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
}

impl Object<'_> {
    fn spec(&self) -> serde_json::Result<Value> {
        self.spec.map_or(Ok(Value::Null), decode_bounded)
    }

    /// The API server writes keys in order, so equal specs are equal text.
    fn has_spec_of(&self, other: &Self) -> bool {
        self.spec.map(RawValue::get) == other.spec.map(RawValue::get)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
}

/// The review's uid, and the response.
pub(crate) fn validate<'a>(body: &'a [u8], rules: &Rules) -> Result<(Cow<'a, str>, AdmissionResponse), HttpError> {
    let request = review::parse::<Object>(body)?;
    // An object that is stored already must be able to lose its finalizer, however invalid it is.
    let changed = |object: &Object| request.old_object.as_ref().is_none_or(|old| !old.has_spec_of(object));
    let Some(object) = request.object.filter(|object| request.kind.group == API_GROUP && changed(object)) else {
        return Ok((request.uid, AdmissionResponse::UNCHANGED));
    };
    let spec = match object.spec() {
        Ok(spec) => spec,
        Err(error) => {
            return Ok((request.uid, AdmissionResponse::deny(StatusCode::BAD_REQUEST, format!("spec: {error}"))));
        }
    };
    let response = match &*request.kind.kind {
        "NodeAssignmentGroup" => response(validate::group(&object.metadata.name, &spec)),
        "ClusterPodAssignmentRule" => rule(RuleKind::Cluster, &spec, rules),
        "PodAssignmentRule" => rule(RuleKind::Namespaced, &spec, rules),
        _ => AdmissionResponse::UNCHANGED,
    };
    Ok((request.uid, response))
}

fn rule(kind: RuleKind, spec: &Value, rules: &Rules) -> AdmissionResponse {
    let mut report = validate::rule(kind, spec);
    if let Some(spec) = &report.spec {
        let state = rules.read();
        report.warnings.extend(validate::unknown_pools(spec, |name| state.groups.get(name)));
    }
    response(report)
}

fn response<T>(report: Report<T>) -> AdmissionResponse {
    let warnings = report.warnings.iter().take(MOST_PROBLEMS).map(Problem::to_string).collect();
    match report.errors.is_empty() {
        true => AdmissionResponse::Allow { patch: None, warnings },
        false => AdmissionResponse::Deny { code: StatusCode::BAD_REQUEST, message: summary(&report.errors), warnings },
    }
}
