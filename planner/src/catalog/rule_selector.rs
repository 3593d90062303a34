//! Which pods a rule selects, and why not the others.

use std::fmt;

use valet_api::keys;
use valet_api::v1alpha1::{LabelSelector, Labels, RuleSpec};

use super::attributes::AdmissionAttributes;
use crate::Problem;
use crate::k8s::{Requirement, Selector, names};
use crate::validation::MAX_FINDINGS;

/// Why a rule or an exclusive pool leaves a pod alone.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Miss {
    /// The pod's labels fail this clause.
    PodLabel(String),
    /// The labels of its namespace fail this clause.
    NamespaceLabel(String),
    /// Its owner is of this kind, which `targetOwnerKinds` does not list.
    OwnerKind(String),
    /// Its owner is of this kind, which `excludeOwnerKinds` lists.
    ExcludedOwnerKind(String),
    /// No container asks for any of these.
    Resources(Vec<String>),
    MirrorPod,
    /// It is a DaemonSet's, and the rule does not ask for those.
    DaemonSetPod,
    /// It is a DaemonSet's, in one of the group's `daemonSetNamespaces`.
    DaemonSetNamespace,
    NodeNameSet,
    OptedOut,
    /// Cluster rules let it into every closed assignment of the group.
    Granted,
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PodLabel(clause) => write!(f, "the pod's labels do not match {clause}"),
            Self::NamespaceLabel(clause) => write!(f, "the namespace's labels do not match {clause}"),
            Self::OwnerKind(kind) => write!(f, "targetOwnerKinds does not list {kind}"),
            Self::ExcludedOwnerKind(kind) => write!(f, "excludeOwnerKinds lists {kind}"),
            Self::Resources(wanted) => write!(f, "no container asks for {}", wanted.join(" or ")),
            Self::MirrorPod => f.write_str("mirror pods are left alone"),
            Self::DaemonSetPod => f.write_str("a DaemonSet's pod needs DaemonSet in targetOwnerKinds"),
            Self::DaemonSetNamespace => f.write_str("daemonSetNamespaces lets this namespace's DaemonSets in"),
            Self::NodeNameSet => f.write_str("the pod was created with a nodeName"),
            Self::OptedOut => write!(f, "the pod opts out with {}=true", keys::PROTECTED_POD_LABEL),
            Self::Granted => f.write_str("a cluster rule lets the pod in"),
        }
    }
}

