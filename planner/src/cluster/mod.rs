//! What valet keeps of a cluster's objects, and the one [`ClusterState`] that holds them for every program.
//!
//! Each record is decoded from the API's JSON, and has only the fields that some decision reads. Whatever a tenant can
//! write is bounded here, so the code that decides need not mind sizes.

mod claim;
mod class_store;
mod devices;
mod disruption_budget;
mod interner;
mod kind;
mod namespace;
mod new_pod;
mod node;
mod opt_out;
mod owner;
mod owner_state;
mod owners;
mod pod;
mod pod_identity;
mod pod_json;
mod pods;
mod replaced;
mod requests;
mod state;
mod storage;
mod storage_class;
mod table;
mod volume;

pub(crate) use claim::ClaimSpec;
pub use claim::DataAtRisk;
pub use devices::Devices;
pub(crate) use devices::{Allocation, DeviceClass, DeviceId, ResourceClaim, ResourceSlice};
pub use disruption_budget::DisruptionBudget;
pub(crate) use interner::Interner;
pub use kind::Kind;
pub use namespace::{Namespace, NamespaceLabels, Namespaces};
pub(crate) use node::{Graces, HOSTNAME, KARPENTER_CAPACITY_TYPE, Unavailability, WholeTaint};
pub use node::{KARPENTER_NODE_POOL, Node, Unavailable, roles, zone};
pub use owner::{Owner, Workload};
pub(crate) use owner_state::{OwnerState, Rollout};
pub use owners::Owners;
pub(crate) use pod::{ClientFields, DELETION_COST};
pub use pod::{Phase, Pod, PodClass};
pub use pods::Pods;
pub(crate) use pods::{NodePods, Occupancy};
pub use replaced::Replaced;
pub use state::{ClusterState, Gap};
pub(crate) use storage::PodClaim;
pub use storage::Storage;
pub(crate) use storage_class::StorageClass;
pub use table::{Change, Table};
pub use volume::PersistentVolume;
pub(crate) use volume::reach_hash;
