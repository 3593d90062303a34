//! Why a call failed: a kind for code to act on, and words for people.

use std::{error::Error, fmt};

use valet_planner::moves::MoveRefusal;

use crate::resource::Resource;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The connection failed, or the deadline passed.
    Unreachable,
    Unauthorized,
    /// The caller lacks a right.
    Forbidden,
    /// The object does not exist.
    NotFound,
    /// The resource is not served, as when its CRD is not installed.
    NotServed,
    Conflict,
    /// Any other 4xx, as from validation or admission.
    Rejected,
    /// A 5xx, or a request or an answer that could not be encoded or decoded.
    Other,
}

impl ErrorKind {
    pub fn of(error: &kube::Error) -> Self {
        let status = match error {
            kube::Error::Api(status) => status,
            kube::Error::Service(_) | kube::Error::HyperError(_) => return Self::Unreachable,
            _ => return Self::Other,
        };
        match status.code {
            401 => Self::Unauthorized,
            // Admission refuses with 403 too, so only the message tells that a right is missing.
            403 if status.is_forbidden() && is_of_authorizer(&status.message) => Self::Forbidden,
            // The answer names a missing object, but not a missing resource.
            404 if status.details.as_ref().is_some_and(|details| !details.name.is_empty()) => Self::NotFound,
            404 => Self::NotServed,
            409 => Self::Conflict,
            400..500 => Self::Rejected,
            _ => Self::Other,
        }
    }

    /// Whether the object has changed or gone since it was read.
    pub fn is_stale(self) -> bool {
        matches!(self, Self::NotFound | Self::NotServed | Self::Conflict)
    }

    /// Whether a write that failed this way may have been stored all the same.
    pub fn is_ambiguous(self) -> bool {
        matches!(self, Self::Unreachable | Self::Other)
    }
}

/// As in `User "a" cannot list resource "pods" in API group ""`, or `User "a" cannot get path "/metrics"`.
fn is_of_authorizer(message: &str) -> bool {
    message.split_once("forbidden: User \"").is_some_and(|(_, rest)| rest.contains("\" cannot "))
}

/// Displays as one line that says what to do, for a person at a terminal.
#[derive(Debug)]
pub struct CallError {
    pub(crate) verb: &'static str,
    pub(crate) resource: Resource,
    pub(crate) server: String,
    pub(crate) cause: Box<kube::Error>,
}

impl CallError {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::of(&self.cause)
    }

    /// Whether the API server has judged the request itself, and would refuse it again.
    pub fn is_final(&self) -> bool {
        matches!(&*self.cause, kube::Error::Api(status) if matches!(status.code, 400 | 403 | 413 | 422))
    }

    /// For the planner, of a step of a move.
    pub fn as_refusal(&self) -> MoveRefusal {
        MoveRefusal { answer: self.describe(), is_final: self.is_final() }
    }

    /// The cause alone, for a log line or an Event that already says what was tried.
    pub fn describe(&self) -> String {
        describe(&self.cause)
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { verb, resource, server, cause } = self;
        let message = match &**cause {
            kube::Error::Api(status) => status.message.clone(),
            other => root_cause(other),
        };
        match self.kind() {
            ErrorKind::Unreachable => write!(f, "cannot reach the cluster at {server}: {message}"),
            ErrorKind::Unauthorized => {
                write!(f, "the cluster at {server} does not accept your credentials; log in again")
            }
            ErrorKind::Forbidden => {
                let why = message.split_once("is forbidden: ").map_or(&*message, |(_, why)| why);
                write!(f, "you lack the right to {verb} {resource}: {why}")
            }
            ErrorKind::NotServed if resource.is_valets() => write!(
                f,
                "valet's CRDs are not installed (the cluster has no {resource}); \
                 install the chart, or run: valetctl crds | kubectl apply --server-side -f -"
            ),
            ErrorKind::NotFound | ErrorKind::Conflict => f.write_str(&message),
            _ => write!(f, "cannot {verb} {resource}: {message}"),
        }
    }
}

// There is no `source`, because the message already holds the cause.
impl Error for CallError {}

/// A failed call in one line for people: the server's own message, or the root cause.
pub fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => format!("{} ({})", status.message, status.code),
        other => root_cause(other),
    }
}

/// The innermost error. The errors that wrap it only repeat its message.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
