//! What each rule and exclusive pool makes of a pod, and made of it when it was created.

use jiff::Timestamp;
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use crate::admission::{Evaluation, RuleOutcome, summary};
use crate::catalog::{Catalog, Source};

#[derive(Clone, Debug)]
pub struct RuleHistory {
    pub source: Source,
    pub state: RuleState,
    /// What it makes of the pod today. `None` if it is gone, or out of the pod's reach.
    pub outcome: Option<RuleOutcome>,
    also: Vec<String>,
    /// Whether the pod was created before the rule, or before its last change.
    pub newer_than_pod: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum RuleState {
    Applied,
    /// It selects the pod, but was not applied when the pod was created.
    NotApplied,
    /// It was applied when the pod was created, and no longer selects it.
    Outdated,
    /// It was applied when the pod was created, and has been deleted.
    Gone,
    Audited,
    Missed,
    Refuses,
    Invalid,
}

impl RuleHistory {
    pub(super) fn of_new_pod(Evaluation { source, outcome, also }: Evaluation) -> Self {
        let state = match outcome {
            RuleOutcome::Applies(_) => RuleState::Applied,
            RuleOutcome::Audited(_) => RuleState::Audited,
            RuleOutcome::Missed(_) => RuleState::Missed,
            RuleOutcome::Refuses(_) => RuleState::Refuses,
            RuleOutcome::Invalid(_) => RuleState::Invalid,
        };
        Self { source, state, outcome: Some(outcome), also, newer_than_pod: false }
    }

    /// For one that a pod names, and that cannot be read.
    pub(super) fn recorded(source: Source) -> Self {
        Self { source, state: RuleState::Applied, outcome: None, also: Vec::new(), newer_than_pod: false }
    }

    /// `recorded` is what applied when the pod was `created`.
    pub(super) fn of_existing_pod(
        catalog: &Catalog,
        today: Vec<Evaluation>,
        recorded: &[&Source],
        created: Option<Timestamp>,
    ) -> Vec<Self> {
        let past = recorded.iter().filter(|source| !today.iter().any(|evaluation| evaluation.source == ***source));
        let past = past.map(|&source| Self {
            source: source.clone(),
            state: if catalog.meta_of(source).is_some() { RuleState::Outdated } else { RuleState::Gone },
            outcome: None,
            also: Vec::new(),
            newer_than_pod: false,
        });
        let mut all: Vec<_> = past.collect();
        for mut rule in today.into_iter().map(Self::of_new_pod) {
            rule.newer_than_pod = catalog.meta_of(&rule.source).is_some_and(|meta| meta.spec_changed > created);
            rule.state = match (rule.state, recorded.contains(&&rule.source)) {
                (RuleState::Applied, false) => RuleState::NotApplied,
                (RuleState::Missed, true) => RuleState::Outdated,
                (state, _) => state,
            };
            all.push(rule);
        }
        all
    }

    /// What to say before the details, where the pod's past differs from what a new pod would get.
    pub fn note(&self) -> Option<&'static str> {
        Some(match self.state {
            RuleState::NotApplied if self.newer_than_pod => "the pod predates the rule; a new pod would get this:",
            RuleState::NotApplied => "the pod was admitted without it; a new pod would get this:",
            RuleState::Applied if self.newer_than_pod => "changed since the pod was created; a new pod would get this:",
            RuleState::Outdated => "applied when the pod was created, but would not be now",
            RuleState::Gone => "applied when the pod was created, and deleted since",
            _ => return None,
        })
    }

    /// What it adds, or why it does not, in words.
    pub fn details(&self) -> Vec<String> {
        self.also.iter().cloned().chain(self.outcome.iter().flat_map(RuleOutcome::details)).collect()
    }
}

impl RuleOutcome {
    /// Lines such as `requires: zone in (a)` or `tolerates: gpu=true`.
    pub fn details(&self) -> Vec<String> {
        match self {
            Self::Applies(spec) | Self::Audited(Ok(spec)) => summary::all_lines(spec),
            Self::Audited(Err(refusal)) => vec![format!("refuses: {refusal}")],
            Self::Missed(miss) => vec![miss.to_string()],
            Self::Refuses(refusal) => vec![refusal.to_string()],
            Self::Invalid(problems) => problems.iter().map(ToString::to_string).collect(),
        }
    }
}

impl Serialize for RuleHistory {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = serializer.serialize_struct("RuleHistory", 4)?;
        row.serialize_field("name", &self.source.to_string())?;
        row.serialize_field("state", &self.state)?;
        row.serialize_field("details", &self.details())?;
        row.serialize_field("newerThanPod", &self.newer_than_pod)?;
        row.end()
    }
}
