//! Every decision of valet, as pure functions: no async, no client, no clock.
//!
//! The modules that this page lists are the interface of release 0.1. The hidden ones, which do the work, serve this
//! workspace only; ARCHITECTURE.md describes them.

#[doc(hidden)]
pub mod admission;
#[cfg(feature = "arbitrary")]
#[doc(hidden)]
pub mod arbitrary;
#[doc(hidden)]
pub mod catalog;
#[doc(hidden)]
pub mod drift;
#[doc(hidden)]
pub mod eviction;
#[doc(hidden)]
pub mod k8s;
#[doc(hidden)]
pub mod pools;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod split;
#[doc(hidden)]
pub mod validation;

mod compat;
mod json;
mod pace;
mod problem;
mod text;

pub use compat::*;
pub use json::decode_bounded;
pub use problem::Problem;
pub use valet_api::Labels;
