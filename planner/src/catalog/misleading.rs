//! The pools that would mislead an autoscaler.
//!
//! An autoscaler predicts a new node without knowing which pool valet will put it in. Where the pool decides which pods a
//! node takes, it then adds no node for pods that need one, or adds nodes that they cannot use.

use std::fmt;

use valet_api::v1alpha1::{Access, Placement};

use super::group::{Group, GroupMode};
use super::layout::{Layout, Pool};
use super::rule::Rule;
use super::source::RuleId;
use crate::cluster::Node;
use crate::k8s::Autoscaler;
use crate::validation::NamedPools;

/// What a user can do about it.
pub(crate) const REMEDIES: &str =
    "use existingLabel, or a selector for nodes that do not scale, or set ignoreAutoscalers: true";

#[derive(Clone, Debug)]
pub(crate) struct MisleadingPool<'a> {
    layout: &'a Layout,
    pub pool: &'a Pool,
    /// Among all of the group's pools.
    pub position: usize,
    pub cause: Cause<'a>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Cause<'a> {
    Exclusive,
    Tainted,
    Packed,
    Required(&'a RuleId),
    Forbidden(&'a RuleId),
}

impl Group {
    /// Whether its misleading pools keep off autoscaled nodes. A group from before valet did that has a status, but no
    /// record of it there.
    pub(crate) fn heeds_autoscalers(&self) -> bool {
        match self.spec.as_ref().and_then(|spec| spec.ignore_autoscalers) {
            Some(ignores) => !ignores,
            None => self.is_new_to_autoscalers(),
        }
    }

    pub(crate) fn is_new_to_autoscalers(&self) -> bool {
        self.status.heeds_autoscalers || self.status.conditions.is_empty()
    }

    /// Empty for a group that writes no node, or that has `ignoreAutoscalers: true`.
    pub(crate) fn misleading_pools<'a>(&'a self, rules: impl Iterator<Item = &'a Rule>) -> Vec<MisleadingPool<'a>> {
        let ignores = self.spec.as_ref().is_some_and(|spec| spec.ignore_autoscalers == Some(true));
        if ignores || !matches!(self.mode, GroupMode::Active | GroupMode::Paused) {
            return Vec::new();
        }
        let entries =
            rules.filter(|rule| !rule.is_audit()).flat_map(|rule| rule.pools().iter().map(|it| (&rule.id, it)));
        let entries = Vec::from_iter(entries.filter(|(_, entry)| *entry.group == *self.name));
        let misleading = |(position, pool)| {
            Some(MisleadingPool { layout: &self.layout, pool, position, cause: Cause::find(pool, &entries)? })
        };
        self.layout.all_pools().enumerate().filter_map(misleading).collect()
    }
}

impl<'a> Cause<'a> {
    /// `entries` are those of the rules that name the pool's group.
    fn find(pool: &Pool, entries: &[(&'a RuleId, &NamedPools)]) -> Option<Self> {
        if pool.access == Access::Exclusive {
            return Some(Self::Exclusive);
        }
        if pool.effect.is_some() {
            return Some(Self::Tainted);
        }
        if pool.packing.as_ref().is_some_and(|packing| !packing.autoscaler_safe) {
            return Some(Self::Packed);
        }
        let names_it = |entry: &NamedPools| entry.assignments.is_empty() || entry.assignments.contains(&pool.name);
        entries.iter().filter(|(_, entry)| names_it(entry)).find_map(|(rule, entry)| match entry.placement {
            Placement::Require => Some(Self::Required(rule)),
            Placement::Forbid => Some(Self::Forbidden(rule)),
            Placement::Prefer | Placement::Allow | Placement::Avoid => None,
        })
    }
}

impl MisleadingPool<'_> {
    /// Whether the selectors of the group and of the pool allow the node.
    pub fn selects(&self, node: &Node) -> bool {
        self.layout.matches(node) && self.pool.selects(node)
    }

    /// Such as `jobs is exclusive, which misleads Karpenter`.
    pub fn describe(&self, autoscaler: Autoscaler) -> String {
        format!("{} is {}, which misleads {autoscaler}", self.pool.name, self.cause)
    }
}

impl fmt::Display for Cause<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exclusive => f.write_str("exclusive"),
            Self::Tainted => f.write_str("tainted"),
            Self::Packed => f.write_str("packed without autoscalerSafe"),
            Self::Required(rule) => write!(f, "required by {rule}"),
            Self::Forbidden(rule) => write!(f, "forbidden by {rule}"),
        }
    }
}
