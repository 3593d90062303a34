//! Groups and rules, the same whether they come from a file, the command line or the cluster.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;
use valet_api::GroupSpec;
use valet_client::{Client, Query, Resource};
use valet_planner::nodes::Group;
use valet_planner::pods::{RuleId, Source};
use valet_planner::{Problem, diagnose, validate};

use crate::input::{Diagnostic, Input, Object, Severity};
use crate::output::{self, count};

fn identify(kind: &str, namespace: &str, name: &str) -> Option<Source> {
    match kind {
        "NodeAssignmentGroup" => Some(Source::Group(name.into())),
        "ClusterPodAssignmentRule" => Some(Source::Rule(RuleId::new(None, name))),
        "PodAssignmentRule" => Some(Source::Rule(RuleId::new(Some(namespace), name))),
        _ => None,
    }
}

/// Whole objects as raw JSON, since a stored one may not decode.
#[derive(Clone, Default)]
pub struct Definitions(pub BTreeMap<Source, Value>);

impl Definitions {
    /// The groups and cluster rules, and the rules of one namespace or of all.
    pub async fn fetch(cluster: &Client, namespace: Option<&str>) -> Result<Self> {
        let mut all = Self::fetch_groups(cluster).await?;
        all.add(cluster.list(Query::all(Resource::CLUSTER_RULES)).await?);
        all.add(cluster.list(Query::within(Resource::RULES, namespace)).await?);
        Ok(all)
    }

    pub async fn fetch_groups(cluster: &Client) -> Result<Self> {
        let mut groups = Self::default();
        groups.add(cluster.list(Query::all(Resource::GROUPS)).await?);
        Ok(groups)
    }

    fn add(&mut self, stored: Vec<Value>) {
        for object in stored {
            let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            if let Some(id) = identify(text("/kind"), text("/metadata/namespace"), text("/metadata/name")) {
                self.0.insert(id, object);
            }
        }
    }

    /// Adds the groups and rules of the files, in place of those of the same name, and returns all that is
    /// wrong with the files. A rule that names no namespace is in `namespace`.
    pub fn overlay(&mut self, input: &Input, namespace: &str) -> (Vec<Source>, Vec<Diagnostic>) {
        let mut diagnostics = input.diagnostics.clone();
        let mut found: Vec<(Source, Object)> = Vec::new();
        let mut places = BTreeMap::new();
        for object in input.objects() {
            let Some(problems) = diagnose::envelope(object.api_version, object.kind, object.value) else { continue };
            diagnostics.extend(problems.into_iter().map(|problem| locate(&object, Severity::Error, problem)));
            let Some(id) = identify(object.kind, object.namespace().unwrap_or(namespace), object.name()) else {
                continue;
            };
            let mut repeat = object.diagnostic(Severity::Warning, "metadata.name", "");
            if let Some(earlier) = places.insert(id.clone(), format!("{}:{}", repeat.file, repeat.line)) {
                repeat.message = format!("{id} is also at {earlier}; this one replaces it");
                diagnostics.push(repeat);
            }
            self.0.insert(id.clone(), object.value.clone());
            found.push((id, object));
        }
        let groups = self.groups();
        for (id, object) in &found {
            let (errors, warnings) = check(id, &object.value["spec"], Some(&groups));
            // A bad name is the envelope's to report, unless only a group's stricter limit catches it.
            let named = |known: &Diagnostic, new: &Diagnostic| {
                known.is_error() && (&known.file, known.line, &known.field) == (&new.file, new.line, &new.field)
            };
            for error in errors.into_iter().map(|problem| locate(object, Severity::Error, problem)) {
                if error.field != "metadata.name" || !diagnostics.iter().any(|known| named(known, &error)) {
                    diagnostics.push(error);
                }
            }
            diagnostics.extend(warnings.into_iter().map(|problem| locate(object, Severity::Warning, problem)));
        }
        diagnostics.sort();
        diagnostics.dedup();
        (found.into_iter().map(|(id, _)| id).collect(), diagnostics)
    }

    /// Every group, as the controller sees it.
    pub fn stored_groups(&self) -> Result<Vec<Group>> {
        let groups = self.0.iter().filter(|(source, _)| matches!(source, Source::Group(_)));
        groups
            .map(|(source, object)| Group::deserialize(object).with_context(|| format!("cannot read {source}")))
            .collect()
    }

    /// The groups that are valid.
    pub fn groups(&self) -> BTreeMap<String, GroupSpec> {
        let valid = self.0.iter().filter_map(|(id, object)| match id {
            Source::Group(name) => Some((name.to_string(), validate::group(name, &object["spec"]).spec?)),
            _ => None,
        });
        valid.collect()
    }
}

/// The errors and the warnings. Pools are looked up only if `groups` is given.
pub fn check(id: &Source, spec: &Value, groups: Option<&BTreeMap<String, GroupSpec>>) -> (Vec<Problem>, Vec<Problem>) {
    let mut report = match id {
        Source::Group(name) => {
            let report = validate::group(name, spec);
            return (report.errors, report.warnings);
        }
        Source::Rule(rule) => validate::rule(rule.kind(), spec),
    };
    if let Some((rule, groups)) = report.spec.as_ref().zip(groups) {
        report.warnings.extend(validate::unknown_pools(rule, |name| groups.get(name)));
    }
    (report.errors, report.warnings)
}

/// Shows the findings on standard error, and stops if there is an error among them.
pub fn require_sound(diagnostics: &[Diagnostic]) -> Result<()> {
    diagnostics.iter().for_each(output::remark);
    match diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count() {
        0 => Ok(()),
        errors => bail!("the input has {}", count(errors, "error")),
    }
}

fn locate(object: &Object, severity: Severity, problem: Problem) -> Diagnostic {
    object.diagnostic(severity, &problem.field, problem.message)
}
