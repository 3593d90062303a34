//! Whether a pod that exists is where today's rules would put it: a pod in, a typed verdict out.
//!
//! `incoming` finds the pod that its owner would make now, `replacement` sends that through today's admission, and
//! `misplaced` or `held` compare. A [`Detector`] does each of these once for a class of like pods.

mod attribution;
mod dependence;
mod detector;
mod held;
mod incoming;
mod misplaced;
mod replacement;
mod replacements;
mod verdict;

pub use attribution::Attribution;
pub(crate) use attribution::{Attributor, applied_effects};
pub(crate) use dependence::{
    came_in_spite_of_leaving, depends_on_label, depends_on_membership, held_up_by, would_lose_label,
};
pub use detector::Detector;
pub(crate) use incoming::before_valet;
pub(crate) use replacement::Replacement;
pub(crate) use replacements::Replacements;
pub use verdict::{Drift, RuleChange, SubsetChange, Violation};
