//! `/mutate`: asks the planner about a new pod.

use std::{borrow::Cow, sync::Arc};

use hyper::StatusCode;
use serde::de::IgnoredAny;
use valet_planner::{
    Labels,
    admission::{self, Refusal},
    catalog::{self, Catalog, Source},
    k8s::IncomingPod,
};

use crate::{
    answer::{AdmissionResponse, HttpError},
    catalog::WatchedCatalog,
    metrics::Metrics,
    namespaces::Namespaces,
    review::{self, Request},
};

/// The review's uid, and the response.
pub(crate) async fn mutate<'a>(
    body: &'a [u8],
    watched: &WatchedCatalog,
    namespaces: &Namespaces,
    metrics: &Metrics,
) -> Result<(Cow<'a, str>, AdmissionResponse), HttpError> {
    let request = match review::parse::<IncomingPod>(body) {
        Ok(request) => request,
        Err(review::Error::Json(cause)) => return unreadable(body, &cause),
        Err(error) => return Err(error.into()),
    };
    if !creates_pod(&request) {
        return Ok((request.uid, AdmissionResponse::UNCHANGED));
    }
    let Some(pod) = &request.object else {
        return Err(HttpError::new(StatusCode::BAD_REQUEST, "the review has no request.object"));
    };

    // One lock covers both the test and the decision, or a rule that reads namespaces could arrive between them.
    let response = {
        let catalog = &watched.read();
        (!catalog.reads_namespaces()).then(|| decide(catalog, pod, &request, &Labels::new(), metrics))
    };
    let response = match response {
        Some(response) => response,
        None => match labels(namespaces, &request.namespace).await? {
            Some(labels) => decide(&watched.read(), pod, &request, &labels, metrics),
            None => {
                AdmissionResponse::deny(StatusCode::NOT_FOUND, format!("there is no namespace {:?}", request.namespace))
            }
        },
    };
    Ok((request.uid, response))
}

fn creates_pod<O>(request: &Request<O>) -> bool {
    request.operation == "CREATE" && request.kind.group.is_empty() && request.kind.kind == "Pod"
}

/// A valid review of an unreadable pod is denied. An HTTP error would let
/// the pod past every enforced rule under `failurePolicy: Ignore`.
fn unreadable<'a>(body: &'a [u8], cause: &serde_json::Error) -> Result<(Cow<'a, str>, AdmissionResponse), HttpError> {
    let request = review::parse::<IgnoredAny>(body)?;
    let response = match creates_pod(&request) {
        true => AdmissionResponse::deny(
            StatusCode::BAD_REQUEST,
            format!("the pod cannot be read: {:.200}", cause.to_string()),
        ),
        false => AdmissionResponse::UNCHANGED,
    };
    Ok((request.uid, response))
}

async fn labels(namespaces: &Namespaces, name: &str) -> Result<Option<Arc<Labels>>, HttpError> {
    namespaces.labels(name).await.map_err(|error| {
        tracing::warn!(namespace = name, error, "cannot fetch a pod's namespace");
        HttpError::new(StatusCode::SERVICE_UNAVAILABLE, format!("valet cannot fetch the namespace {name}: {error}"))
    })
}

fn decide(
    catalog: &Catalog,
    pod: &IncomingPod,
    request: &Request<IncomingPod>,
    namespace_labels: &Labels,
    metrics: &Metrics,
) -> AdmissionResponse {
    let namespace = &*request.namespace;
    match admission::admit(
        catalog,
        pod,
        &catalog::Request { namespace, namespace_labels, username: &request.user_info.username },
    ) {
        Ok(admission) => {
            let names = |sources: &[Source]| Vec::from_iter(sources.iter().map(Source::to_string)).join(",");
            tracing::debug!(
                namespace,
                rules = names(&admission.applied),
                audit = names(&admission.audited),
                "admitted a pod"
            );
            // Still under the catalog's lock, or a rule's series could come back after its deletion.
            metrics.matched(admission.applied, admission.audited);
            AdmissionResponse::Allow { patch: admission.patch, warnings: admission.warnings }
        }
        Err(refusal @ Refusal::Unreadable { .. }) => {
            // The cause is not logged, because it quotes the pod.
            tracing::info!(namespace, "refused a pod that cannot be read");
            AdmissionResponse::deny(StatusCode::BAD_REQUEST, refusal)
        }
        Err(refusal) => {
            tracing::info!(namespace, reason = refusal.to_string(), "refused a pod");
            AdmissionResponse::deny(StatusCode::FORBIDDEN, refusal)
        }
    }
}
