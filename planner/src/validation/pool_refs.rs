//! Whether the pools that a rule names exist.

use valet_api::v1alpha1::{GroupSpec, PoolRef};

use crate::{Problem, text};

/// What stands behind the name of a group.
pub(crate) enum NamedGroup<'a> {
    Missing,
    /// The controller does not keep its pools.
    Invalid,
    /// With the names of its assignments.
    Valid(Vec<&'a str>),
}

impl<'a> From<&'a GroupSpec> for NamedGroup<'a> {
    fn from(spec: &'a GroupSpec) -> Self {
        Self::Valid(spec.all_assignments().map(|assignment| assignment.name.as_str()).collect())
    }
}

/// A problem for each group or assignment among `pools` that is missing or invalid.
pub(crate) fn unknown_pools<'a>(pools: &[PoolRef], look_up: impl Fn(&str) -> NamedGroup<'a>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (i, pool) in pools.iter().enumerate() {
        let mut add = |field: &str, message| {
            problems.push(Problem { field: format!("spec.scheduling.pools[{i}].{field}"), message });
        };
        let group = text::quoted(&pool.group);
        match look_up(&pool.group) {
            NamedGroup::Missing => add("group", format!("there is no NodeAssignmentGroup {group}; create it")),
            NamedGroup::Invalid => add("group", format!("the NodeAssignmentGroup {group} is invalid; fix it")),
            NamedGroup::Valid(known) => {
                for (j, name) in pool.assignments.iter().enumerate().filter(|(_, name)| !known.contains(&name.as_str()))
                {
                    let like = text::closest(name, known.iter().copied());
                    let remedy = like.map_or("add it there".to_owned(), |like| format!("did you mean {like}?"));
                    let message =
                        format!("the group {} has no assignment {}; {remedy}", pool.group, text::quoted(name));
                    add(&format!("assignments[{j}]"), message);
                }
            }
        }
    }
    problems
}
