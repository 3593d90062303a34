//! The paths of the HTTPS port.

use std::{sync::Arc, time::Instant};

use axum::{
    Router,
    body::Body,
    extract::State,
    http::{HeaderValue, StatusCode, header::CONTENT_TYPE},
    response::Response,
    routing::{any, post},
};
use valet_runtime::{Readiness, Runtime};

use crate::{
    answer::{AdmissionResponse, HttpError},
    body::{self, Budget},
    catalog::WatchedCatalog,
    metrics::{Endpoint, Metrics, ReviewOutcome},
    mutate::mutate,
    namespaces::Namespaces,
    validate::validate,
};

/// Starts the watches that reviews are answered from, and returns the router that answers them.
pub(crate) fn start(runtime: &Runtime, metrics: Metrics) -> Router {
    let reviewer = Reviewer {
        catalog: WatchedCatalog::start(runtime, &metrics),
        namespaces: Namespaces::start(runtime),
        readiness: runtime.readiness.clone(),
        budget: Budget::new(&runtime.metrics),
        metrics,
    };
    let reviews = |endpoint| post(move |State(reviewer), body| respond(reviewer, endpoint, body));
    let fixed = |status, message| {
        move |body| async move {
            body::discard(body);
            text(status, message)
        }
    };
    Router::new()
        .route("/mutate", reviews(Endpoint::Mutate))
        .route("/validate", reviews(Endpoint::Validate))
        .method_not_allowed_fallback(fixed(StatusCode::METHOD_NOT_ALLOWED, "POST an AdmissionReview"))
        .route("/healthz", any(fixed(StatusCode::OK, "ok")))
        .fallback(fixed(StatusCode::NOT_FOUND, "the paths are /mutate, /validate and /healthz"))
        .with_state(Arc::new(reviewer))
}

/// What every review shares.
struct Reviewer {
    metrics: Metrics,
    catalog: WatchedCatalog,
    namespaces: Namespaces,
    readiness: Readiness,
    budget: Budget,
}

async fn respond(reviewer: Arc<Reviewer>, endpoint: Endpoint, body: Body) -> Response {
    let began = Instant::now();
    let (outcome, response) = match reviewer.review(endpoint, body).await {
        Ok((outcome, json)) => (outcome, response(StatusCode::OK, "application/json", json)),
        Err(HttpError { status, message }) => {
            // The message is not logged, because it may quote the body.
            tracing::debug!(path = endpoint.path(), status = status.as_u16(), "cannot answer a review");
            let ours = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
            (if ours { ReviewOutcome::Error } else { ReviewOutcome::BadRequest }, text(status, &message))
        }
    };
    reviewer.metrics.reviewed(endpoint, outcome, began.elapsed());
    response
}

impl Reviewer {
    async fn review(&self, endpoint: Endpoint, body: Body) -> Result<(ReviewOutcome, Vec<u8>), HttpError> {
        let body = self.budget.read(body).await.map_err(|error| HttpError::new(error.status(), error))?;
        // Until every rule is loaded, an answer could admit a pod that a missing rule would refuse.
        if !self.readiness.is_ready() {
            return Err(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "valet is starting and is not ready yet"));
        }
        let (uid, response) = match endpoint {
            Endpoint::Mutate => mutate(&body.bytes, &self.catalog, &self.namespaces, &self.metrics).await?,
            Endpoint::Validate => validate(&body.bytes, &self.catalog)?,
        };
        let outcome = match response {
            AdmissionResponse::Allow { patch: Some(_), .. } => ReviewOutcome::Patched,
            AdmissionResponse::Allow { patch: None, .. } => ReviewOutcome::Allowed,
            AdmissionResponse::Deny { .. } => ReviewOutcome::Denied,
        };
        let json = response.encode(&uid).map_err(|error| HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
        Ok((outcome, json))
    }
}

fn text(status: StatusCode, message: &str) -> Response {
    // A parser's message can quote megabytes of the body.
    let message = &message[..message.floor_char_boundary(1024)];
    response(status, "text/plain; charset=utf-8", format!("{message}\n").into())
}

fn response(status: StatusCode, content_type: &'static str, body: Vec<u8>) -> Response {
    let mut response = Response::new(Body::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
