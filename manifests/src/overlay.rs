//! Lays the objects of files over the cluster's, as `kubectl apply` would.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use valet_planner::catalog::{Catalog, Proposal, Scope, Source};
use valet_planner::cluster::{ClusterState, Kind, Namespace};
use valet_planner::k8s::{ClaimRef, Key};
use valet_planner::{Problem, report, validation};

use crate::diagnostic::{Diagnostic, Severity};
use crate::{document::Object, findings::Findings, input::Input};

/// Applies the files' groups, rules, namespaces, classes, claims and webhook configuration. Returns what
/// [`groups_and_rules`] does.
pub fn everything(state: &mut ClusterState, input: &Input, namespace: &str) -> (Vec<Source>, Findings) {
    let mut faults = Vec::new();
    for object in input.objects() {
        if let Err((field, error)) = setting(state, &object, namespace) {
            faults.push(object.diagnostic(Severity::Error, &field, error));
        }
    }
    let (groups_and_rules, mut diagnostics) = groups_and_rules(&mut state.catalog, input, namespace);
    diagnostics.extend(faults);
    (groups_and_rules, diagnostics)
}

/// Applies an object that rules or the scheduler read. A fault comes with its field.
fn setting(state: &mut ClusterState, object: &Object, namespace: &str) -> Result<(), (String, String)> {
    if let Some(kind) = Kind::named(object.kind).filter(|kind| kind.api_version() == object.api_version) {
        let key = Key::new(kind.is_namespaced().then(|| object.namespace().unwrap_or(namespace)), object.name());
        // The API server would refuse one that cannot be read, so it counts as absent.
        let _ = state.propose(kind, &key, &object.value.to_string());
    }
    let catalog = &mut state.catalog;
    match (object.api_version.split('/').next().unwrap_or_default(), object.kind) {
        ("v1", "Namespace") => {
            let field = if object.name().is_empty() { "metadata.name" } else { "metadata.labels" };
            let quote = |error| (field.into(), format!("{error}; put it in quotes"));
            state.namespaces.add(Namespace::deserialize(object.value).map_err(quote)?);
        }
        (_, "MutatingWebhookConfiguration") if let Some(scope) = Scope::recorded_on(object.value) => {
            catalog.scope = scope.map_err(|error| ("metadata.annotations".into(), error))?;
        }
        ("scheduling.k8s.io", "PriorityClass") => catalog.priority_classes.insert(object.name(), object.decode()?),
        ("node.k8s.io", "RuntimeClass") => catalog.runtime_classes.insert(object.name(), object.decode()?),
        ("resource.k8s.io", "ResourceClaim" | "ResourceClaimTemplate") => {
            let claim = ClaimRef { is_template: object.kind != "ResourceClaim", name: object.name().to_owned() };
            catalog.device_claims.set(object.namespace().unwrap_or(namespace), &claim, Some(object.decode()?));
        }
        _ => {}
    }
    Ok(())
}

/// Adds the groups and rules of the files, in place of those of the same name, and returns all that is
/// wrong with the files. A rule that names no namespace is in `namespace`.
pub fn groups_and_rules(catalog: &mut Catalog, input: &Input, namespace: &str) -> (Vec<Source>, Findings) {
    let mut diagnostics = input.diagnostics.clone();
    let mut found: Vec<(Source, Object)> = Vec::new();
    let mut places = BTreeMap::new();
    let mut bad_names = BTreeSet::new();
    for object in input.objects() {
        let Some(problems) = validation::type_and_metadata(object.api_version, object.kind, object.value) else {
            continue;
        };
        for error in problems.into_iter().map(|problem| locate(&object, Severity::Error, problem)) {
            if error.field == "metadata.name" {
                bad_names.insert((error.file.clone(), error.line));
            }
            diagnostics.push(error);
        }
        if object.kind == validation::POLICY_KIND {
            let errors = validation::policy(&object.value["spec"]).errors;
            diagnostics.extend(errors.into_iter().map(|problem| locate(&object, Severity::Error, problem)));
        }
        let Some(id) = Source::of_object(object.kind, object.namespace().unwrap_or(namespace), object.name()) else {
            continue;
        };
        let mut repeat = object.diagnostic(Severity::Warning, "metadata.name", "");
        if let Some(earlier) = places.insert(id.clone(), format!("{}:{}", repeat.file, repeat.line)) {
            repeat.message = format!("{id} is also at {earlier}; this one replaces it");
            diagnostics.push(repeat);
        }
        catalog.apply(&id, &object.value["spec"]);
        found.push((id, object));
    }
    for (id, object) in &found {
        let Proposal { errors, warnings, .. } = Proposal::new(id, &object.value["spec"]).against(catalog);
        // A bad name has been reported with the metadata, unless only a group's stricter limit catches it.
        for error in errors.into_iter().map(|problem| locate(object, Severity::Error, problem)) {
            if error.field != "metadata.name" || bad_names.insert((error.file.clone(), error.line)) {
                diagnostics.push(error);
            }
        }
        diagnostics.extend(warnings.into_iter().map(|problem| locate(object, Severity::Warning, problem)));
    }
    (found.into_iter().map(|(id, _)| id).collect(), diagnostics)
}

fn locate(object: &Object, severity: Severity, problem: Problem) -> Diagnostic {
    object.diagnostic(severity, &problem.field, problem.message)
}

/// Why there is no preview of files that have no error. `given` are their groups and rules.
pub fn obstacle_to_preview(
    before: &ClusterState,
    after: &ClusterState,
    input: &Input,
    given: &[Source],
) -> Option<String> {
    if given.is_empty() && !input.objects().any(|object| object.kind == "Namespace") {
        return Some("the input has no group, rule or namespace".into());
    }
    let changed = report::immutable_change(&before.catalog, &after.catalog);
    changed.as_ref().map(immutable)
}

pub(crate) fn immutable(group: &Source) -> String {
    format!("{group}: spec.existingLabel cannot be changed; create a new group")
}
