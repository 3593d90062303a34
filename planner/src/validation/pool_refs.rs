//! Whether the pools that a rule names exist.

use std::borrow::Cow;
use std::collections::BTreeSet;

use valet_api::v1alpha1::{Placement, PoolRef, Scheduling};

use crate::k8s::Values;
use crate::{Problem, text};

/// A rule can name 65,000 pools, and its status is checked often.
const MAX_PROBLEMS: usize = 64;
/// Looking for a similar name is slow, so only the first problems get one.
const MAX_HINTS: usize = 3;

/// An entry of a rule's `pools`, or a subset's `pool`, in little memory.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NamedPools {
    pub group: String,
    pub assignments: Values,
    pub from_namespace_label: Option<String>,
    pub placement: Placement,
    pub weight: i32,
    /// The position of the subset whose pool it is.
    pub subset: Option<usize>,
}

impl NamedPools {
    /// The entries of `pools` come first.
    pub fn all(rule: &Scheduling) -> Vec<Self> {
        let subsets = rule.split.iter().flat_map(|split| &split.subsets).enumerate();
        let of_subsets = subsets.filter_map(|(at, subset)| {
            let pool = subset.pool.as_ref()?;
            let (group, assignments) = (pool.group.clone(), pool.assignments.iter().collect());
            Some(Self { group, assignments, subset: Some(at), ..Self::from(&PoolRef::default()) })
        });
        rule.pools.iter().map(Self::from).chain(of_subsets).collect()
    }
}

impl From<&PoolRef> for NamedPools {
    fn from(pool: &PoolRef) -> Self {
        Self {
            group: pool.group.clone(),
            assignments: pool.assignments.iter().collect(),
            from_namespace_label: pool.assignment_from_namespace_label.clone(),
            placement: pool.placement,
            weight: pool.weight.unwrap_or(100),
            subset: None,
        }
    }
}

/// What stands behind the name of a group.
pub(crate) enum NamedGroup<'a> {
    Missing,
    /// The controller does not keep its pools.
    Invalid,
    Valid {
        pools: Cow<'a, BTreeSet<String>>,
        /// It has `existingLabel` and lists none of that label's values, so a namespace may name any.
        is_open_ended: bool,
    },
}

impl NamedGroup<'_> {
    /// What is wrong with a namespace whose `label` has this `value`, if the group exists and has no such pool.
    pub fn problem_with_label(&self, group: &str, namespace: &str, label: &str, value: &str) -> Option<String> {
        let Self::Valid { pools, is_open_ended: false } = self else { return None };
        (!pools.contains(value)).then(|| {
            let (namespace, value) = (text::line(namespace, 80), text::line(value, 80));
            format!("the namespace {namespace} has {label}={value}, but the group {group} has no such pool")
        })
    }
}

/// A problem for each group or pool among `pools` that is missing or invalid.
pub(crate) fn unknown_pools<'a>(pools: &[NamedPools], look_up: impl Fn(&str) -> NamedGroup<'a>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (i, pool) in pools.iter().enumerate() {
        let at = || pool.subset.map_or_else(|| format!("pools[{i}]"), |at| format!("split.subsets[{at}].pool"));
        let problem = |field: &str, message| Problem { field: format!("spec.scheduling.{}.{field}", at()), message };
        let group = || text::quoted(&pool.group);
        match look_up(&pool.group) {
            NamedGroup::Missing if pool.placement == Placement::Forbid => {
                let harm = "so its nodes are not known, and the rule's pods are refused";
                problems
                    .push(problem("group", format!("there is no NodeAssignmentGroup {}, {harm}; create it", group())))
            }
            NamedGroup::Missing => {
                problems.push(problem("group", format!("there is no NodeAssignmentGroup {}; create it", group())))
            }
            NamedGroup::Invalid => {
                problems.push(problem("group", format!("the NodeAssignmentGroup {} is invalid; fix it", group())))
            }
            NamedGroup::Valid { pools: known, .. } => {
                let unknown = pool.assignments.iter().enumerate().filter(|(_, name)| !known.contains(*name));
                for (j, name) in unknown.take(MAX_PROBLEMS.saturating_sub(problems.len())) {
                    let like =
                        (problems.len() < MAX_HINTS).then(|| text::closest(name, known.iter().map(String::as_str)));
                    let remedy =
                        like.flatten().map_or("add it there".to_owned(), |like| format!("did you mean {like}?"));
                    let message = format!("the group {} has no pool {}; {remedy}", pool.group, text::quoted(name));
                    problems.push(problem(&format!("assignments[{j}]"), message));
                }
            }
        }
    }
    problems
}
