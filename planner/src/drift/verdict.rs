//! How a pod has drifted from the rules.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use super::attribution::Attribution;
use crate::admission::Refusal;
use crate::catalog::{Catalog, Keys, RuleId, Source};
use crate::k8s::Taint;
use crate::scheduler::FilterFailure;

#[derive(Clone, Debug, PartialEq)]
pub enum Drift {
    /// The pod is bound, and today's rules and pools would keep its replacement off that node.
    Misplaced(Vec<Violation>),
    /// The pod is bound, and evicting it would leave nothing in its place.
    ReplacementRefused(Refusal),
    /// The pod is not bound, and its replacement would be rid of something that stops it.
    Held(Vec<RuleChange>),
    /// Its owner has too many pods in its subset, or its ordinal belongs in another.
    OffSplit(SubsetChange),
    /// The pod has waited too long for a node of its subset.
    FallsBack(SubsetChange),
}

#[derive(Clone, Debug, PartialEq)]
pub struct SubsetChange {
    pub rule: RuleId,
    pub from: String,
    pub to: String,
    /// The subset that the pod falls back from, or is to return to, has fewer pods than its `min`.
    pub is_below_min: bool,
}

/// What a rule or a pool has against a pod's node.
#[derive(Clone, Debug, PartialEq)]
pub enum Violation {
    /// The pod does not tolerate the taint of the node's pool.
    PoolTaint(Taint),
    /// The node is in an exclusive pool of this group.
    ExclusivePool(Arc<str>),
    /// The node fails a requirement that a rule adds, or that is on a pool's label.
    Unmet { failure: FilterFailure, from: Attribution },
    /// The node waits for the pod before it leaves its pool in this group.
    Leaving(Arc<str>),
}

/// What has become of the rules since a pod was created.
#[derive(Clone, Debug, PartialEq)]
pub enum RuleChange {
    Deleted(Source),
    NoLongerApplies(Source),
    Edited(Source),
    /// None of these was edited, but they read something that has changed, such as a label of the namespace.
    GiveSomethingElse(Vec<Source>),
    NewlyApplies(Source),
}

impl Drift {
    /// What is left of this once all that `known` says as well is taken out.
    pub fn beyond(self, known: Option<&Self>) -> Option<Self> {
        match (self, known) {
            (Self::Misplaced(mut violations), Some(Self::Misplaced(known))) => {
                violations.retain(|violation| !known.contains(violation));
                (!violations.is_empty()).then_some(Self::Misplaced(violations))
            }
            (drift, known) => (Some(&drift) != known).then_some(drift),
        }
    }

    /// The rules and groups that are behind it.
    pub fn sources(&self, catalog: &Catalog) -> BTreeSet<Source> {
        let group_of = |key: &str| catalog.group_of_key(key).or(Keys::group_of(key)).map(|it| Source::Group(it.into()));
        let of_violation = |violation: &Violation| match violation {
            Violation::Unmet { from: Attribution::Valet(source), .. } => Some(source.clone()),
            Violation::Unmet { failure, .. } => group_of(failure.key()?),
            Violation::PoolTaint(taint) => group_of(&taint.key),
            Violation::ExclusivePool(group) | Violation::Leaving(group) => Some(Source::Group(group.clone())),
        };
        match self {
            Self::Misplaced(violations) => violations.iter().filter_map(of_violation).collect(),
            Self::ReplacementRefused(_) => BTreeSet::new(),
            Self::Held(changes) => changes.iter().flat_map(RuleChange::sources).cloned().collect(),
            Self::OffSplit(change) | Self::FallsBack(change) => [Source::Rule(change.rule.clone())].into(),
        }
    }

    /// In words, a line each. Those for a bound pod continue "it ...".
    pub fn reasons(&self) -> Vec<String> {
        match self {
            Self::Misplaced(violations) => violations.iter().map(Violation::to_string).collect(),
            Self::ReplacementRefused(refusal) => vec![format!("its replacement would be refused: {refusal}")],
            Self::Held(changes) => changes.iter().map(RuleChange::to_string).collect(),
            Self::OffSplit(SubsetChange { rule, from, to, .. }) => {
                vec![format!("is off its split: {rule} wants it in the subset {to}, not in {from}")]
            }
            Self::FallsBack(SubsetChange { from, to, .. }) if from == to => {
                vec![format!("found no node in its part of the subset {from}, and another has room")]
            }
            Self::FallsBack(SubsetChange { from, to, is_below_min, .. }) => {
                let warning =
                    if *is_below_min { format!(", which leaves {from} below its min") } else { String::new() };
                vec![format!("found no node in the subset {from}, and falls back to {to}{warning}")]
            }
        }
    }
}

impl RuleChange {
    fn sources(&self) -> &[Source] {
        match self {
            Self::GiveSomethingElse(sources) => sources,
            Self::Deleted(one) | Self::NoLongerApplies(one) | Self::Edited(one) | Self::NewlyApplies(one) => {
                std::slice::from_ref(one)
            }
        }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PoolTaint(taint) => write!(f, "does not tolerate {taint}"),
            Self::ExclusivePool(group) => write!(f, "is in an exclusive pool of nag/{group}"),
            Self::Leaving(group) => write!(f, "depends on a node that is leaving its pool in nag/{group}"),
            Self::Unmet { failure, from } => write!(f, "fails {failure}, from {from}"),
        }
    }
}

impl fmt::Display for RuleChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Deleted(source) => write!(f, "{source} is gone"),
            Self::NoLongerApplies(source) => write!(f, "{source} no longer applies"),
            Self::Edited(source) => write!(f, "{source} has changed"),
            Self::GiveSomethingElse(sources) => {
                let names: Vec<_> = sources.iter().map(Source::to_string).collect();
                write!(f, "{} would now give it something else", names.join(", "))
            }
            Self::NewlyApplies(source) => write!(f, "it was admitted without {source}"),
        }
    }
}
