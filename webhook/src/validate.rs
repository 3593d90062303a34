//! `/validate`: asks the planner about a rule, group or policy that is created, changed or deleted.

use hyper::StatusCode;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use valet_api::keys::API_GROUP;
use valet_planner::{
    Problem,
    catalog::{Catalog, Proposal, Source},
    decode_bounded, validation,
};

use crate::{
    answer::{AdmissionResponse, Answer, HttpError},
    namespaces::Namespaces,
    problems::{MOST_PROBLEMS, summary},
    review::{self, Request},
    rule_sizes::RuleSizes,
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

    fn spec_bytes(&self) -> usize {
        self.spec.map_or(0, |spec| spec.get().len())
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

pub(crate) fn validate(
    body: &[u8],
    catalog: &Catalog,
    namespaces: &Namespaces,
    sizes: &RuleSizes,
) -> Result<Answer, HttpError> {
    let request = review::parse::<Object>(body)?;
    let kind = if request.kind.group == API_GROUP { &*request.kind.kind } else { "" };
    let source = request.object.as_ref().or(request.old_object.as_ref());
    let source = source.and_then(|it| Source::of_object(kind, &request.namespace, &it.metadata.name));
    let response = match (source, &request.object, &request.old_object) {
        (Some(Source::Group(name)), None, _) => {
            let warnings = Vec::from_iter(catalog.warn_of_deletion(&name).as_ref().map(Problem::to_string));
            AdmissionResponse::Allow { patch: None, warnings }
        }
        // An object that is stored already must be able to lose its finalizer, however invalid it is.
        (_, Some(object), Some(old)) if old.has_spec_of(object) => AdmissionResponse::UNCHANGED,
        (source, Some(object), _) if source.is_some() || kind == validation::POLICY_KIND => {
            match (source, object.spec()) {
                (_, Err(error)) => AdmissionResponse::deny(StatusCode::BAD_REQUEST, format!("spec: {error}")),
                (Some(source), Ok(spec)) => judge(&request, &source, &spec, catalog, namespaces, sizes),
                (None, Ok(spec)) => match &validation::policy(&spec).errors[..] {
                    [] => AdmissionResponse::UNCHANGED,
                    errors => AdmissionResponse::deny(StatusCode::BAD_REQUEST, summary(errors)),
                },
            }
        }
        _ => AdmissionResponse::UNCHANGED,
    };
    response.answer(&request.uid)
}

fn judge(
    request: &Request<Object>,
    source: &Source,
    spec: &Value,
    catalog: &Catalog,
    namespaces: &Namespaces,
    sizes: &RuleSizes,
) -> AdmissionResponse {
    let Proposal { errors, mut warnings, .. } = Proposal::new(source, spec).against(catalog);
    let old = request.old_object.as_ref();
    let refusal = match source {
        _ if !errors.is_empty() => Some((StatusCode::BAD_REQUEST, summary(&errors))),
        Source::Rule(id) => {
            let bytes = request.object.as_ref().map_or(0, Object::spec_bytes);
            let within = sizes.admit(id, old.map(Object::spec_bytes), bytes, request.dry_run == Some(true));
            within.err().map(|problem| (StatusCode::FORBIDDEN, problem.to_string()))
        }
        Source::Group(name) => {
            if let Some(Ok(old)) = old.map(Object::spec) {
                let namespaces = namespaces.all();
                let namespaces = Vec::from_iter(namespaces.iter().map(|(key, labels)| (key.name(), &**labels)));
                warnings.splice(..0, catalog.warn_of_dropped_pools(name, &old, spec, &namespaces));
            }
            None
        }
    };
    let warnings = warnings.iter().take(MOST_PROBLEMS).map(Problem::to_string).collect();
    match refusal {
        None => AdmissionResponse::Allow { patch: None, warnings },
        Some((code, message)) => AdmissionResponse::Deny { code, message, warnings },
    }
}
