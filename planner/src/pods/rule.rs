//! A rule, compiled.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use valet_api::{Action, Labels, MergeStrategy, NodeAntiAffinity, OnConflict, PoolRef, RuleSpec, Scheduling};

use super::fields::Fields;
use super::target::Target;
use crate::Problem;
use crate::validate::{self, RuleKind};

/// Names a rule. Displays as in a pod's annotations: `cpar/NAME` or `par/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuleId {
    namespace: Option<Arc<str>>,
    name: Arc<str>,
}

impl RuleId {
    /// A ClusterPodAssignmentRule, or with a namespace a PodAssignmentRule.
    pub fn new(namespace: Option<&str>, name: &str) -> Self {
        Self { namespace: namespace.map(Arc::from), name: name.into() }
    }

    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn kind(&self) -> RuleKind {
        if self.namespace.is_some() { RuleKind::Namespaced } else { RuleKind::Cluster }
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", if self.namespace.is_some() { "par" } else { "cpar" }, self.name)
    }
}

/// What has a say in where a pod runs. Displays as in a pod's annotations.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    Rule(RuleId),
    /// A group, by name, through its exclusive or audited assignments.
    Group(Arc<str>),
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rule(id) => id.fmt(f),
            Self::Group(name) => write!(f, "nag/{name}"),
        }
    }
}

#[derive(Debug)]
pub(super) struct Rule {
    pub id: RuleId,
    pub target: Target,
    pub enforced: bool,
    pub is_audit: bool,
    pub denies_conflicts: bool,
    pub strategy: MergeStrategy,
    priority: i32,
    pub injection: Result<Injection, Vec<Problem>>,
}

#[derive(Debug)]
pub(super) struct Injection {
    pub fields: Fields,
    pub selector_from_namespace: Labels,
    pub anti_affinity: Vec<NodeAntiAffinity>,
    pub pools: Vec<PoolRef>,
}

impl Injection {
    fn new(scheduling: Scheduling) -> Result<Self, Vec<Problem>> {
        let fields = serde_json::to_value(&scheduling).and_then(serde_json::from_value);
        Ok(Self {
            fields: fields
                .map_err(|error| vec![Problem { field: "spec.scheduling".into(), message: error.to_string() }])?,
            selector_from_namespace: scheduling.node_selector_from_namespace,
            anti_affinity: scheduling.node_anti_affinity,
            pools: scheduling.pools,
        })
    }
}

impl Rule {
    pub fn compile(id: RuleId, raw: &Value) -> Self {
        let report = validate::rule(id.kind(), raw);
        let spec: RuleSpec = report.spec.or(report.remains).unwrap_or_default();
        // Read from the JSON, so that even an `enforced` of the wrong type fails closed.
        let enforced = id.kind() == RuleKind::Cluster && !matches!(raw["enforced"], Value::Null | Value::Bool(false));
        Self {
            id,
            target: Target::new(&spec, &report.errors),
            enforced,
            is_audit: spec.action == Action::Audit,
            denies_conflicts: spec.on_conflict == OnConflict::Deny,
            strategy: if enforced { MergeStrategy::Merge } else { spec.scheduling.merge_strategy },
            priority: spec.priority,
            injection: if report.errors.is_empty() { Injection::new(spec.scheduling) } else { Err(report.errors) },
        }
    }

    /// Whether it can have any bearing on a pod. An invalid rule has only if it must refuse what it cannot enforce.
    pub fn is_live(&self) -> bool {
        self.injection.is_ok() || (self.enforced && !self.is_audit)
    }

    pub fn reads_namespaces(&self) -> bool {
        let injects_from_it = |injection: &Injection| {
            !injection.selector_from_namespace.is_empty()
                || injection.pools.iter().any(|pool| pool.assignment_from_namespace_label.is_some())
        };
        self.is_live() && (!self.target.namespace.is_empty() || self.injection.as_ref().is_ok_and(injects_from_it))
    }

    /// The order of application. The last to write a field wins it, but the first to fill a gap:
    /// so IfUnset rules come after the others, and in reverse.
    pub fn order(&self, other: &Self) -> Ordering {
        let stage = |rule: &Self| (rule.strategy == MergeStrategy::IfUnset, rule.enforced);
        let rank = |rule: &Self| (rule.id.namespace.is_some(), rule.priority);
        let within = rank(self).cmp(&rank(other)).then_with(|| self.id.name.cmp(&other.id.name));
        stage(self).cmp(&stage(other)).then(if stage(self).0 { within.reverse() } else { within })
    }
}
