//! The rules, groups and scope in force, each compiled once and with its status. The webhook, the controller and
//! valetctl all hold a [`Catalog`], so they cannot disagree about an object.

mod attributes;
mod autoscaler_check;
mod circles;
mod group;
mod image_pattern;
mod index;
mod keys;
mod last_matches;
mod layout;
mod misleading;
mod pool_users;
mod proposal;
mod registration;
mod rule;
mod rule_budget;
mod rule_selector;
mod scope;
mod set;
mod source;
mod split;
mod validity;
mod what_if;

pub(crate) use attributes::AdmissionAttributes;
pub use attributes::{DAEMON_SET_CONTROLLER, NODE_USER_PREFIX, Request};
pub use autoscaler_check::AutoscalerCheck;
pub(crate) use circles::circles;
pub use group::Group;
pub(crate) use group::{ClosedPools, GroupMode};
pub(crate) use keys::Keys;
pub use keys::PackState;
pub use last_matches::LastMatches;
pub(crate) use layout::{Drain, Layout, Membership, Pool};
pub(crate) use misleading::{MisleadingPool, REMEDIES};
pub use proposal::Proposal;
pub use registration::Registration;
pub use rule::Rule;
pub(crate) use rule::{Injection, Reach, winner};
pub use rule_budget::RuleBudget;
pub(crate) use rule_selector::BorrowedMiss;
pub use rule_selector::Miss;
pub use scope::{OutOfScope, Scope, Skip};
pub use set::Catalog;
pub use source::{RuleId, Source};
pub(crate) use split::Split;
pub use validity::Validity;
