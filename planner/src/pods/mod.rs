//! What becomes of a new pod.
//!
//! A [`Policy`] holds the compiled rules and groups. [`Policy::admit`] picks the rules that select a pod
//! (`index`, `target`), fills in what they take from its namespace and from groups (`step`), applies them
//! in order (`merge`), looks for contradictions (`conflict`) and writes the difference (`patch`).

mod admit;
mod budget;
mod conflict;
mod explain;
mod fields;
mod index;
mod merge;
mod patch;
mod policy;
mod pools;
mod rule;
mod step;
mod summary;
mod target;
mod terms;
mod view;

pub use admit::{Admission, Refusal};
pub use explain::{Effect, Outcome, Verdict};
pub use policy::Policy;
pub use rule::{RuleId, Source};
pub use target::Miss;
pub use view::{DAEMON_SET_CONTROLLER, NODE_USER_PREFIX, Pod, Request};
