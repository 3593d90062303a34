//! The names of rules and groups.

use std::fmt::{self, Write};
use std::sync::Arc;

use crate::validation::RuleKind;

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

/// A rule or a group that can constrain a pod. Displays as in a pod's annotations.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    Rule(RuleId),
    /// A group, by name, through its exclusive or audited pools.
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

impl Source {
    /// For a pod's annotation.
    pub(crate) fn list(sources: &[Self]) -> Option<String> {
        let (first, others) = sources.split_first()?;
        let mut list = first.to_string();
        others.iter().try_for_each(|source| write!(list, ",{source}")).ok()?;
        Some(list)
    }

    /// The sources in the value of a pod's rules annotation.
    pub(crate) fn parse_list(list: &str, namespace: &str) -> Vec<Self> {
        let sources = list.split(',').filter_map(|source| match source.split_once('/')? {
            ("cpar", name) => Some(Self::Rule(RuleId::new(None, name))),
            ("par", name) => Some(Self::Rule(RuleId::new(Some(namespace), name))),
            ("nag", name) => Some(Self::Group(name.into())),
            _ => None,
        });
        sources.collect()
    }

    /// `None` for a kind that is not one of valet's. Only a PodAssignmentRule has a use for `namespace`.
    pub fn of_object(kind: &str, namespace: &str, name: &str) -> Option<Self> {
        match kind {
            "NodeAssignmentGroup" => Some(Self::Group(name.into())),
            "ClusterPodAssignmentRule" => Some(Self::Rule(RuleId::new(None, name))),
            "PodAssignmentRule" => Some(Self::Rule(RuleId::new(Some(namespace), name))),
            _ => None,
        }
    }
}