/// A [`Miss`] that is put into words only when someone asks, since a review meets many.
#[derive(Clone, Copy)]
pub(crate) enum BorrowedMiss<'a> {
    PodLabel(&'a Requirement),
    NamespaceLabel(&'a Requirement),
    OwnerKind(&'a str),
    ExcludedOwnerKind(&'a str),
    Resources(&'a [String]),
    Special(&'static Miss),
}

impl From<BorrowedMiss<'_>> for Miss {
    fn from(missed: BorrowedMiss<'_>) -> Self {
        match missed {
            BorrowedMiss::PodLabel(clause) => Self::PodLabel(clause.to_string()),
            BorrowedMiss::NamespaceLabel(clause) => Self::NamespaceLabel(clause.to_string()),
            BorrowedMiss::OwnerKind(kind) => Self::OwnerKind(crate::text::line(kind, 80)),
            BorrowedMiss::ExcludedOwnerKind(kind) => Self::ExcludedOwnerKind(kind.to_owned()),
            BorrowedMiss::Resources(wanted) => Self::Resources(wanted.to_vec()),
            BorrowedMiss::Special(miss) => miss.clone(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RuleSelector {
    pub pod: Selector,
    pub namespace: Selector,
    pub owner_kinds: Vec<String>,
    pub excluded_owner_kinds: Vec<String>,
    pub resources: Vec<String>,
}

impl RuleSelector {
    /// What `errors` point at is left out, so that an invalid enforced rule picks too many pods rather than too few.
    pub fn new(spec: &RuleSpec, errors: &[Problem]) -> Self {
        // Past the limit, further errors are not listed.
        let is_valid =
            |field: &str| errors.len() < MAX_FINDINGS && !errors.iter().any(|error| error.field.starts_with(field));
        let list = |field: &str, list: &[String]| if is_valid(field) { list.to_vec() } else { Vec::new() };
        let valid_labels = |labels: &Labels| -> Labels {
            let valid = labels.iter().filter(|(key, value)| names::is_label_key(key) && names::is_label_value(value));
            valid.map(|(key, value)| (key.clone(), value.clone())).collect()
        };
        let selector = |field: &str, labels: &Labels, selector: &Option<LabelSelector>| {
            let mut selector = selector.clone().unwrap_or_default();
            let mut index = 0..;
            selector.match_labels = valid_labels(&selector.match_labels);
            selector
                .match_expressions
                .retain(|_| index.next().is_some_and(|i| is_valid(&format!("{field}.matchExpressions[{i}]"))));
            Selector::compile(&valid_labels(labels), Some(&selector))
        };
        Self {
            pod: selector("spec.targetSelector", &spec.target_labels, &spec.target_selector),
            namespace: selector("spec.namespaceSelector", &Labels::new(), &spec.namespace_selector),
            owner_kinds: list("spec.targetOwnerKinds", &spec.target_owner_kinds),
            excluded_owner_kinds: list("spec.excludeOwnerKinds", &spec.exclude_owner_kinds),
            resources: list("spec.targetResources", &spec.target_resources),
        }
    }

    pub fn check<'a>(&'a self, pod: &'a AdmissionAttributes, enforced: bool) -> Result<(), BorrowedMiss<'a>> {
        if let Some(miss) = self.miss_by_metadata(pod) {
            Err(miss)
        } else if !self.resources.is_empty() && !self.wants_any(pod.resources()) {
            Err(BorrowedMiss::Resources(&self.resources))
        } else if pod.is_mirror {
            Err(BorrowedMiss::Special(&Miss::MirrorPod))
        } else if enforced {
            Ok(())
        } else if pod.is_daemon && self.owner_kinds.is_empty() {
            Err(BorrowedMiss::Special(&Miss::DaemonSetPod))
        } else if pod.has_node_name {
            Err(BorrowedMiss::Special(&Miss::NodeNameSet))
        } else if pod.has_opted_out() {
            Err(BorrowedMiss::Special(&Miss::OptedOut))
        } else {
            Ok(())
        }
    }

    /// Whether [`Self::check`] would go on to the pod's resources.
    pub fn reads_resources_of(&self, pod: &AdmissionAttributes) -> bool {
        !self.resources.is_empty() && self.miss_by_metadata(pod).is_none()
    }

    fn miss_by_metadata<'a>(&'a self, pod: &'a AdmissionAttributes) -> Option<BorrowedMiss<'a>> {
        let lists_owner = |kinds: &[String]| kinds.iter().any(|kind| kind == pod.owner_kind);
        if let Some(clause) = self.namespace.first_miss(pod.namespace_labels) {
            Some(BorrowedMiss::NamespaceLabel(clause))
        } else if let Some(clause) = self.pod.first_miss(pod.labels) {
            Some(BorrowedMiss::PodLabel(clause))
        } else if !self.owner_kinds.is_empty() && !lists_owner(&self.owner_kinds) {
            Some(BorrowedMiss::OwnerKind(pod.owner_kind))
        } else {
            lists_owner(&self.excluded_owner_kinds).then_some(BorrowedMiss::ExcludedOwnerKind(pod.owner_kind))
        }
    }

    fn wants_any(&self, asked: &[String]) -> bool {
        self.resources.iter().any(|wanted| match wanted.strip_suffix('*') {
            Some(start) => asked.iter().any(|name| name.starts_with(start)),
            None => asked.contains(wanted),
        })
    }
}
