//! The kinds of valet: types, defaults and schemas. No client, no I/O.
//!
//! Use the types in [`v1alpha1`]. Those at the root are frozen as release 0.1 had them.

mod compat;
mod crd;
pub mod keys;
pub mod v1alpha1;

pub use compat::*;
pub use crd::{all_crds, crds, group_schema, policy_schema, rule_schema};
pub use v1alpha1::Labels;
