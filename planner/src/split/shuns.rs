//! The subsets that the workloads of one namespace shun.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::admission::ResolvedSplit;
use crate::catalog::RuleId;
use crate::cluster::Workload;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ShunKey {
    pub rule: RuleId,
    /// As `kind/name`. A Deployment's revisions share it, so that a rollout does not try a broken subset with all its pods.
    pub workload: String,
    pub subset: String,
}

impl ShunKey {
    pub fn new(workload: &Workload, split: &ResolvedSplit, subset: usize) -> Self {
        let workload = crate::text::line(&workload.to_string(), 320);
        Self { rule: split.rule.clone(), workload, subset: split.name(subset).to_owned() }
    }
}

/// It lasts until a pod is bound in the subset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Shun {
    /// When the subset last failed, in whole seconds like the times of a pod.
    pub since: Timestamp,
    /// When the next pod may be tried there.
    pub until: Timestamp,
    /// The rule's, at that time.
    pub generation: Option<i64>,
}

#[derive(Debug, Default)]
pub(super) struct Shuns(pub BTreeMap<ShunKey, Shun>);

impl Shuns {
    pub fn get(&self, workload: &Workload, split: &ResolvedSplit, subset: usize) -> Option<&Shun> {
        if self.0.is_empty() { None } else { self.0.get(&ShunKey::new(workload, split, subset)) }
    }

    /// Notes that a pod is tried on the subset, if that has failed before. Returns whether it has.
    pub fn try_again(&mut self, workload: &Workload, split: &ResolvedSplit, subset: usize, now: Timestamp) -> bool {
        let Some(shun) = self.0.get_mut(&ShunKey::new(workload, split, subset)) else { return false };
        shun.until = now.saturating_add(split.split.retry).unwrap_or(now);
        true
    }
}
