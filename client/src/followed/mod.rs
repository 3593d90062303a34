//! The parts of a cluster that a server follows, each folded from its watches. They serve one task, and have no locks.

mod catalog;
mod namespaces;
mod pod_cache;
mod pods;
mod workloads;

pub use catalog::{CatalogCache, CatalogChange};
pub use namespaces::Namespaces;
pub use pods::{PodChange, Pods};
pub use workloads::Workloads;
