//! What both of valet's servers need: flags, logs, a client, admin endpoints,
//! shutdown and leader election.
//!
//! A program flattens [`Flags`] into its own, calls [`Runtime::start`], takes a
//! [`Gate`] for each thing that it must load, and then calls [`Runtime::started`].

mod admin;
mod error;
mod flags;
mod leader;
mod lease;
mod logs;
mod metrics;
pub mod port;
mod readiness;
mod runtime;
mod shutdown;

pub use admin::accept;
pub use admin::serve_plain;
pub use error::Error;
pub use flags::Flags;
pub use leader::Leader;
pub use metrics::Metrics;
pub use readiness::{Gate, Readiness};
pub use runtime::Runtime;
pub use shutdown::Shutdown;
