//! `/mutate`: a review becomes a question for the planner, and its decision a response.

use hyper::StatusCode;
use serde::de::IgnoredAny;
use valet_planner::{
    Labels,
    admission::{Admission, Refusal},
    catalog::{self, Source},
    k8s::IncomingPod,
};

use crate::{
    answer::{AdmissionResponse, Answer, HttpError},
    metrics::Metrics,
    review::{self, Request},
};

#[allow(clippy::large_enum_variant, reason = "nearly every review is of a pod")]
pub(crate) enum Parsed<'a> {
    Pod(Request<'a, IncomingPod<'a>>, IncomingPod<'a>),
    /// There is nothing to decide.
    Answered(Answer),
}

pub(crate) fn parse(body: &[u8]) -> Result<Parsed<'_>, HttpError> {
    let mut request = match review::parse::<IncomingPod>(body) {
        Ok(request) => request,
        Err(review::Error::Json(cause)) => return unreadable(body, &cause).map(Parsed::Answered),
        Err(error) => return Err(error.into()),
    };
    if !creates_pod(&request) {
        return AdmissionResponse::UNCHANGED.answer(&request.uid).map(Parsed::Answered);
    }
    match request.object.take() {
        Some(pod) => Ok(Parsed::Pod(request, pod)),
        None => Err(HttpError::new(StatusCode::BAD_REQUEST, "the review has no request.object")),
    }
}

pub(crate) fn creates_pod<O>(request: &Request<O>) -> bool {
    request.operation == "CREATE" && request.kind.group.is_empty() && request.kind.kind == "Pod"
}

/// A valid review of an unreadable pod is denied. An HTTP error would let
/// the pod past every enforced rule under `failurePolicy: Ignore`.
fn unreadable(body: &[u8], cause: &serde_json::Error) -> Result<Answer, HttpError> {
    let request = review::parse::<IgnoredAny>(body)?;
    let response = match creates_pod(&request) {
        true => AdmissionResponse::deny(
            StatusCode::BAD_REQUEST,
            format!("the pod cannot be read: {:.200}", cause.to_string()),
        ),
        false => AdmissionResponse::UNCHANGED,
    };
    response.answer(&request.uid)
}

pub(crate) fn no_namespace(name: &str) -> AdmissionResponse {
    AdmissionResponse::deny(StatusCode::NOT_FOUND, format!("there is no namespace {name:?}"))
}

/// `labels` are the namespace's, or `None` where no rule reads them.
pub(crate) fn attributes<'a>(request: &'a Request<IncomingPod>, labels: Option<&'a Labels>) -> catalog::Request<'a> {
    static NO_LABELS: Labels = Labels::new();
    let (namespace, username) = (&request.namespace, &request.user_info.username);
    catalog::Request { namespace, namespace_labels: labels.unwrap_or(&NO_LABELS), username }
}

/// The answer for an admitted pod. Call it under the catalog's lock, or a rule's series could come back after its
/// deletion.
pub(crate) fn admit<O>(admission: Admission, request: &Request<O>, metrics: &Metrics) -> Result<Answer, HttpError> {
    let Admission { patch, warnings, applied, audited, .. } = admission;
    let names = |sources: &[Source]| Vec::from_iter(sources.iter().map(Source::to_string)).join(",");
    tracing::debug!(
        namespace = &*request.namespace,
        rules = names(&applied),
        audit = names(&audited),
        "admitted a pod"
    );
    metrics.matched(&applied, &audited);
    AdmissionResponse::Allow { patch, warnings }.answer(&request.uid)
}

pub(crate) fn refuse<O>(refusal: Refusal, request: &Request<O>) -> Result<Answer, HttpError> {
    let namespace = &*request.namespace;
    let code = if matches!(refusal, Refusal::Unreadable { .. }) {
        // The cause is not logged, because it quotes the pod.
        tracing::info!(namespace, "refused a pod that cannot be read");
        StatusCode::BAD_REQUEST
    } else {
        tracing::info!(namespace, reason = refusal.to_string(), "refused a pod");
        StatusCode::FORBIDDEN
    };
    AdmissionResponse::deny(code, refusal).answer(&request.uid)
}
