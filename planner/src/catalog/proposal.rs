//! The verdict on a rule or a group that is about to be stored.

use serde_json::Value;

use super::set::Catalog;
use super::source::Source;
use crate::Problem;
use crate::validation::{self, NamedPools};

#[derive(Clone, Debug)]
pub struct Proposal {
    /// Why it is refused. Empty if it is valid.
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    pools: Vec<NamedPools>,
}

impl Proposal {
    /// Validates the `spec` by itself.
    pub fn new(source: &Source, spec: &Value) -> Self {
        match source {
            Source::Group(name) => {
                let report = validation::group(name, spec);
                Self { errors: report.errors, warnings: report.warnings, pools: Vec::new() }
            }
            Source::Rule(id) => {
                let report = validation::rule(id.kind(), spec);
                let pools = report
                    .spec
                    .map(|rule| rule.scheduling.pools.iter().map(NamedPools::from).collect())
                    .unwrap_or_default();
                Self { errors: report.errors, warnings: report.warnings, pools }
            }
        }
    }

    /// Adds what only the other objects can tell.
    pub fn against(mut self, catalog: &Catalog) -> Self {
        self.warnings.extend(validation::unknown_pools(&self.pools, |name| catalog.named_group(name)));
        self
    }
}
