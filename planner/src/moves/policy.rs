//! An eviction policy, compiled.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use valet_api::Labels;
use valet_api::v1alpha1::{MoveReason, PodsToMove, PolicyAction, PolicySpec, PolicyStatus};

use super::blocker::Blocker;
use super::window::Window;
use crate::Problem;
use crate::cluster::Pod;
use crate::finding::{Finding, Severity};
use crate::k8s::{ObjectMeta, Selector, StoredObject};
use crate::validation::{self, Report};

/// A PodEvictionPolicy. It deserializes from the API's JSON, however wrong its spec is.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "StoredObject")]
pub struct Policy {
    pub name: String,
    pub meta: ObjectMeta,
    /// As far as it could be decoded. So an invalid policy still keeps later ones off its pods.
    pub spec: PolicySpec,
    /// As stored. A plan says what it should be.
    pub status: PolicyStatus,
    /// Empty if the policy is valid.
    pub errors: Vec<Problem>,
    /// It is `valetctl evict`'s and is stored nowhere, so no replacement of its moves is steered.
    pub(super) is_by_hand: bool,
    namespaces: Selector,
    pods: Selector,
    windows: Vec<Window>,
}

impl Policy {
    /// From a `spec` alone, with no status yet.
    pub fn compile(name: &str, raw: &Value) -> Self {
        Self::new(name, validation::policy(raw))
    }

    /// The same for one run of a command of this name.
    pub fn by_hand(name: &str, raw: &Value) -> Self {
        Self { is_by_hand: true, ..Self::compile(name, raw) }
    }

    fn new(name: &str, report: Report<PolicySpec>) -> Self {
        let spec = report.spec.or(report.remains).unwrap_or_default();
        let selector = |field: &str, selector: &Option<_>| {
            let is_sound = !report.errors.iter().any(|error| error.field.starts_with(field));
            Selector::compile(&Labels::new(), selector.as_ref().filter(|_| is_sound))
        };
        Self {
            name: name.to_owned(),
            is_by_hand: false,
            meta: ObjectMeta::default(),
            status: PolicyStatus::default(),
            namespaces: selector("spec.namespaceSelector", &spec.namespace_selector),
            pods: selector("spec.targetSelector", &spec.target_selector),
            windows: spec.windows.iter().filter_map(Window::new).collect(),
            errors: report.errors,
            spec,
        }
    }

    /// As Events and a replaced pod's mark name it.
    pub fn title(&self) -> String {
        if self.is_by_hand { self.name.clone() } else { format!("pep/{}", self.name) }
    }

    pub fn moves_for(&self, reason: MoveReason) -> bool {
        self.reasons().contains(&reason)
    }

    fn reasons(&self) -> &[MoveReason] {
        self.spec.move_for.as_deref().unwrap_or(&[MoveReason::Rules])
    }

    /// As its status says, for each reason that it lists.
    pub fn pods_to_move(&self) -> impl Iterator<Item = PodsToMove> {
        BTreeSet::from_iter(self.reasons()).into_iter().map(|&reason| {
            let gain = (![MoveReason::Rules, MoveReason::Drains].contains(&reason)).then_some(0);
            let stored = self.status.reasons.iter().find(|pods| pods.reason == reason);
            stored.cloned().unwrap_or(PodsToMove { reason, count: 0, gain })
        })
    }

    pub(super) fn selects_namespace(&self, labels: &Labels) -> bool {
        self.namespaces.matches(labels)
    }

    /// The labels of a stripped pod are not known, so it may be any policy's.
    pub(super) fn selects_pod(&self, pod: &Pod) -> bool {
        pod.class.is_stripped || pod.is_selected_by(&self.pods)
    }

    pub fn evicts(&self) -> bool {
        self.errors.is_empty() && self.spec.action == PolicyAction::Evict && !self.meta.is_deleted
    }

    pub(super) fn is_open(&self, now: Timestamp) -> bool {
        self.windows.is_empty() || self.windows.iter().any(|window| window.is_open(now))
    }

    pub(super) fn opens_after(&self, now: Timestamp) -> Option<Timestamp> {
        self.windows.iter().filter_map(|window| window.opens_after(now)).min()
    }

    /// What its status says, unless that is that all is well.
    pub fn finding(&self) -> Option<Finding> {
        let ready = self.status.conditions.first().filter(|ready| ready.status != "True")?;
        let (severity, next) = match &*ready.reason {
            "Moving" => (Severity::Info, "wait"),
            "Audit" => (Severity::Info, "set action: Evict to have it move them"),
            "Blocked" => (Severity::Warning, "its status.blocked says what would let each pod go"),
            "Halted" => (Severity::Critical, &Blocker::Halted.next_step()[..]),
            _ => (Severity::Critical, "correct the policy"),
        };
        Some(Finding::new(severity, &ready.reason, &ready.message, next))
    }
}

impl PartialEq for Policy {
    /// Whether the two differ in nothing that a plan reads or writes.
    fn eq(&self, other: &Self) -> bool {
        (&self.meta.uid, self.meta.generation, &self.status) == (&other.meta.uid, other.meta.generation, &other.status)
    }
}

impl From<StoredObject> for Policy {
    fn from(StoredObject { metadata, spec, status, other_fields }: StoredObject) -> Self {
        let status = serde_json::from_value(status).unwrap_or_default();
        let report = validation::policy(&spec).beside(&other_fields);
        Self { meta: metadata.meta, status, ..Self::new(&metadata.name, report) }
    }
}
