//! What one plan hands to the next. A new leader takes the shunned subsets from the rules' status, and does without the rest.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use valet_api::v1alpha1::{OffSplitWorkload, OverriddenWorkload};

use super::shuns::{Shun, ShunKey, Shuns};
use super::spot::Spot;
use super::write::{PodWrite, WriteFailure};
use crate::catalog::{Catalog, RuleId};
use crate::cluster::Workload;
use crate::k8s::Uid;

const AFTER_SILENCE: SignedDuration = SignedDuration::from_secs(1);
const AFTER_REFUSAL: SignedDuration = SignedDuration::from_secs(10);

#[derive(Debug, Default)]
pub struct SplitMemory(pub(super) BTreeMap<String, NamespaceMemory>);

#[derive(Debug, Default)]
pub(super) struct NamespaceMemory {
    pub writes: HashMap<Uid, Written>,
    /// When each pod that is gated now was first seen so.
    pub gated_since: HashMap<Uid, Timestamp>,
    /// The same for those that are unschedulable. Their condition's time is that of their gate.
    pub unschedulable_since: HashMap<Uid, Timestamp>,
    /// Until when each workload has no further pod evicted, so that the replacements of the last are counted first.
    pub pauses: BTreeMap<Workload, Timestamp>,
    pub shuns: Shuns,
    pub off_split: Vec<(RuleId, OffSplitWorkload)>,
    pub overridden: Vec<(RuleId, OverriddenWorkload)>,
}

/// A write that the pod does not show yet.
#[derive(Debug)]
pub(super) struct Written {
    /// What the pod counts for meanwhile.
    pub place: Option<Place>,
    /// Of the gated pod that it was made over.
    pub version: Option<Box<str>>,
    pub again_at: Timestamp,
    /// The API server has refused to narrow the pod, so the next write only lifts its gate.
    pub was_refused: bool,
}

#[derive(Debug)]
pub(super) struct Place {
    /// By name, since the rule may change meanwhile.
    pub subset: String,
    pub slot: u32,
    /// Of a pod that leaves the gate.
    pub spot: Option<Spot>,
}

impl SplitMemory {
    pub fn from_statuses(catalog: &Catalog) -> Self {
        let mut memory = Self::default();
        for (rule, entry) in catalog.rules().flat_map(|rule| rule.status.shunned.iter().map(move |it| (rule, it))) {
            let (Ok(since), Ok(until)) = (entry.since.parse(), entry.until.parse()) else { continue };
            let key = ShunKey { rule: rule.id.clone(), workload: entry.workload.clone(), subset: entry.subset.clone() };
            let shun = Shun { since, until, generation: rule.status.observed_generation };
            memory.0.entry(entry.namespace.clone()).or_default().shuns.0.insert(key, shun);
        }
        memory
    }

    /// Those of which it remembers anything. Each needs a plan in order to be forgotten.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// How many pods are gated, and since when the first of them has been.
    pub fn gates(&self) -> (usize, Option<Timestamp>) {
        let all = || self.0.values().flat_map(|namespace| namespace.gated_since.values());
        (all().count(), all().min().copied())
    }

    pub fn failed(&mut self, write: &PodWrite, failure: WriteFailure, now: Timestamp) {
        let namespace = self.0.get_mut(&write.namespace);
        let Some(written) = namespace.and_then(|it| it.writes.get_mut(&write.uid)) else { return };
        let pause = match failure {
            WriteFailure::Refused if write.lifts_gate() && write.subset.is_some() => SignedDuration::ZERO,
            WriteFailure::Refused => AFTER_REFUSAL,
            WriteFailure::Outdated | WriteFailure::Unknown => AFTER_SILENCE,
        };
        written.again_at = now.saturating_add(pause).unwrap_or(now);
        if failure == WriteFailure::Refused && write.lifts_gate() {
            (written.place, written.was_refused) = (None, true);
        }
    }

    pub(super) fn shuns(&self, namespace: &str) -> Option<&Shuns> {
        self.0.get(namespace).map(|memory| &memory.shuns)
    }
}

impl NamespaceMemory {
    pub fn is_empty(&self) -> bool {
        let Self { writes, gated_since, unschedulable_since, pauses, shuns, off_split, overridden } = self;
        let of_pods = writes.len() + gated_since.len() + unschedulable_since.len();
        of_pods + pauses.len() + shuns.0.len() + off_split.len() + overridden.len() == 0
    }
}
