//! A group, compiled.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use valet_api::keys::{FINALIZER, PACK_LEFT_FINALIZER};
use valet_api::v1alpha1::{Access, AssignmentStatus, GroupSpec, GroupStatus};

use super::layout::Layout;
use crate::Problem;
use crate::k8s::{ObjectMeta, StoredObject, Values, condition, names};
use crate::validation::{self, Report};

/// A NodeAssignmentGroup. It deserializes from the API's JSON, however wrong its spec is.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "StoredObject")]
pub struct Group {
    pub name: Arc<str>,
    pub meta: ObjectMeta,
    /// As far as it could be decoded, valid or not.
    pub spec: Option<GroupSpec>,
    /// As stored. A plan says what it should be.
    pub status: GroupStatus,
    /// Empty if the group is valid.
    pub errors: Vec<Problem>,
    /// The names of its pools.
    pub pools: BTreeSet<String>,
    pub(crate) mode: GroupMode,
    pub(crate) layout: Layout,
    pub(crate) closed: Option<ClosedPools>,
}

/// What the controller does with a group's nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum GroupMode {
    Active,
    Paused,
    /// It has `existingLabel`: something else keeps the label.
    Observed,
    Invalid,
    /// It is being deleted, and its labels and taints go.
    Cleaning,
    /// It is being deleted, and its labels and taints stay.
    Orphaning,
}

/// The pools of a group whose `access` is not Open, former ones included. An invalid group has them too, so that it does
/// not fail open.
#[derive(Clone, Debug)]
pub(crate) struct ClosedPools {
    pub key: String,
    pub exclusive: Values,
    pub audited: Values,
    pub daemon_set_namespaces: Vec<String>,
}

impl Group {
    /// From a `spec` alone, for a caller that has no use for the metadata and the status.
    pub fn compile(name: &str, spec: &Value) -> Self {
        Self::new(name, ObjectMeta::default(), spec, GroupStatus::default())
    }

    pub(super) fn new(name: &str, meta: ObjectMeta, raw: &Value, status: GroupStatus) -> Self {
        Self::from_report(name, meta, raw, status, validation::group(name, raw))
    }

    fn from_report(name: &str, meta: ObjectMeta, raw: &Value, status: GroupStatus, report: Report<GroupSpec>) -> Self {
        // Read from the raw spec, so that an undecodable group is deleted the way its author chose.
        let cleans =
            raw["existingLabel"].is_null() && (raw["deletionPolicy"].is_null() || raw["deletionPolicy"] == "Clean");
        let mode = match &report.spec {
            _ if meta.is_deleted && cleans => GroupMode::Cleaning,
            _ if meta.is_deleted => GroupMode::Orphaning,
            None => GroupMode::Invalid,
            Some(spec) if spec.existing_label.is_some() => GroupMode::Observed,
            Some(spec) if spec.paused => GroupMode::Paused,
            Some(_) => GroupMode::Active,
        };
        let spec = report.spec.or(report.remains);
        let layout = match &spec {
            Some(spec) if !meta.is_deleted => Layout::new(name, spec),
            _ => Layout::empty(name),
        };
        let pools = spec.iter().flat_map(GroupSpec::all_assignments).map(|pool| pool.name.clone()).collect();
        let mut group =
            Self { name: name.into(), meta, spec, status, errors: report.errors, pools, mode, layout, closed: None };
        group.closed = ClosedPools::of(&group);
        group
    }

    /// The pools that its status knows and its spec no longer has. Nodes may still have their labels.
    pub(crate) fn former_pools(&self) -> impl Iterator<Item = &AssignmentStatus> {
        let has_own_label = self.spec.as_ref().is_none_or(|spec| spec.existing_label.is_none());
        let recorded = self.status.assignments.iter().chain(&self.status.former_assignments);
        recorded.filter(move |pool| has_own_label && !self.pools.contains(&pool.name))
    }

