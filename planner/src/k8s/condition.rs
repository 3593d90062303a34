//! Conditions: those read from nodes and pods, and the Ready condition written for groups and rules.

use std::fmt::Display;

use jiff::Timestamp;
use serde::Deserialize;
use valet_api::v1alpha1::Condition;

const READY: &str = "Ready";
const CAUSES_SHOWN: usize = 5;

/// A condition of a node or of a pod.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RawCondition {
    pub r#type: String,
    pub status: Option<String>,
    pub reason: Option<String>,
    pub message: Option<String>,
    last_transition_time: Option<String>,
}

impl RawCondition {
    pub fn since(&self) -> Option<Timestamp> {
        self.last_transition_time.as_ref()?.parse().ok()
    }
}

/// The reason and the message of the Ready condition.
pub(crate) fn ready(conditions: &[Condition]) -> (String, String) {
    let ready = conditions.iter().find(|condition| condition.type_ == READY);
    ready.map(|ready| (ready.reason.clone(), ready.message.clone())).unwrap_or_default()
}

/// `conditions` with Ready set. Its time changes only with its status, so an unchanged condition needs no write.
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
