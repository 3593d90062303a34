//! Runs a PlacementTest: rules, workloads, and what should become of them.

mod expectation;

use std::path::Path;

use anyhow::{Context, Result};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use valet_api::keys::API_GROUP;
use valet_planner::admission;
use valet_planner::cluster::ClusterState;
use valet_planner::validation::TEST_KIND;

use crate::{load, output};
use expectation::Expectation;
use valet_manifests::WorkloadManifest;
use valet_manifests::{Diagnostic, Input, Object, Severity};

pub struct PlacementTest<'a> {
    object: Object<'a>,
    fields: Fields,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    #[serde(rename = "apiVersion")]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    _kind: IgnoredAny,
    #[serde(rename = "metadata")]
    _metadata: Option<IgnoredAny>,
    /// Each a path or an object.
    rules: Vec<Value>,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    /// A path or an object.
    workload: Value,
    /// For a workload that names none.
    namespace: Option<String>,
    expect: Option<Expectation>,
}

#[derive(Serialize)]
pub struct CaseResult {
    pub file: String,
    pub line: usize,
    pub name: String,
    /// Empty if it has passed.
    pub failures: Vec<Failure>,
}

#[derive(Serialize)]
pub struct Failure {
    /// Of the expectation.
    pub line: usize,
    pub workload: String,
    pub expected: String,
    pub got: String,
}

impl<'a> PlacementTest<'a> {
    /// Fails with what is wrong in the test itself.
    pub fn new(object: Object<'a>) -> Result<Self, Vec<Diagnostic>> {
        let fault = |field: &str, message: &str| object.diagnostic(Severity::Error, field, message);
        let api_version = format!("{API_GROUP}/v1alpha1");
        if object.kind != TEST_KIND {
            return Err(vec![fault(
                "kind",
                &format!("must be {TEST_KIND}; name other manifests under a test's rules"),
            )]);
        } else if object.api_version != api_version {
            return Err(vec![fault("apiVersion", &format!("must be {api_version}"))]);
        }
        let fields: Fields = object.decode().map_err(|(field, message)| vec![fault(&field, &message)])?;
        let lists = [("rules", fields.rules.is_empty()), ("cases", fields.cases.is_empty())];
        let mut faults = Vec::from_iter(lists.iter().filter(|it| it.1).map(|(field, _)| fault(field, "is empty")));
        for (index, case) in fields.cases.iter().enumerate() {
            let problem = case.expect.as_ref().map_or(Some(expectation::NOTHING), Expectation::problem);
            faults.extend(problem.map(|message| fault(&format!("cases[{index}].expect"), message)));
        }
        if faults.is_empty() { Ok(Self { object, fields }) } else { Err(faults) }
    }

    /// `namespace` is for objects that name none. Fails if the rules or a workload cannot be read.
    pub fn run(&self, namespace: &str) -> Result<Vec<CaseResult>> {
        let (mut rules, mut state) = (Input::default(), ClusterState::empty());
        for (index, entry) in self.fields.rules.iter().enumerate() {
            self.read(&format!("rules[{index}]"), entry, &mut rules)?;
        }
        if load::files(&mut state, &rules, namespace)?.groups_and_rules.is_empty() {
            self.stop("rules", "these hold no rule and no group")?;
        }
        let run = |(index, case)| self.run_case(&format!("cases[{index}]"), case, state.clone(), namespace);
        self.fields.cases.iter().enumerate().map(run).collect()
    }

    fn run_case(&self, at: &str, case: &Case, mut state: ClusterState, namespace: &str) -> Result<CaseResult> {
        let (mut input, namespace) = (Input::default(), case.namespace.as_deref().unwrap_or(namespace));
        self.read(&format!("{at}.workload"), &case.workload, &mut input)?;
        load::files(&mut state, &input, namespace)?;
        let (workloads, faults) = WorkloadManifest::all(input.objects(), namespace, true);
        output::require_no_error(&faults.into_iter().collect())?;
        if workloads.is_empty() {
            self.stop(&format!("{at}.workload"), "it holds no pod and no workload")?;
        }
        let mut failures = Vec::new();
        for workload in &workloads {
            let answer = admission::dry_run(&state.catalog, &state.namespaces, &workload.pod);
            failures.extend(case.expect.iter().flat_map(|it| it.unmet_by(&answer)).map(|unmet| Failure {
                line: self.object.line_of(&format!("{at}.expect.{}", unmet.field)),
                workload: workload.title(),
                expected: unmet.expected,
                got: unmet.got,
            }));
        }
        Ok(CaseResult {
            file: self.object.file().into(),
            line: self.object.line_of(at),
            name: case.name.clone(),
            failures,
        })
    }

    fn read(&self, field: &str, entry: &Value, into: &mut Input) -> Result<()> {
        let Some(path) = entry.as_str() else {
            into.add_inline(&self.object, field, entry.clone());
            return Ok(());
        };
        let folder = Path::new(self.object.file()).parent().unwrap_or(Path::new(""));
        into.read_more(&[folder.join(path)])
            .with_context(|| format!("{}:{}", self.object.file(), self.object.line_of(field)))
    }

    fn stop(&self, field: &str, message: &str) -> Result<()> {
        output::require_no_error(&[self.object.diagnostic(Severity::Error, field, message)].into_iter().collect())
    }
}
