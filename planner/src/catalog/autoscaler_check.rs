//! The warnings for a group or a cluster rule that would mislead an autoscaler.

use jiff::Timestamp;
use serde_json::Value;

use super::group::Group;
use super::misleading::{Cause, MisleadingPool, REMEDIES};
use super::rule::Rule;
use super::set::Catalog;
use super::source::Source;
use crate::Problem;
use crate::cluster::Node;
use crate::k8s::{Autoscaler, AutoscalerStatus};

const POOLS_NAMED: usize = 8;

/// An object that is about to be stored. Show it Karpenter's nodes, and then ask for the warnings.
pub struct AutoscalerCheck<'a> {
    catalog: &'a Catalog,
    proposed: Proposed,
    /// For each of the misleading pools, whether it selects one of Karpenter's nodes.
    on_karpenter: Vec<bool>,
}

enum Proposed {
    Group(Box<Group>),
    Rule(Box<Rule>),
}

impl<'a> AutoscalerCheck<'a> {
    /// `None` if it makes no pool misleading. A namespace's rule is not checked, so that no tenant can have nodes listed.
    pub fn new(catalog: &'a Catalog, source: &Source, spec: &Value) -> Option<Self> {
        let proposed = match source {
            Source::Group(name) => Proposed::Group(Group::compile(name, spec).into()),
            Source::Rule(id) if id.namespace().is_none() => Proposed::Rule(Rule::compile(id.clone(), spec).into()),
            Source::Rule(_) => return None,
        };
        let on_karpenter = vec![false; proposed.pools(catalog).len()];
        (!on_karpenter.is_empty()).then_some(Self { catalog, proposed, on_karpenter })
    }

    /// Returns a function that takes note of one of Karpenter's nodes.
    pub fn visitor(&mut self) -> impl FnMut(Node) {
        let (pools, found) = (self.proposed.pools(self.catalog), &mut self.on_karpenter);
        move |node| pools.iter().zip(&mut *found).for_each(|(pool, found)| *found = *found || pool.selects(&node))
    }

    pub fn warnings(&self, cluster_autoscaler: AutoscalerStatus, now: Timestamp) -> Vec<Problem> {
        let field = match self.proposed {
            Proposed::Group(_) => "spec",
            Proposed::Rule(_) => "spec.scheduling",
        };
        let warning = |(pool, on_karpenter): (MisleadingPool, &bool)| {
            let autoscaler = match on_karpenter {
                true => Autoscaler::Karpenter,
                false => cluster_autoscaler.runs_until(now).map(|_| Autoscaler::ClusterAutoscaler)?,
            };
            let message = format!("the pool {}; in its group, {REMEDIES}", pool.describe(autoscaler));
            Some(Problem { field: field.into(), message })
        };
        let pools = self.proposed.pools(self.catalog).into_iter().zip(&self.on_karpenter);
        pools.filter_map(warning).take(POOLS_NAMED).collect()
    }
}

impl Proposed {
    fn pools<'a>(&'a self, catalog: &'a Catalog) -> Vec<MisleadingPool<'a>> {
        match self {
            Self::Group(group) => group.misleading_pools(catalog.rules().map(AsRef::as_ref)),
            Self::Rule(rule) => {
                let pools = catalog.groups().flat_map(|group| group.misleading_pools([&**rule].into_iter()));
                pools.filter(|pool| matches!(pool.cause, Cause::Required(_) | Cause::Forbidden(_))).collect()
            }
        }
    }
}
