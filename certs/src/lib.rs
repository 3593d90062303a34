//! The webhook's certificates: read from files, or issued and rotated in a Secret.
//!
//! Either way the result is a [`Resolver`], which hands each TLS handshake the
//! certificate of the moment.

mod ca_bundle;
mod crypto;
mod error;
mod files;
mod issue;
mod pair;
mod resolver;
mod rotation;
mod rotator;
mod secret;

pub use error::Error;
pub use files::from_files;
pub use resolver::Resolver;
pub use rotator::{Settings, self_issued};
