//! The kinds of the version `v1alpha1`.
//!
//! Doc comments on these types become the descriptions that `kubectl explain` prints.

#![allow(clippy::duplicated_attributes, reason = "it takes two printer columns of one type for a repetition")]

mod affinity;
mod group;
mod group_status;
mod policy;
mod policy_status;
mod pool_settings;
mod rule;
mod scheduling;
mod schema;
mod selector;
mod split;
mod status;
mod toleration;

pub use affinity::*;
pub use group::*;
pub use group_status::*;
pub use policy::*;
pub use policy_status::*;
pub use pool_settings::*;
pub use rule::*;
pub use scheduling::*;
pub use selector::*;
pub use split::*;
pub use status::*;
pub use toleration::*;
