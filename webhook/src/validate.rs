//! `/validate`: asks the planner about a rule, group or policy that is created, changed or deleted. It also refuses
//! the pods that the controller would create.

use hyper::StatusCode;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio::runtime::Handle;
use valet_api::keys::API_GROUP;
use valet_client::Client;
use valet_planner::{
    Problem,
    catalog::{AutoscalerCheck, Catalog, Proposal, Source},
    decode_bounded,
    k8s::FieldNames,
    validation,
};

use crate::{
    answer::{AdmissionResponse, Answer, HttpError},
    autoscalers,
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

/// What an object is judged against.
pub(crate) struct Validator<'a> {
    pub catalog: &'a Catalog,
    pub namespaces: &'a Namespaces,
    pub sizes: &'a RuleSizes,
    pub client: &'a Client,
    /// The slow lane's threads make their calls on these.
    pub workers: Handle,
}

impl Validator<'_> {
    pub(crate) fn validate(&self, body: &[u8]) -> Result<Answer, HttpError> {
        let request = review::parse::<Object>(body)?;
        // The chart sends only the controller's pods here.
        if crate::mutate::creates_pod(&request) && request.dry_run != Some(true) {
            let refusal = "valet's controller may create a pod only in a dry run";
            return AdmissionResponse::deny(StatusCode::FORBIDDEN, refusal).answer(&request.uid);
        }
        let kind = if request.kind.group == API_GROUP { &*request.kind.kind } else { "" };
        let source = request.object.as_ref().or(request.old_object.as_ref());
        let source = source.and_then(|it| Source::of_object(kind, &request.namespace, &it.metadata.name));
        let is_valets = source.is_some() || kind == validation::POLICY_KIND;
        let strays = if is_valets { new_stray_fields(body)? } else { Vec::new() };
        let response = match (source, &request.object, &request.old_object) {
            (Some(Source::Group(name)), None, _) => {
                let warnings = Vec::from_iter(self.catalog.warn_of_deletion(&name).as_ref().map(Problem::to_string));
                AdmissionResponse::Allow { patch: None, warnings }
            }
            _ if !strays.is_empty() => AdmissionResponse::deny(StatusCode::BAD_REQUEST, summary(&strays)),
            // An object that is stored already must be able to lose its finalizer, however invalid it is.
            (_, Some(object), Some(old)) if old.has_spec_of(object) => AdmissionResponse::UNCHANGED,
            (source, Some(object), _) if is_valets => match (source, object.spec()) {
                (_, Err(error)) => AdmissionResponse::deny(StatusCode::BAD_REQUEST, format!("spec: {error}")),
                (Some(source), Ok(spec)) => self.judge(&request, &source, &spec),
                (None, Ok(spec)) => match &validation::policy(&spec).errors[..] {
                    [] => AdmissionResponse::UNCHANGED,
                    errors => AdmissionResponse::deny(StatusCode::BAD_REQUEST, summary(errors)),
                },
            },
            _ => AdmissionResponse::UNCHANGED,
        };
        response.answer(&request.uid)
    }

    fn judge(&self, request: &Request<Object>, source: &Source, spec: &Value) -> AdmissionResponse {
        let Proposal { errors, mut warnings, .. } = Proposal::new(source, spec).against(self.catalog);
        let old = request.old_object.as_ref();
        let refusal = match source {
            _ if !errors.is_empty() => Some((StatusCode::BAD_REQUEST, summary(&errors))),
            Source::Rule(id) => {
                let bytes = request.object.as_ref().map_or(0, Object::spec_bytes);
                let within = self.sizes.admit(id, old.map(Object::spec_bytes), bytes, request.dry_run == Some(true));
                within.err().map(|problem| (StatusCode::FORBIDDEN, problem.to_string()))
            }
            Source::Group(name) => {
                if let Some(Ok(old)) = old.map(Object::spec) {
                    let namespaces = self.namespaces.all();
                    let namespaces = Vec::from_iter(namespaces.iter().map(|(key, labels)| (key.name(), &**labels)));
                    warnings.splice(..0, self.catalog.warn_of_dropped_pools(name, &old, spec, &namespaces));
                }
                None
            }
        };
        if let Some(check) = AutoscalerCheck::new(self.catalog, source, spec) {
            warnings.splice(..0, self.workers.block_on(autoscalers::warnings(self.client, check)));
        }
        let warnings = warnings.iter().take(MOST_PROBLEMS).map(Problem::to_string).collect();
        match refusal {
            None => AdmissionResponse::Allow { patch: None, warnings },
            Some((code, message)) => AdmissionResponse::Deny { code, message, warnings },
        }
    }
}

/// Those beside the `spec` that the object did not have before.
fn new_stray_fields(body: &[u8]) -> Result<Vec<Problem>, HttpError> {
    let request = review::parse::<FieldNames>(body)?;
    let [fields, earlier] = [request.object, request.old_object].map(Option::unwrap_or_default);
    Ok(validation::stray_fields(fields.iter().filter(|name| !earlier.contains(name))))
}
