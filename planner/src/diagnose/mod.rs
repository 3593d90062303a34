//! The questions that people ask of valet, answered with the functions that the servers decide by.
//!
//! A [`Candidate`] is a pod as it would reach admission, made from a manifest or from a [`StoredPod`]. A
//! [`Rulebook`] says what would become of it, where it fits, and whether the stored pod has drifted from that.

mod blame;
mod candidate;
mod drift;
mod envelope;
mod explain;
mod fits;
mod rulebook;
mod site;
mod stored;

pub use candidate::{Candidate, template_pointer};
pub use envelope::envelope;
pub use explain::{Explanation, RuleReport, RuleState};
pub use fits::{Cause, CauseKind, Exclusion};
pub use rulebook::{Admitted, Rulebook};
pub use site::{Site, roles, zone};
pub use stored::{Origin, Stage, StoredPod};
