//! What a rule's status says of its split.

use std::collections::BTreeMap;

use jiff::Timestamp;
use valet_api::v1alpha1::{OffSplitWorkload, OverriddenWorkload, RuleStatus, ShunnedSubset};

use super::memory::SplitMemory;
use super::owner_pods::OwnerPods;
use super::surplus::Surplus;
use crate::catalog::{Rule, RuleId};
use crate::k8s::condition;
use crate::text;

const MAX_SHUNNED: usize = 200;
const MAX_OFF_SPLIT: usize = 20;

/// For a workload that a hard constraint keeps off its split.
pub(crate) const SPREAD_WINS: &str = "its DoNotSchedule spread constraint wins over the split";

pub(super) fn off_split(owner: &OwnerPods, surplus: &Surplus) -> Option<(RuleId, OffSplitWorkload)> {
    let entry = OffSplitWorkload {
        pods: Some((surplus.pods.len() + surplus.kept_by_spread) as u32).filter(|pods| *pods > 0)?,
        namespace: owner.workload.namespace.clone(),
        workload: text::line(&owner.workload.to_string(), 320),
        subsets: owner.shares().to_string(),
        message: (surplus.kept_by_spread > 0).then(|| SPREAD_WINS.to_owned()),
    };
    Some((owner.class.split.rule.clone(), entry))
}

/// For each rule that loses its split to the owner's, up to as many as a status lists.
pub(super) fn overridden(owners: &[OwnerPods]) -> Vec<(RuleId, OverriddenWorkload)> {
    let mut by_rule = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (owner, lost) in owners.iter().flat_map(|owner| owner.class.overrides.iter().map(move |lost| (owner, lost))) {
        let workloads = by_rule.entry(&lost.rule).or_default();
        if workloads.len() < MAX_OFF_SPLIT {
            workloads.entry(&owner.workload).or_insert_with(|| OverriddenWorkload {
                namespace: owner.workload.namespace.clone(),
                workload: text::line(&owner.workload.to_string(), 320),
                by: owner.class.split.rule.to_string(),
                drops: lost.drops.clone(),
            });
        }
    }
    by_rule.into_iter().flat_map(|(rule, all)| all.into_values().map(|entry| (rule.clone(), entry))).collect()
}

/// What the leader knows of all splits.
#[derive(Debug, Default, PartialEq)]
pub enum SplitReport {
    /// Not every namespace has had its plan yet.
    #[default]
    Unknown,
    /// The controller may not write pods.
    NoRights,
    /// Only the fields on splits are set.
    Known(BTreeMap<RuleId, RuleStatus>),
}

impl SplitReport {
    pub fn new(memory: &SplitMemory) -> Self {
        let mut rules = BTreeMap::<_, RuleStatus>::new();
        for (namespace, memory) in &memory.0 {
            for (key, shun) in &memory.shuns.0 {
                let shunned = &mut rules.entry(key.rule.clone()).or_default().shunned;
                if shunned.len() < MAX_SHUNNED {
                    shunned.push(ShunnedSubset {
                        namespace: namespace.clone(),
                        workload: key.workload.clone(),
                        subset: key.subset.clone(),
                        since: shun.since.to_string(),
                        // Rounded up, so that the next leader does not try early.
                        until: Timestamp::from_second(shun.until.as_second() + 1).unwrap_or(shun.until).to_string(),
                    });
                }
            }
            for (rule, workload) in &memory.overridden {
                let overridden = &mut rules.entry(rule.clone()).or_default().overridden;
                overridden.extend((overridden.len() < MAX_OFF_SPLIT).then(|| workload.clone()));
            }
            for (rule, workload) in &memory.off_split {
                let status = rules.entry(rule.clone()).or_default();
                *status.off_split_workloads.get_or_insert(0) += 1;
                status.off_split.extend((status.off_split.len() < MAX_OFF_SPLIT).then(|| workload.clone()));
            }
        }
        Self::Known(rules)
    }

    /// Adds to the status that the rule should otherwise have.
    pub fn complete(&self, rule: &Rule, mut status: RuleStatus, now: Timestamp) -> RuleStatus {
        let known = match self {
            _ if !rule.has_split() => None,
            Self::Unknown => Some(&rule.status),
            Self::Known(rules) => rules.get(&rule.id),
            Self::NoRights => {
                let message = "the controller lacks the rights to split, so pods get only the union of the subsets; \
                               set the chart's controller.movePods to true";
                let (stored, generation) = (&rule.status.conditions, rule.meta.generation);
                status.conditions = condition::with_ready(stored, false, "NoRights", message.into(), generation, now);
                None
            }
        };
        let RuleStatus { shunned, off_split, off_split_workloads, overridden, .. } = known.cloned().unwrap_or_default();
        (status.shunned, status.off_split, status.off_split_workloads) = (shunned, off_split, off_split_workloads);
        status.overridden = overridden;
        status
    }
}
