//! The paths of the HTTPS port.

use std::{sync::Arc, time::Instant};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::{HeaderValue, StatusCode, header::CONTENT_TYPE},
    response::Response,
    routing::{any, post},
};

use crate::{
    answer::{Answer, HttpError},
    body::{self, Budget},
    metrics::{Endpoint, ReviewOutcome},
    reviewer::Reviewer,
};

struct Shared {
    reviewer: Arc<Reviewer>,
    budget: Budget,
}

pub(crate) fn router(reviewer: Arc<Reviewer>, budget: Budget) -> Router {
    let reviews = |endpoint| post(move |State(shared), request| respond(shared, endpoint, request));
    let fixed = |status, message| {
        move |body| async move {
            body::discard(body);
            text(status, message)
        }
    };
    Router::new()
        .route("/mutate", reviews(Endpoint::Mutate))
        .route("/validate", reviews(Endpoint::Validate))
        .route("/evict", reviews(Endpoint::Evict))
        .method_not_allowed_fallback(fixed(StatusCode::METHOD_NOT_ALLOWED, "POST an AdmissionReview"))
        .route("/healthz", any(fixed(StatusCode::OK, "ok")))
        .fallback(fixed(StatusCode::NOT_FOUND, "the paths are /mutate, /validate, /evict and /healthz"))
        .with_state(Arc::new(Shared { reviewer, budget }))
}

async fn respond(shared: Arc<Shared>, endpoint: Endpoint, request: Request) -> Response {
    let (began, (head, body)) = (Instant::now(), request.into_parts());
    let answer = match shared.budget.read(body).await {
        Ok(body) => shared.reviewer.review(endpoint, body, &head.uri).await,
        Err(error) => Err(HttpError::new(error.status(), error)),
    };
    let (outcome, response) = match answer {
        Ok(Answer { outcome, json }) => (outcome, response(StatusCode::OK, "application/json", json)),
        Err(HttpError { status, message }) => {
            // The message is not logged, because it may quote the body.
            tracing::debug!(path = endpoint.path(), status = status.as_u16(), "cannot answer a review");
            let ours = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
            (if ours { ReviewOutcome::Error } else { ReviewOutcome::BadRequest }, text(status, &message))
        }
    };
    shared.reviewer.metrics.reviewed(endpoint, outcome, began.elapsed());
    response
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
