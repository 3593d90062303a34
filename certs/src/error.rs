//! Why a certificate could not be loaded, issued or stored.

use std::path::PathBuf;

use valet_client::{ErrorKind, describe};

/// No message holds key material.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {path}: {reason}")]
    Read { path: PathBuf, reason: std::io::Error },
    #[error("the certificate is not complete, PEM-encoded X.509")]
    Certificate,
    #[error("the key is not a complete, PEM-encoded private key")]
    Key,
    #[error("the key does not suit the certificate: {0}")]
    Mismatch(rustls::Error),
    #[error("{0:?} is neither a DNS name nor an IP address")]
    Name(String),
    #[error("a certificate needs at least one name")]
    NoName,
    #[error("a certificate's lifetime must be between 5 seconds and 3650 days")]
    Lifetime,
    #[error("cannot issue a certificate: {0}")]
    Issue(#[from] rcgen::Error),
    #[error("cannot {action}: {}", describe(.reason))]
    Call { action: String, reason: Box<kube::Error> },
}

impl Error {
    pub(crate) fn call(action: String) -> impl FnOnce(kube::Error) -> Self {
        |reason| Self::Call { action, reason: Box::new(reason) }
    }

    /// Whether another replica wrote first. That is no fault: replicas agree through conditional writes.
    pub(crate) fn is_lost_race(&self) -> bool {
        matches!(self, Self::Call { reason, .. } if ErrorKind::of(reason) == ErrorKind::Conflict)
    }
}
