//! Which nodes a pod fits, and if none, why.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::cause::Cause;
use crate::as_text;
use crate::catalog::{Catalog, Source};
use crate::cluster::Node;
use crate::drift::{Attribution, Attributor};
use crate::k8s::{Operator, SchedulingSpec, Values};
use crate::scheduler::{FilterFailure, Fit, NodeShapes, Sample, Shapes};

/// The nodes that one requirement or taint keeps the pod off.
#[derive(Clone, Debug, Serialize)]
pub struct Exclusion {
    #[serde(serialize_with = "as_text::one")]
    pub by: FilterFailure,
    #[serde(serialize_with = "as_text::one")]
    pub from: Attribution,
    pub nodes: Vec<String>,
}

type AttributedFailure = (FilterFailure, Attribution);

/// One node of each shape, with all that keeps the pod off it.
pub(super) struct FilteredNodes<'a>(Vec<(&'a Node, BTreeSet<AttributedFailure>)>, Shapes<'a>);

impl<'a> FilteredNodes<'a> {
    pub fn new(spec: &SchedulingSpec, attributor: &Attributor, nodes: &NodeShapes<'a>) -> Self {
        let failures = |node| {
            let attribute = |failure| (attributor.attribute(&failure, node), failure);
            Fit::new(spec).failures(node).into_iter().map(attribute).map(|(from, failure)| (failure, from)).collect()
        };
        let shapes = nodes.for_specs(attributor.specs().chain([spec]));
        Self(shapes.nodes().map(|node| (node, failures(node))).collect(), shapes)
    }

    pub fn fitting(&self) -> Vec<String> {
        self.1.names(self.samples().filter(|(_, failures)| failures.is_empty()).map(|(sample, _)| sample))
    }

    fn samples(&self) -> impl Iterator<Item = (Sample<'a, '_>, &BTreeSet<AttributedFailure>)> {
        self.1.samples().zip(self.0.iter().map(|(_, failures)| failures))
    }

    /// For each shape, who is behind each of its failures.
    pub fn attributions(&self) -> impl Iterator<Item = (Sample<'a, '_>, impl Iterator<Item = &Attribution>)> {
        self.samples().map(|(sample, failures)| (sample, failures.iter().map(|(_, from)| from)))
    }

    /// The widest first. A node is listed under everything that excludes it.
    pub fn exclusions(&self) -> Vec<Exclusion> {
        let mut by_failure = BTreeMap::<_, Vec<_>>::new();
        for (sample, failures) in self.samples() {
            failures.iter().for_each(|failure| by_failure.entry(failure).or_default().push(sample));
        }
        let mut exclusions = Vec::from_iter(by_failure.into_iter().map(|((by, from), samples)| Exclusion {
            by: by.clone(),
            from: from.clone(),
            nodes: self.1.names(samples),
        }));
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
            (Some((group, pools)), _, from) => match catalog.group(&group).map(|it| &it.pools) {
                None => Cause::MissingGroup { from, group },
                Some(listed)
                    if !(listed.is_empty() || pools.is_empty() || pools.iter().any(|it| listed.contains(it))) =>
                {
                    Cause::MissingPool { from, group, pools }
                }
                Some(_) => Cause::EmptyPool { from, group, pools },
            },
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
