//! The rules that a change to a group would leave without their pools.

use std::collections::BTreeSet;

use serde_json::Value;
use valet_api::v1alpha1::Placement;

use super::rule::Rule;
use super::set::Catalog;
use crate::cluster::NamespaceLabels;
use crate::validation::NamedPools;
use crate::{Problem, text};

const RULES_NAMED: usize = 5;
const ASSIGNMENTS_NAMED: usize = 8;

impl Catalog {
    /// A warning if rules still name the group that is being deleted.
    pub fn warn_of_deletion(&self, group: &str) -> Option<Problem> {
        let rules = self.rules_naming(group, |_, _| true)?;
        let harm = match self.rules_naming(group, |_, pool| pool.placement == Placement::Forbid) {
            Some(forbidding) => format!("new pods of {forbidding} will be refused, since it forbids the group's nodes"),
            None => "new pods that require it will stay Pending".to_owned(),
        };
        let message = format!("the group is still named by {rules}; {harm}");
        Some(Problem { field: "metadata.name".into(), message })
    }

    /// A warning for each pool that the group has in the `old` spec and not in the `new`, and that rules still
    /// name, themselves or through the label of a namespace.
    pub fn warn_of_dropped_pools(
        &self,
        group: &str,
        old: &Value,
        new: &Value,
        namespaces: NamespaceLabels,
    ) -> Vec<Problem> {
        let (old, new) = (assignment_names(old), assignment_names(new));
        let dropped: BTreeSet<_> = old.difference(&new).copied().collect();
        // One pass over the rules, however many pools go.
        let mut in_use = BTreeSet::new();
        self.rules_naming(group, |rule, pool| {
            in_use.extend(named_by(rule, pool, namespaces).filter_map(|name| dropped.get(name).copied()));
            false
        });
        let warning = |name: &str| {
            let rules = self.rules_naming(group, |rule, pool| named_by(rule, pool, namespaces).any(|it| it == name))?;
            let message = format!(
                "{} is gone, but still named by {rules}; new pods that require it will stay Pending",
                text::quoted(name)
            );
            Some(Problem { field: "spec.assignments".into(), message })
        };
        in_use.into_iter().take(ASSIGNMENTS_NAMED).filter_map(warning).collect()
    }

    /// The first few rules that have such an entry for the group, in words.
    fn rules_naming(&self, group: &str, mut test: impl FnMut(&Rule, &NamedPools) -> bool) -> Option<String> {
        let rules: Vec<_> = self
            .rules()
            .filter(|rule| rule.pools().iter().any(|pool| pool.group == group && test(rule, pool)))
            .collect();
        let named = rules.iter().take(RULES_NAMED).map(|rule| match rule.id.namespace() {
            Some(namespace) => format!("{} in {namespace}", rule.id),
            None => rule.id.to_string(),
        });
        let more = (rules.len() > RULES_NAMED).then(|| format!("{} more rules", rules.len() - RULES_NAMED));
        Some(named.chain(more).collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty())
    }
}

fn named_by<'a>(
    rule: &'a Rule,
    pool: &'a NamedPools,
    namespaces: NamespaceLabels<'a>,
) -> impl Iterator<Item = &'a str> {
    let by_label = pool.from_namespace_label.iter().flat_map(move |label| {
        rule.reached(namespaces).into_iter().filter_map(move |(_, labels)| labels.get(label).map(String::as_str))
    });
    pool.assignments.iter().chain(by_label)
}

fn assignment_names(spec: &Value) -> BTreeSet<&str> {
    let assignments = spec["assignments"].as_array().into_iter().flatten().chain([&spec["defaultAssignment"]]);
    assignments.filter_map(|assignment| assignment["name"].as_str()).collect()
}
