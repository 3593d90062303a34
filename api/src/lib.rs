//! The kinds of valet: types, defaults and schemas. No client, no I/O.

mod crd;
pub mod keys;
pub mod v1alpha1;

pub use crd::{crds, group_schema, policy_schema, rule_schema};
pub use v1alpha1::Labels;
