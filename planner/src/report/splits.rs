//! How workloads are divided among the subsets of their splits.

use std::fmt;

use serde::Serialize;

use crate::admission::LostSplit;
use crate::as_text;
use crate::catalog::RuleId;
use crate::cluster::Pod;
use crate::finding::Severity;
use crate::moves::EvictionView;
use crate::split::{OwnerSplit, SPREAD_WINS, SplitShares};

/// The pods of one owner, so each revision of a Deployment by itself.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SplitRow {
    pub namespace: String,
    pub owner: String,
    #[serde(serialize_with = "as_text::one")]
    pub rule: RuleId,
    pub subsets: SplitShares,
    pub shunned: Vec<String>,
    /// How many pods a hard spread constraint keeps off the split.
    pub kept_by_spread: usize,
    pub overrides: Vec<LostSplit>,
}

/// Where one pod stands in its split.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodSplit {
    /// `None` for a pod that has been given none, and is on no node of one.
    pub subset: Option<String>,
    /// For a pod that is off its split.
    pub belongs_in: Option<String>,
    pub workload: SplitRow,
}

impl From<&OwnerSplit> for SplitRow {
    fn from(OwnerSplit { workload, rule, shares, shunned, overrides, kept_by_spread }: &OwnerSplit) -> Self {
        let (namespace, owner) = (workload.namespace.clone(), workload.to_string());
        Self {
            namespace,
            owner,
            rule: rule.clone(),
            subsets: shares.clone(),
            shunned: shunned.clone(),
            overrides: overrides.clone(),
            kept_by_spread: *kept_by_spread,
        }
    }
}

impl SplitRow {
    /// `None` for a workload that runs on its split.
    pub fn severity(&self) -> Option<Severity> {
        let shares = &self.subsets.0;
        let is_off = !self.shunned.is_empty() || shares.iter().any(|share| share.current != share.desired);
        let has_pending = shares.iter().any(|share| share.pending > 0);
        if has_pending { Some(Severity::Critical) } else { is_off.then_some(Severity::Warning) }
    }
}

/// The subsets, each with the pods that it has and should have.
impl fmt::Display for SplitRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.subsets.fmt(f)?;
        if !self.shunned.is_empty() {
            write!(f, "; shuns {}", self.shunned.join(", "))?;
        }
        if self.kept_by_spread > 0 {
            write!(f, "; {SPREAD_WINS}")?;
        }
        self.overrides.iter().try_for_each(|lost| write!(f, "; {lost}"))
    }
}

/// `None` unless today's rules would give the pod a subset.
pub fn split_of(view: EvictionView, pod: &Pod) -> Option<PodSplit> {
    let census = view.census();
    let standing = census.standing(pod)?;
    let [subset, belongs_in] = [standing.subset, standing.belongs_in].map(|it| Some(census.subset_name(standing, it?)));
    Some(PodSplit { subset, belongs_in, workload: (&census.owners[standing.owner]).into() })
}
