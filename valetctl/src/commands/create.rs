//! What `group create` and `rule create` share.

use anyhow::{Result, bail};
use serde_json::{Value, json};
use valet_api::{Labels, keys};
use valet_client::Resource;
use valet_planner::catalog::{Proposal, Source};
use valet_planner::validation;

use crate::exit_status::ExitStatus;
use crate::options::Global;
use crate::output::{self, Format};

/// Validates the object, then prints or creates it.
pub async fn submit(global: &Global, id: &Source, spec: Value) -> Result<ExitStatus> {
    let (kind, resource, namespace, name) = match id {
        Source::Group(name) => ("NodeAssignmentGroup", Resource::GROUPS, None, &**name),
        Source::Rule(rule) => match rule.namespace() {
            None => ("ClusterPodAssignmentRule", Resource::CLUSTER_RULES, None, rule.name()),
            namespace => ("PodAssignmentRule", Resource::RULES, namespace, rule.name()),
        },
    };
    let mut object = json!({"apiVersion": keys::API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec});
    if let Some(namespace) = namespace {
        object["metadata"]["namespace"] = namespace.into();
    }
    let mut errors = validation::type_and_metadata(keys::API_VERSION, kind, &object).unwrap_or_default();
    let mut proposal = Proposal::new(id, &object["spec"]);
    errors.append(&mut proposal.errors);
    errors.dedup_by(|a, b| a.field == b.field);
    if !errors.is_empty() {
        bail!("{id} would be invalid: {}", errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("; and "));
    }
    if global.dry_run {
        proposal.warnings.iter().for_each(output::warn);
        return global.output.manifests(&[object]).map(|()| ExitStatus::Success);
    }
    let cluster = global.connect().await?;
    let created: Value = cluster.create(resource, namespace, &object).await?;
    // One who may write rules in a namespace need not be allowed to see the groups.
    if let Ok(groups) = cluster.groups().await {
        proposal = proposal.against(&groups.catalog);
    }
    proposal.warnings.iter().for_each(output::warn);
    match global.output {
        Format::Table => output::print(&format!("{}.{}/{name} created\n", kind.to_lowercase(), keys::API_GROUP))?,
        format => format.manifests(&[created])?,
    }
    Ok(ExitStatus::Success)
}

/// One `KEY=VALUE` of a comma-separated list.
pub fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, or KEY= for an empty value")?;
    Ok((key.trim().into(), value.trim().into()))
}

pub fn labels(flag: &str, pairs: Vec<(String, String)>) -> Result<Labels> {
    let mut labels = Labels::new();
    for (key, value) in pairs {
        if let Some(other) = labels.insert(key.clone(), value.clone()).filter(|other| *other != value) {
            bail!("{flag} gives {key} both {other:?} and {value:?}; a label has one value");
        }
    }
    Ok(labels)
}
