//! Kubernetes' own notions, each of them once: what valet reads of a node, a pod and its owner, and the scheduler's
//! test of whether a pod fits a node. Records deserialize from the API's JSON.

pub(crate) mod condition;
pub(crate) mod domain;
pub(crate) mod names;

mod fit;
mod incoming_pod;
mod interner;
mod namespace;
mod node;
mod object_meta;
mod owner;
mod pod;
mod pod_constraint;
mod pod_json;
mod quantity;
mod requests;
mod requirement;
mod resources;
mod scheduling;
mod selector;
mod taint;
mod toleration;
mod usage;
mod values;
mod volume;

pub use fit::{FilterFailure, Fit};
pub use incoming_pod::IncomingPod;
pub(crate) use incoming_pod::Unreadable;
pub use interner::PodInterner;
pub use namespace::{Namespace, NamespaceLabels, Namespaces};
pub(crate) use node::{Graces, Unavailability, Unavailable, WholeTaint};
pub use node::{Node, roles, zone};
pub(crate) use object_meta::StoredObject;
pub use object_meta::{ObjectMeta, OwnerReference};
pub use owner::{Owner, Owners, Workload};
pub(crate) use pod::{ClientFields, POD_IDENTITY_LABELS};
pub use pod::{Phase, Pod, PodClass};
pub(crate) use pod_constraint::PodConstraint;
pub use quantity::{Quantity, QuantityError};
pub(crate) use requirement::{NODE_NAME_FIELD, Term};
pub use requirement::{Operator, Requirement};
pub use resources::{Fullness, Resources};
pub(crate) use scheduling::{Affinity, PodAffinity, Preferred, is_empty};
pub use scheduling::{DEFAULT_SCHEDULER, PREFERRED, REQUIRED, SchedulingSpec};
pub use selector::Selector;
pub(crate) use taint::NODE_TAINT_PREFIX;
pub use taint::Taint;
pub(crate) use toleration::Toleration;
pub use usage::{ClusterUsage, PodUsage};
pub(crate) use usage::{Occupancy, PendingPods};
pub use values::Values;
pub use volume::PersistentVolume;
