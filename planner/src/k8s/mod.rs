//! Kubernetes' small notions, each of them once: taint, toleration, requirement, selector, quantity, and a pod's scheduling
//! fields. They deserialize from the API's JSON.

pub(crate) mod condition;
pub(crate) mod controllers;
pub(crate) mod domain;
pub(crate) mod image;
pub(crate) mod names;

mod autoscaler;
mod classes;
mod device_claim;
mod host_port;
mod incoming_pod;
mod key;
mod object_meta;
mod pod_constraint;
mod pod_term;
mod quantity;
mod requirement;
mod resources;
mod scheduler_reason;
mod scheduling;
mod selector;
mod selector_text;
mod taint;
mod toleration;
mod uid;
mod values;

pub use autoscaler::{Autoscaler, AutoscalerStatus};
pub use classes::{Classes, PriorityClass, RuntimeClass};
pub(crate) use device_claim::MAX_READ as MAX_DEVICE_CLAIMS;
pub use device_claim::{ClaimRef, DeviceClaims, DeviceClasses};
pub use host_port::HostPort;
pub use incoming_pod::IncomingPod;
pub(crate) use incoming_pod::{Containers, MIRROR_ANNOTATION, SchedulingGate, Unreadable};
pub use key::Key;
pub(crate) use object_meta::ManagedFields;
pub use object_meta::{FieldNames, NamedMeta, ObjectMeta, OwnerReference, StoredObject};
pub(crate) use pod_constraint::PodConstraint;
pub(crate) use pod_term::PodTerm;
pub use quantity::{Quantity, QuantityError};
pub(crate) use requirement::{NODE_NAME_FIELD, NodeLabels, Required, Term};
pub use requirement::{Operator, Requirement};
pub use resources::{Fullness, Resources, Scarcest};
pub use scheduler_reason::SchedulerReason;
pub(crate) use scheduling::{Affinity, PodAffinity, Preferred, is_empty};
pub use scheduling::{DEFAULT_SCHEDULER, PREFERRED, REQUIRED, SchedulingSpec};
pub use selector::Selector;
pub(crate) use taint::NODE_TAINT_PREFIX;
pub use taint::Taint;
pub(crate) use toleration::{DEFAULT_SECONDS, OUTAGES, Toleration};
pub use uid::Uid;
pub(crate) use uid::stable_hash;
pub use values::Values;
