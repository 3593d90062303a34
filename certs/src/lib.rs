//! The webhook's certificates: read from files, or issued and rotated in a Secret.
//!
//! Either way the result is a [`Resolver`], which hands each TLS handshake the
//! certificate of the moment.

mod ca_bundle;
mod files;
mod issue;
mod keeper;
mod pair;
mod resolver;
mod rotation;
mod secret;

use std::path::PathBuf;

pub use files::from_files;
pub use keeper::{Settings, self_issued};
pub use resolver::Resolver;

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
    #[error("cannot {action}: {}", valet_runtime::describe(.reason))]
    Call { action: String, reason: Box<kube::Error> },
}

impl Error {
    fn call(action: String) -> impl FnOnce(kube::Error) -> Self {
        |reason| Self::Call { action, reason: Box::new(reason) }
    }

    /// Another replica wrote first, which is how they are meant to agree.
    fn is_lost_race(&self) -> bool {
        matches!(self, Self::Call { reason, .. }
            if matches!(&**reason, kube::Error::Api(status) if status.code == 409))
    }
}
