//! What becomes of a new pod: a pod in, a patch out.
//!
//! [`admit`] takes the rules that select the pod, fills in what they need from its namespace and from groups
//! (`resolved_rule`), and adds the exclusive pools (`exclusion`). That is a `plan`. It applies the plan (`classes`,
//! `merge`, `annotations`), looks for contradictions (`conflict`), notes how to take the change back (`undo`), and writes
//! the difference (`patch`).

mod admit;
mod annotations;
mod budget;
mod classes;
mod conflict;
mod disagreement;
mod dry_run;
mod evaluate;
mod exclusion;
mod manifest;
mod merge;
mod overridden;
mod packing;
mod patch;
mod plan;
mod refusal;
mod resolved_rule;
mod split;
mod spread_over;
pub(crate) mod summary;
mod templates;
mod terms;
mod undo;

pub use admit::{Admission, admit, admit_quickly, claims_to_fetch};
pub(crate) use budget::{Budget, FULL, allowance_for, of_spec};
pub(crate) use conflict::warnings;
pub use dry_run::{Admitted, dry_run};
pub use evaluate::{Evaluation, RuleOutcome, evaluate};
pub(crate) use evaluate::{effects, evaluate_all};
pub use manifest::{PodManifest, template_pointer};
pub(crate) use manifest::{first_ordinal, pods_at_once};
pub(crate) use merge::merge;
pub(crate) use plan::MutationPlan;
pub use refusal::Refusal;
pub use split::LostSplit;
pub(crate) use split::ResolvedSplit;
pub use templates::{TemplatePath, custom_templates};
pub(crate) use undo::Undo;
