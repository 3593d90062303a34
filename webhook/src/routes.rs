//! From an HTTP request to its response.

use std::time::Instant;

use bytes::Bytes;
use http_body_util::Full;
use hyper::{
    Method, Request, Response, StatusCode,
    body::Incoming,
    header::{ALLOW, CONTENT_TYPE, HeaderValue},
};
use valet_runtime::{Readiness, Runtime};

use crate::{
    answer::{Failure, Verdict},
    metrics::{Endpoint, Metrics, Outcome},
    mutate::mutate,
    namespaces::Namespaces,
    rules::Rules,
    server::body::{self, Budget},
    validate::validate,
};

pub(crate) struct Routes {
    pub(crate) metrics: Metrics,
    rules: Rules,
    namespaces: Namespaces,
    readiness: Readiness,
    budget: Budget,
}

impl Routes {
    /// Starts the watches that reviews are answered from.
    pub(crate) fn start(runtime: &Runtime) -> Self {
        let metrics = Metrics::new(&runtime.metrics);
        Self {
            rules: Rules::start(runtime, &metrics),
            namespaces: Namespaces::start(runtime),
            readiness: runtime.readiness.clone(),
            budget: Budget::new(),
            metrics,
        }
    }

    pub(crate) async fn respond(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let (head, incoming) = request.into_parts();
        let endpoint = match (&head.method, head.uri.path()) {
            (&Method::POST, "/mutate") => Endpoint::Mutate,
            (&Method::POST, "/validate") => Endpoint::Validate,
            (_, path) => {
                body::discard(incoming);
                return other(path);
            }
        };
        let began = Instant::now();
        let (outcome, response) = match self.review(endpoint, incoming).await {
            Ok((outcome, json)) => (outcome, response(StatusCode::OK, "application/json", json)),
            Err(Failure { status, message }) => {
                // The message may quote the body.
                tracing::debug!(path = head.uri.path(), status = status.as_u16(), "cannot answer a review");
                let ours = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
                (if ours { Outcome::Error } else { Outcome::BadRequest }, text(status, &message))
            }
        };
        self.metrics.reviewed(endpoint, outcome, began.elapsed());
        response
    }

    async fn review(&self, endpoint: Endpoint, incoming: Incoming) -> Result<(Outcome, Vec<u8>), Failure> {
        let body = self.budget.read(incoming).await.map_err(|error| Failure::new(error.status(), error))?;
        // An answer from half of the rules would let pods past the other half.
        if !self.readiness.is_ready() {
            return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "valet is starting and is not ready yet"));
        }
        let (uid, verdict) = match endpoint {
            Endpoint::Mutate => mutate(&body.bytes, &self.rules, &self.namespaces, &self.metrics).await?,
            Endpoint::Validate => validate(&body.bytes, &self.rules)?,
        };
        let outcome = match verdict {
            Verdict::Allow { patch: Some(_), .. } => Outcome::Patched,
            Verdict::Allow { patch: None, .. } => Outcome::Allowed,
            Verdict::Deny { .. } => Outcome::Denied,
        };
        let json = verdict.encode(&uid).map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
        Ok((outcome, json))
    }
}

fn other(path: &str) -> Response<Full<Bytes>> {
    match path {
        "/healthz" => text(StatusCode::OK, "ok"),
        "/mutate" | "/validate" => {
            let mut response = text(StatusCode::METHOD_NOT_ALLOWED, "POST an AdmissionReview");
            response.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
            response
        }
        _ => text(StatusCode::NOT_FOUND, "the paths are /mutate, /validate and /healthz"),
    }
}

fn text(status: StatusCode, message: &str) -> Response<Full<Bytes>> {
    // A parser's message can quote megabytes.
    let message = &message[..message.floor_char_boundary(1024)];
    response(status, "text/plain; charset=utf-8", format!("{message}\n").into())
}

fn response(status: StatusCode, content_type: &'static str, body: Vec<u8>) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
