//! The three kinds of valet: types, defaults and schemas. No client, no I/O.
//!
//! Doc comments on these types become the descriptions that `kubectl explain` prints.

#![allow(clippy::duplicated_attributes, reason = "it takes two printer columns of one type for a repetition")]

mod affinity;
mod crd;
mod group;
mod group_status;
pub mod keys;
mod rule;
mod scheduling;
mod schema;
mod selector;
mod status;

pub use affinity::*;
pub use crd::{crds, group_schema, rule_schema};
pub use group::*;
pub use group_status::*;
pub use rule::*;
pub use scheduling::*;
pub use selector::*;
pub use status::*;

/// Labels, or any other map of strings.
pub type Labels = std::collections::BTreeMap<String, String>;
