//! The verdict on a rule or a group that is about to be stored.

use serde_json::Value;
use valet_api::v1alpha1::Scheduling;

use super::circles::circles;
use super::group::Group;
use super::set::Catalog;
use super::source::Source;
use crate::Problem;
use crate::validation::{self, NamedPools};

#[derive(Clone, Debug)]
pub struct Proposal {
    /// Why it is refused. Empty if it is valid.
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// Of a valid rule.
    scheduling: Option<Scheduling>,
    group: Option<Group>,
}

impl Proposal {
    /// Validates the `spec` by itself.
    pub fn new(source: &Source, spec: &Value) -> Self {
        match source {
            Source::Group(name) => {
                let report = validation::group(name, spec);
                Self {
                    errors: report.errors,
                    warnings: report.warnings,
                    scheduling: None,
                    group: Some(Group::compile(name, spec)),
                }
            }
            Source::Rule(id) => {
                let report = validation::rule(id.kind(), spec);
                let scheduling = report.spec.map(|rule| rule.scheduling);
                Self { errors: report.errors, warnings: report.warnings, scheduling, group: None }
            }
        }
    }

    /// Adds what only the other objects can tell.
    pub fn against(mut self, catalog: &Catalog) -> Self {
        if let Some(it) = &self.scheduling {
            self.warnings.extend(validation::unknown_pools(&NamedPools::all(it), |name| catalog.named_group(name)));
            self.warnings
                .extend(catalog.unknown_classes(it.priority_class_name.as_deref(), it.runtime_class_name.as_deref()));
        }
        self.warnings.extend(self.group.as_ref().and_then(|group| circle_with(group, catalog)));
        self
    }
}

fn circle_with(group: &Group, catalog: &Catalog) -> Option<Problem> {
    let mut groups: Vec<_> = catalog.groups().filter(|other| other.name != group.name).chain([group]).collect();
    groups.sort_by_key(|group| &group.name);
    let circle = circles(&groups).into_iter().find(|circle| circle.iter().any(|it| it.name == group.name))?;
    let names = Vec::from_iter(circle.iter().map(|group| &*group.name)).join(", ");
    let message = format!(
        "the groups {names} select nodes by each other's labels, a circle: the earlier name wins, and if they cannot settle they stop as Unstable"
    );
    Some(Problem { field: "spec".into(), message })
}
