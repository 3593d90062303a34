//! Which nodes a pod fits, and if none, why.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::as_text;
use crate::catalog::{Catalog, Source};
use crate::drift::{Attribution, Attributor};
use crate::k8s::{FilterFailure, Fit, Node, Operator, SchedulingSpec, Taint, Values};

/// The nodes that one requirement or taint keeps the pod off.
#[derive(Clone, Debug, Serialize)]
pub struct Exclusion {
    #[serde(serialize_with = "as_text::one")]
    pub by: FilterFailure,
    #[serde(serialize_with = "as_text::one")]
    pub from: Attribution,
    pub nodes: Vec<String>,
}

/// A reason why no node fits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    NoNodes,
    /// With no `pools`, any of the group's would do.
    EmptyPool {
        from: Attribution,
        group: String,
        pools: Values,
    },
    EmptyTerm {
        from: Attribution,
    },
    NoNodeMatches {
        failure: FilterFailure,
        from: Attribution,
    },
    /// Some nodes meet it, but those fail more of the pod's other requirements.
    ClosestNodesFail {
        failure: FilterFailure,
        from: Attribution,
    },
    ExclusivePool {
        group: String,
    },
    Taint(Taint),
    /// Only until the controller has opened a node.
    PackLeft,
    StoppedPackLeft {
        group: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub enum CauseKind {
    NoNodes,
    EmptyPool,
    /// The nodeSelector or the required node affinity.
    Affinity,
    ExclusivePool,
    Taint,
    /// Only until the controller has opened a node.
    PackLeft,
}

impl Cause {
    pub fn kind(&self) -> CauseKind {
        match self {
            Self::NoNodes => CauseKind::NoNodes,
            Self::EmptyPool { .. } => CauseKind::EmptyPool,
            Self::EmptyTerm { .. } | Self::NoNodeMatches { .. } | Self::ClosestNodesFail { .. } => CauseKind::Affinity,
            Self::ExclusivePool { .. } => CauseKind::ExclusivePool,
            Self::Taint(_) | Self::StoppedPackLeft { .. } => CauseKind::Taint,
            Self::PackLeft => CauseKind::PackLeft,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoNodes => f.write_str("the cluster has no node"),
            Self::EmptyPool { from, group, pools } => {
                let any = if pools.is_empty() { "*" } else { "" };
                write!(f, "{from} requires the pool {group}/{pools}{any}, which has no node")
            }
            Self::EmptyTerm { from } => write!(f, "{from} has {}, which matches no node", FilterFailure::EmptyTerm),
            Self::NoNodeMatches { failure, from } => write!(f, "no node matches {failure}, from {from}"),
            Self::ClosestNodesFail { failure, from } => write!(f, "the closest nodes fail {failure}, from {from}"),
            Self::ExclusivePool { group } => {
                write!(
                    f,
                    "nodes that would do are in an exclusive pool of nag/{group}, and no cluster rule lets the pod in"
                )
            }
            Self::Taint(taint) => {
                write!(f, "nodes that would do have the taint {taint}, which the pod does not tolerate")
            }
            Self::PackLeft => {
                f.write_str("PackLeft has closed the nodes that would do; the controller opens one that has room")
            }
            Self::StoppedPackLeft { group } => write!(
                f,
                "PackLeft has closed the nodes that would do, and opens none while nag/{group} is paused, invalid, unstable or gone"
            ),
        }
    }
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut cause = serializer.serialize_struct("Cause", 2)?;
        cause.serialize_field("kind", &self.kind())?;
        cause.serialize_field("message", &self.to_string())?;
        cause.end()
    }
}

type AttributedFailure = (FilterFailure, Attribution);

/// Every node, with all that keeps the pod off it.
pub(super) struct FilteredNodes<'a>(Vec<(&'a Node, BTreeSet<AttributedFailure>)>);

impl<'a> FilteredNodes<'a> {
    pub fn new(spec: &SchedulingSpec, attributor: &Attributor, nodes: &'a [Node]) -> Self {
        let failures = |node| {
            let attribute = |failure| (attributor.attribute(&failure, node), failure);
            Fit::new(spec).failures(node).into_iter().map(attribute).map(|(from, failure)| (failure, from)).collect()
        };
        Self(nodes.iter().map(|node| (node, failures(node))).collect())
    }

