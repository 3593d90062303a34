//! The one validator, behind `/validate`, each object's status and `valetctl lint`.
//!
//! It takes a `spec` as raw JSON and reports every fault at once: first those against the CRD's own
//! schema, then, on what can still be read, those that a schema cannot express.

mod findings;
mod group;
mod object_meta;
mod policy;
mod pool_refs;
mod rule;
mod scheduling;
mod shape;
mod spec;
mod split;
mod toleration;

pub(crate) use findings::MAX_FINDINGS;
pub use object_meta::{POLICY_KIND, TEST_KIND, stray_fields, type_and_metadata};
pub(crate) use policy::{minute_of_day, time_zone};
pub(crate) use pool_refs::{NamedGroup, NamedPools, unknown_pools};
pub use rule::RuleKind;
pub use spec::{Report, group, policy, rule};
