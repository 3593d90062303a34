//! Every decision of valet, as pure functions: no async, no client, no clock.

#[cfg(feature = "arbitrary")]
#[doc(hidden)]
pub mod arbitrary;
pub mod diagnose;
pub mod fit;
pub mod nodes;
pub mod pods;
pub mod quantity;
pub mod rule_status;
pub mod scope;
pub mod validate;

mod condition;
mod domain;
mod names;
mod problem;
mod requirement;
mod selector;
mod stored;
mod text;
mod toleration;
mod wire;

pub use problem::Problem;
pub use selector::Selector;
pub use valet_api::Labels;
pub use wire::decode_bounded;