    pub fn fitting(&self) -> Vec<String> {
        self.0.iter().filter(|(_, failures)| failures.is_empty()).map(|(node, _)| node.name.clone()).collect()
    }

    /// The widest first. A node is listed under everything that excludes it.
    pub fn exclusions(&self) -> Vec<Exclusion> {
        let mut by_failure = BTreeMap::<_, Vec<_>>::new();
        for (node, failures) in &self.0 {
            failures.iter().for_each(|failure| by_failure.entry(failure).or_default().push(node.name.clone()));
        }
        let exclusions = by_failure.into_iter();
        let mut exclusions: Vec<_> =
            exclusions.map(|((by, from), nodes)| Exclusion { by: by.clone(), from: from.clone(), nodes }).collect();
        exclusions.sort_by_key(|exclusion| std::cmp::Reverse(exclusion.nodes.len()));
        exclusions
    }

    /// What stands between the pod and the nodes that come closest to what it asks for. Empty if a node fits.
    pub fn causes(&self, catalog: &Catalog) -> Vec<Cause> {
        let unmet = |failures: &BTreeSet<_>| failures.iter().filter(|failure| is_asked_by_pod(failure)).count();
        let Some(fewest) = self.0.iter().map(|(_, failures)| unmet(failures)).min() else {
            return vec![Cause::NoNodes];
        };
        if self.0.iter().any(|(_, failures)| failures.is_empty()) {
            return Vec::new();
        }
        if self.0.iter().any(|(_, failures)| failures.iter().all(|(_, from)| *from == Attribution::PackLeft)) {
            return vec![Cause::PackLeft];
        }
        let closest = self.0.iter().filter(|(_, failures)| unmet(failures) == fewest);
        // While no node has what the pod asks for, taints and exclusive pools do not matter.
        let mut found: BTreeSet<_> = closest
            .flat_map(|(_, failures)| failures)
            .filter(|it| it.1 != Attribution::PackLeft && (fewest == 0 || is_asked_by_pod(it)))
            .collect();
        if found.iter().any(|it| is_asked_by_pod(it) && self.all_fail(&it.0)) {
            found.retain(|it| self.all_fail(&it.0));
        }
        let causes: BTreeSet<_> = found.into_iter().map(|it| self.cause(catalog, it.clone())).collect();
        causes.into_iter().collect()
    }

    fn all_fail(&self, failure: &FilterFailure) -> bool {
        self.0.iter().all(|(_, failures)| failures.iter().any(|(found, _)| found == failure))
    }

    fn cause(&self, catalog: &Catalog, (failure, from): AttributedFailure) -> Cause {
        match (self.empty_pool(catalog, &failure), failure, from) {
            (.., Attribution::StoppedPackLeft(group)) => Cause::StoppedPackLeft { group },
            (_, FilterFailure::Taint(taint), _) => Cause::Taint(taint),
            (.., Attribution::Valet(Source::Group(group))) => Cause::ExclusivePool { group: group.to_string() },
            (Some((group, pools)), _, from) => Cause::EmptyPool { from, group, pools },
            (_, FilterFailure::EmptyTerm, from) => Cause::EmptyTerm { from },
            (_, failure, from) if self.all_fail(&failure) => Cause::NoNodeMatches { failure, from },
            (_, failure, from) => Cause::ClosestNodesFail { failure, from },
        }
    }

    /// The group and the pools that a requirement asks for, if they have no member.
    fn empty_pool(&self, catalog: &Catalog, failure: &FilterFailure) -> Option<(String, Values)> {
        let wanted =
            failure.requirement().filter(|wanted| matches!(wanted.operator, Operator::In | Operator::Exists))?;
        let group = catalog.group_of_key(&wanted.key)?;
        self.0.iter().all(|(node, _)| !wanted.matches(&node.labels)).then(|| (group.to_owned(), wanted.values.clone()))
    }
}

/// Whether it is something that the pod asks of a node, rather than a taint or an exclusive pool.
fn is_asked_by_pod((failure, from): &AttributedFailure) -> bool {
    !failure.is_taint() && !matches!(from, Attribution::Valet(Source::Group(_)))
}
