//! Manifests from files or pasted text, each field with its line, and what applying them would make of a cluster's objects.

mod budget;
mod diagnostic;
mod document;
mod encoding;
mod files;
mod findings;
mod hint;
mod input;
mod json;
mod lines;
mod nodes;
mod object_name;
pub mod overlay;
mod scalar;
mod text;
mod tree;
pub mod what_if;
mod workloads;
mod yaml;

pub use diagnostic::{Diagnostic, Severity};
pub use document::{Document, Object};
pub use files::MAX_BYTES;
pub use findings::Findings;
pub use input::Input;
pub use object_name::ObjectName;
pub use text::printable;
pub use valet_planner::count;
pub use workloads::WorkloadManifest;
