//! Every decision of valet, as pure functions: no async, no client, no clock.
//!
//! ARCHITECTURE.md says how the modules fit together.

pub mod admission;
#[cfg(feature = "arbitrary")]
pub mod arbitrary;
pub mod catalog;
pub mod cluster;
pub mod drift;
pub mod k8s;
pub mod moves;
pub mod pools;
pub mod report;
pub mod scenario;
pub mod scheduler;
pub mod split;
pub mod validation;

mod as_text;
mod finding;
mod json;
mod pace;
mod problem;
mod text;

pub use finding::{Finding, Severity};
pub use json::decode_bounded;
pub use problem::Problem;
pub use text::count;
pub use valet_api::Labels;
