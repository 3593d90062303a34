//! Why a call failed, in words that say what to do.

use std::error::Error;

use super::Resource;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("cannot reach the cluster at {server}: {cause}")]
    Unreachable { server: String, cause: String },
    #[error("the cluster at {0} does not accept your credentials; log in again")]
    Unauthorized(String),
    #[error("you lack the right to {verb} {plural}: {message}")]
    Forbidden { verb: &'static str, plural: &'static str, message: String },
    #[error(
        "valet's CRDs are not installed (the cluster has no {0}); install the chart, or run: valetctl crds | kubectl apply --server-side -f -"
    )]
    NoCrd(&'static str),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error("cannot {verb} {plural}: {cause}")]
    Other { verb: &'static str, plural: &'static str, cause: String },
}

impl Failure {
    pub(super) fn new(error: kube::Error, server: &str, verb: &'static str, resource: Resource) -> Self {
        let plural = resource.plural;
        let status = match error {
            kube::Error::Api(status) => status,
            kube::Error::Service(_) | kube::Error::HyperError(_) => {
                return Self::Unreachable { server: server.into(), cause: root_cause(&error) };
            }
            _ => return Self::Other { verb, plural, cause: root_cause(&error) },
        };
        // A missing object is named in the answer; a missing resource is not.
        let names_an_object = status.details.as_ref().is_some_and(|details| !details.name.is_empty());
        match status.code {
            401 => Self::Unauthorized(server.into()),
            // Admission webhooks refuse with 403 too.
            403 if status.message.contains(" cannot ") && status.is_forbidden() => {
                let message = status.message.split_once("is forbidden: ").map_or(&*status.message, |(_, why)| why);
                Self::Forbidden { verb, plural, message: message.into() }
            }
            404 if names_an_object => Self::NotFound(status.message),
            404 if resource.is_valets() => Self::NoCrd(plural),
            409 => Self::Conflict(status.message),
            _ => Self::Other { verb, plural, cause: status.message },
        }
    }
}

/// The layers above the cause only repeat it.
pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
