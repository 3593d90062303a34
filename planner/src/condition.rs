//! The Ready condition of groups and rules.

use std::fmt::Display;

use jiff::Timestamp;
use valet_api::Condition;

const READY: &str = "Ready";
const CAUSES_SHOWN: usize = 5;

/// `conditions` with Ready set. Its time changes only with its status, so an equal verdict needs no write.
pub(crate) fn with_ready(
    conditions: &[Condition],
    ready: bool,
    reason: &str,
    message: String,
    generation: Option<i64>,
    now: Timestamp,
) -> Vec<Condition> {
    let status = if ready { "True" } else { "False" };
    let unchanged = conditions.iter().find(|old| old.type_ == READY && old.status == status);
    let since = unchanged.map_or_else(|| format!("{now:.0}"), |old| old.last_transition_time.clone());
    let ready = Condition {
        type_: READY.to_owned(),
        status: status.to_owned(),
        reason: reason.to_owned(),
        message,
        last_transition_time: since,
        observed_generation: generation,
    };
    std::iter::once(ready).chain(conditions.iter().filter(|other| other.type_ != READY).cloned()).collect()
}

/// The first few causes, on one line.
pub(crate) fn summary(causes: &[impl Display]) -> String {
    let mut shown: Vec<_> = causes.iter().take(CAUSES_SHOWN).map(ToString::to_string).collect();
    if causes.len() > CAUSES_SHOWN {
        shown.push(format!("and {} more", causes.len() - CAUSES_SHOWN));
    }
    shown.join("; ")
}
