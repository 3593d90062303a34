//! What a review is answered with, and its JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::StatusCode;
use serde::Serialize;

use crate::metrics::ReviewOutcome;
use crate::review::{self, API_VERSION, KIND};

/// The decision about the object in a review.
pub(crate) enum AdmissionResponse {
    Allow { patch: Option<String>, warnings: Vec<String> },
    Deny { code: StatusCode, message: String, warnings: Vec<String> },
}

/// An AdmissionReview with a decision.
pub(crate) struct Answer {
    pub(crate) outcome: ReviewOutcome,
    pub(crate) json: Vec<u8>,
}

/// An answer without a decision. The API server then applies the webhook's `failurePolicy` to the object.
pub(crate) struct HttpError {
    pub(crate) status: StatusCode,
    pub(crate) message: String,
}

impl HttpError {
    pub(crate) fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }
}

impl From<review::Error> for HttpError {
    fn from(error: review::Error) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ReviewJson<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: ResponseJson<'a>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct ResponseJson<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [String],
}

#[derive(Serialize)]
struct Status<'a> {
    code: u16,
    message: &'a str,
}

impl AdmissionResponse {
    pub(crate) const UNCHANGED: Self = Self::Allow { patch: None, warnings: Vec::new() };

    pub(crate) fn deny(code: StatusCode, message: impl ToString) -> Self {
        Self::Deny { code, message: message.to_string(), warnings: Vec::new() }
    }

    /// The AdmissionReview that answers request `uid`.
    pub(crate) fn answer(&self, uid: &str) -> Result<Answer, HttpError> {
        let outcome = match self {
            Self::Allow { patch: Some(_), .. } => ReviewOutcome::Patched,
            Self::Allow { patch: None, .. } => ReviewOutcome::Allowed,
            Self::Deny { .. } => ReviewOutcome::Denied,
        };
        let response = match self {
            Self::Allow { patch, warnings } => ResponseJson {
                allowed: true,
                patch_type: patch.as_ref().map(|_| "JSONPatch"),
                patch: patch.as_ref().map(|patch| BASE64_STANDARD.encode(patch)),
                warnings,
                ..ResponseJson::default()
            },
            Self::Deny { code, message, warnings } => ResponseJson {
                status: Some(Status { code: code.as_u16(), message }),
                warnings,
                ..ResponseJson::default()
            },
        };
        let review = ReviewJson { api_version: API_VERSION, kind: KIND, response: ResponseJson { uid, ..response } };
        let json =
            serde_json::to_vec(&review).map_err(|error| HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
        Ok(Answer { outcome, json })
    }
}
