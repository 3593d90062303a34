//! The reasons to move a pod, each under its name in `moveFor`.

mod drains;
pub(super) mod packing;
pub(super) mod pending_pods;
mod rules;
pub(super) mod spread;