    /// Whether the two differ in nothing that a plan reads or writes.
    pub fn plans_like(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.meta, &other.meta);
        (&ours.uid, ours.generation, &ours.finalizers) == (&theirs.uid, theirs.generation, &theirs.finalizers)
            && self.status == other.status
            && self.has_spec_of(other)
    }

    pub(super) fn has_spec_of(&self, other: &Self) -> bool {
        (self.mode, &self.spec, &self.errors) == (other.mode, &other.spec, &other.errors)
    }

    /// The finalizers that it must have before any node is written for it, unless it has just those.
    pub fn finalizers_to_hold(&self) -> Option<Vec<String>> {
        let wanted = matches!(self.mode, GroupMode::Active | GroupMode::Paused);
        let mut finalizers = self.meta.finalizers.clone();
        finalizers.retain(|name| name != PACK_LEFT_FINALIZER);
        if wanted && !finalizers.iter().any(|name| name == FINALIZER) {
            finalizers.push(FINALIZER.to_owned());
        }
        (!self.meta.is_deleted && finalizers != self.meta.finalizers).then_some(finalizers)
    }

    /// Its finalizers without valet's, if it has any of those.
    pub fn finalizers_once_released(&self) -> Option<Vec<String>> {
        let mut finalizers = self.meta.finalizers.clone();
        finalizers.retain(|name| name != FINALIZER && name != PACK_LEFT_FINALIZER);
        (finalizers != self.meta.finalizers).then_some(finalizers)
    }

    /// Its `existingLabel`, if that can be a label's key.
    pub(crate) fn existing_label(&self) -> Option<&str> {
        self.spec.as_ref()?.existing_label.as_deref().filter(|key| names::is_label_key(key))
    }

    /// False if its `existingLabel` is invalid or misspelt.
    pub(super) fn is_key_known(&self) -> bool {
        self.existing_label().is_some() || !self.errors.iter().any(|error| error.to_string().contains("existingLabel"))
    }

    /// Whether the controller should watch pods at all times. A failover cannot wait for a list of every pod, and a pod
    /// may come to wait for a node that its pool lacks.
    pub(crate) fn needs_pods(&self) -> bool {
        self.mode == GroupMode::Active && self.layout.all_pools().next().is_some()
    }

    pub(crate) fn is_active(&self) -> bool {
        self.mode == GroupMode::Active
    }

    /// Whether the controller changes its nodes.
    pub(crate) fn is_moving_nodes(&self) -> bool {
        let is_unstable = condition::ready(&self.status.conditions).0 == "Unstable";
        self.mode == GroupMode::Cleaning || (self.mode == GroupMode::Active && !is_unstable)
    }

    /// Whether its nodes may have PackLeft's taints. An invalid name makes no key, and the API server would refuse every pod.
    pub(crate) fn packs(&self) -> bool {
        matches!(self.mode, GroupMode::Active | GroupMode::Paused | GroupMode::Invalid)
            && self.layout.packs()
            && names::is_label_key(&self.layout.keys.packing)
    }
}

impl ClosedPools {
    /// Leaves out a name or a key that cannot be a label: no node has it, and the API server would refuse every pod.
    fn of(group: &Group) -> Option<Self> {
        let spec = group.spec.as_ref()?;
        let present = spec.all_assignments().map(|pool| (&pool.name, pool.access));
        let all =
            Vec::from_iter(present.chain(group.former_pools().filter_map(|pool| Some((&pool.name, pool.access?)))));
        let with = |wanted| -> Values {
            let mut seen = HashSet::new();
            let names = all.iter().filter(|(_, access)| *access == wanted).map(|(name, _)| *name);
            names.filter(|name| names::is_name(name) && seen.insert(*name)).collect()
        };
        let (key, exclusive, audited) = (spec.key(&group.name), with(Access::Exclusive), with(Access::Audit));
        (names::is_label_key(&key) && !(exclusive.is_empty() && audited.is_empty())).then(|| Self {
            key,
            exclusive,
            audited,
            daemon_set_namespaces: spec.daemon_set_namespaces.clone(),
        })
    }
}

impl From<StoredObject> for Group {
    fn from(StoredObject { metadata, spec, status, other_fields }: StoredObject) -> Self {
        let status = serde_json::from_value(status).unwrap_or_default();
        let report = validation::group(&metadata.name, &spec).beside(&other_fields);
        Self::from_report(&metadata.name, metadata.meta, &spec, status, report)
    }
}
