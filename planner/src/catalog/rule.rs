//! A rule, compiled.

use std::cmp::Ordering;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use valet_api::v1alpha1::{
    Action, Labels, MergeStrategy, OnConflict, Placement, RuleSpec, RuleStatus, Scheduling, SpreadOver,
};

use super::attributes::AdmissionAttributes;
use super::rule_selector::{BorrowedMiss, Miss, RuleSelector};
use super::source::RuleId;
use super::split::Split;
use crate::Problem;
use crate::cluster::NamespaceLabels;
use crate::k8s::{FieldNames, NODE_NAME_FIELD, ObjectMeta, Operator, Requirement, SchedulingSpec, StoredObject};
use crate::validation::{self, NamedPools, RuleKind};

/// A rule of either kind. It deserializes from the API's JSON, however wrong its spec is.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "StoredObject")]
pub struct Rule {
    pub id: RuleId,
    pub meta: ObjectMeta,
    /// As stored. The catalog says what it should be.
    pub status: RuleStatus,
    pub(crate) selector: RuleSelector,
    pub(crate) enforced: bool,
    pub(crate) action: Action,
    pub(crate) denies_conflicts: bool,
    /// As written. See [`Self::strategy`].
    pub(crate) merge_strategy: MergeStrategy,
    pub(crate) priority: i32,
    pub(crate) injection: Result<Injection, Vec<Problem>>,
    /// Just the pools with `placement: Allow`, if it is an ordinary cluster rule that has some.
    pub(crate) allowing: Option<Box<Injection>>,
}

/// How much of a rule a pod gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Whole,
    /// The pod has opted out, or has a `nodeName`. An exclusive pool keeps such a pod out, so it must be possible to let
    /// it in.
    AllowedPools,
}

/// Of entries in the order of their rules' application, the one that sets a field which holds one value.
pub(crate) fn winner<'r, T>(mut entries: impl Iterator<Item = T> + Clone, rule: impl Fn(&T) -> &'r Rule) -> Option<T> {
    entries.clone().filter(|it| rule(it).strategy() != MergeStrategy::IfUnset).last().or_else(|| entries.next())
}

/// What a valid rule gives to a pod.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Injection {
    pub fields: SchedulingSpec,
    pub selector_from_namespace: Labels,
    /// Each is a NotIn.
    pub anti_affinity: Vec<Requirement>,
    pub pools: Vec<NamedPools>,
    pub split: Option<Arc<Split>>,
    pub spread_over: Vec<SpreadOver>,
    pub annotations: Labels,
}

impl Injection {
    fn new(scheduling: Scheduling) -> Result<Self, Vec<Problem>> {
        let fields = serde_json::to_vec(&scheduling).and_then(|json| serde_json::from_slice(&json));
        let anti_affinity = scheduling.node_anti_affinity.iter();
        let anti_affinity =
            anti_affinity.map(|it| Requirement::new(&it.key, Operator::NotIn, it.values.iter().collect()));
        let unreadable =
            |error: serde_json::Error| vec![Problem { field: "spec.scheduling".into(), message: error.to_string() }];
        Ok(Self {
            fields: fields.map_err(unreadable)?,
            anti_affinity: anti_affinity.collect(),
            pools: NamedPools::all(&scheduling),
            split: scheduling.split.as_ref().map(Split::new).transpose().map_err(unreadable)?.map(Arc::new),
            selector_from_namespace: scheduling.node_selector_from_namespace,
            spread_over: scheduling.spread_over,
            annotations: scheduling.annotations,
        })
    }

    fn allowing(&self) -> Option<Box<Self>> {
        let allowed = self.pools.iter().filter(|pool| pool.placement == Placement::Allow && pool.subset.is_none());
        let pools = Some(Vec::from_iter(allowed.cloned())).filter(|pools| !pools.is_empty())?;
        Some(Box::new(Self { pools, ..Self::default() }))
    }
}

impl Rule {
    /// From a `spec` alone, for a caller that has no use for the metadata and the status.
    pub fn compile(id: RuleId, raw: &Value) -> Self {
        Self::new(id, raw, &FieldNames::default())
    }

    fn new(id: RuleId, raw: &Value, other_fields: &FieldNames) -> Self {
        let report = validation::rule(id.kind(), raw).beside(other_fields);
        let spec: RuleSpec = report.spec.or(report.remains).unwrap_or_default();
        // Read from the JSON, so that even an `enforced` of the wrong type fails closed.
        let enforced = id.kind() == RuleKind::Cluster && !matches!(raw["enforced"], Value::Null | Value::Bool(false));
        let selector = RuleSelector::new(&spec, &report.errors);
        let merge_strategy = spec.scheduling.merge_strategy;
        let injection = if report.errors.is_empty() { Injection::new(spec.scheduling) } else { Err(report.errors) };
        let is_ordinary = id.kind() == RuleKind::Cluster && !enforced;
        Self {
            allowing: injection.as_ref().ok().filter(|_| is_ordinary).and_then(Injection::allowing),
            id,
            meta: ObjectMeta::default(),
            status: RuleStatus::default(),
            selector,
            enforced,
            action: spec.action,
            denies_conflicts: spec.on_conflict == OnConflict::Deny,
            merge_strategy,
            priority: spec.priority,
            injection,
        }
    }

