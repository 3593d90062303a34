//! `/validate`: asks the planner about a new or changed rule or group.

use std::borrow::Cow;

use hyper::StatusCode;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use valet_api::keys::API_GROUP;
use valet_planner::{
    Problem,
    catalog::{Proposal, Source},
    decode_bounded,
};

use crate::{
    answer::{AdmissionResponse, HttpError},
    catalog::WatchedCatalog,
    problems::{MOST_PROBLEMS, summary},
    review,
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
pub(crate) fn validate<'a>(
    body: &'a [u8],
    catalog: &WatchedCatalog,
) -> Result<(Cow<'a, str>, AdmissionResponse), HttpError> {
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
    let Some(source) = Source::of_object(&request.kind.kind, &request.namespace, &object.metadata.name) else {
        return Ok((request.uid, AdmissionResponse::UNCHANGED));
    };
    let Proposal { errors, warnings, .. } = Proposal::new(&source, &spec).against(&catalog.read());
    let warnings = warnings.iter().take(MOST_PROBLEMS).map(Problem::to_string).collect();
    let response = match errors.is_empty() {
        true => AdmissionResponse::Allow { patch: None, warnings },
        false => AdmissionResponse::Deny { code: StatusCode::BAD_REQUEST, message: summary(&errors), warnings },
    };
    Ok((request.uid, response))
}