    /// Empty if the rule is valid.
    pub fn errors(&self) -> &[Problem] {
        self.injection.as_ref().err().map_or(&[], Vec::as_slice)
    }

    /// As its status says.
    pub(crate) fn last_match(&self) -> Option<jiff::Timestamp> {
        self.status.last_match_time.as_ref()?.parse().ok()
    }

    /// Whether the two have the same status, and should have the same.
    pub fn reports_like(&self, other: &Self) -> bool {
        (self.meta.generation, &self.status) == (other.meta.generation, &other.status)
            && (self.errors(), self.pools()) == (other.errors(), other.pools())
            && self.selector.namespace == other.selector.namespace
    }

    pub(super) fn has_spec_of(&self, other: &Self) -> bool {
        let Self {
            id: _,
            meta: _,
            status: _,
            allowing: _,
            selector,
            injection,
            enforced,
            action,
            denies_conflicts,
            merge_strategy,
            priority,
        } = self;
        (selector, injection, enforced, action) == (&other.selector, &other.injection, &other.enforced, &other.action)
            && (denies_conflicts, merge_strategy, priority)
                == (&other.denies_conflicts, &other.merge_strategy, &other.priority)
    }

    pub(crate) fn reach<'a>(&'a self, pod: &'a AdmissionAttributes) -> Result<Reach, BorrowedMiss<'a>> {
        match self.selector.check(pod, self.enforced) {
            Err(BorrowedMiss::Special(Miss::NodeNameSet | Miss::OptedOut))
                if self.allowing.is_some() && !pod.is_pinned =>
            {
                Ok(Reach::AllowedPools)
            }
            answer => answer.map(|()| Reach::Whole),
        }
    }

    pub(crate) fn pools(&self) -> &[NamedPools] {
        self.injection.as_ref().map_or(&[], |injection| &injection.pools)
    }

    pub(crate) fn split(&self) -> Option<&Arc<Split>> {
        self.injection.as_ref().ok()?.split.as_ref()
    }

    /// Whether it is valid, applies, and has a split.
    pub fn has_split(&self) -> bool {
        self.split().is_some() && !self.is_audit()
    }

    pub fn reads_device_claims(&self) -> bool {
        !self.selector.device_classes.is_empty()
    }

    /// Whether it can tell the pods of one class apart.
    pub(super) fn reads_pod_identity(&self) -> bool {
        let mut by_name = self.injection.iter().flat_map(|injection| injection.fields.requirements());
        self.selector.pod.reads_identity() || by_name.any(|requirement| requirement.key == NODE_NAME_FIELD)
    }

    /// Whether its status depends on the labels of namespaces.
    pub fn names_pools_by_namespace(&self) -> bool {
        self.pools().iter().any(|pool| pool.from_namespace_label.is_some())
    }

    /// Those of the namespaces in which it can select pods.
    pub(crate) fn reached<'a>(&self, namespaces: NamespaceLabels<'a>) -> Vec<(&'a str, &'a Labels)> {
        let own = namespaces.iter().filter(|(name, _)| self.id.namespace().is_none_or(|own| own == *name));
        own.filter(|(_, labels)| self.selector.namespace.matches(labels)).copied().collect()
    }

    pub(crate) fn is_audit(&self) -> bool {
        self.action == Action::Audit
    }

    /// An enforced rule always merges.
    pub(crate) fn strategy(&self) -> MergeStrategy {
        if self.enforced { MergeStrategy::Merge } else { self.merge_strategy }
    }

    /// Whether it can affect a pod. An invalid rule is skipped, unless it is enforced: then it refuses its pods.
    pub(crate) fn is_live(&self) -> bool {
        self.injection.is_ok() || (self.enforced && !self.is_audit())
    }

    pub(crate) fn reads_namespaces(&self) -> bool {
        let injects_from_it = |injection: &Injection| {
            !injection.selector_from_namespace.is_empty()
                || injection.pools.iter().any(|pool| pool.from_namespace_label.is_some())
        };
        self.is_live() && (!self.selector.namespace.is_empty() || self.injection.as_ref().is_ok_and(injects_from_it))
    }

    /// The order of application. The last to write a field wins it, but the first to fill a gap:
    /// so IfUnset rules come after the others, and in reverse.
    pub(crate) fn order(&self, other: &Self) -> Ordering {
        let stage = |rule: &Self| (rule.strategy() == MergeStrategy::IfUnset, rule.enforced);
        let rank = |rule: &Self| (rule.id.namespace().is_some(), rule.priority);
        let within = rank(self).cmp(&rank(other)).then_with(|| self.id.name().cmp(other.id.name()));
        stage(self).cmp(&stage(other)).then(if stage(self).0 { within.reverse() } else { within })
    }
}

impl From<StoredObject> for Rule {
    fn from(StoredObject { metadata, spec, status, other_fields }: StoredObject) -> Self {
        let id = RuleId::new(metadata.namespace.as_deref(), &metadata.name);
        Self {
            meta: metadata.meta,
            status: serde_json::from_value(status).unwrap_or_default(),
            ..Self::new(id, &spec, &other_fields)
        }
    }
}
