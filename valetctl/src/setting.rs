//! Gathers what the planner's rulebook is made of, from a cluster, from files, or from both.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;
use valet_api::{Labels, keys};
use valet_client::{Client, ErrorKind, Query, Resource};
use valet_planner::diagnose::Rulebook;
use valet_planner::pods::Source;
use valet_planner::scope::Scope;

use crate::definition::{self, Definitions};
use crate::input::{Input, Severity};
use crate::output;

#[derive(Clone, Default)]
pub struct Setting {
    pub definitions: Definitions,
    namespaces: HashMap<String, Labels>,
    scope: Option<Scope>,
}

impl Setting {
    /// What bears on the pods of one namespace, or of all.
    pub async fn fetch(cluster: &Client, namespace: Option<&str>) -> Result<Self> {
        let mut setting = Self { definitions: Definitions::fetch(cluster, namespace).await?, ..Self::default() };
        let mut add = |namespace: Value| {
            let (name, labels) = (namespace["metadata"]["name"].as_str(), labels(&namespace));
            setting.namespaces.insert(name.unwrap_or_default().into(), labels.unwrap_or_default());
        };
        match namespace {
            Some(name) => cluster.get(Resource::NAMESPACES, None, name).await?.into_iter().for_each(add),
            None => cluster.each(Query::all(Resource::NAMESPACES), &mut add).await?,
        }
        let unknown = match cluster.list::<Value>(Query::all(Resource::MUTATING_WEBHOOKS)).await {
            Ok(all) => match all.iter().find_map(scope) {
                Some(Ok(scope)) => return Ok(Self { scope: Some(scope), ..setting }),
                Some(Err(error)) => format!("{error:#}"),
                None => "valet's webhook is not registered, or not by the chart".into(),
            },
            Err(error) if error.kind() == ErrorKind::Forbidden => {
                "you may not list mutatingwebhookconfigurations".into()
            }
            Err(failure) => return Err(failure.into()),
        };
        output::warn(format!("{unknown}; assuming the chart's default scope"));
        Ok(setting)
    }

    /// Lays the files' groups, rules, namespaces and webhook configuration over what is there, and returns the
    /// groups and rules. Shows what is wrong with the files, and fails on an error.
    pub fn overlay(&mut self, input: &Input, namespace: &str) -> Result<Vec<Source>> {
        let (sources, mut diagnostics) = self.definitions.overlay(input, namespace);
        for object in input.objects() {
            let mut refuse = |field, error: String| diagnostics.push(object.diagnostic(Severity::Error, field, error));
            match (object.kind, scope(object.value)) {
                ("Namespace", _) if object.api_version == "v1" => match labels(object.value) {
                    Ok(labels) => self.namespaces.entry(object.name().into()).or_default().extend(labels),
                    Err(error) => refuse("metadata.labels", format!("{error}; put it in quotes")),
                },
                ("MutatingWebhookConfiguration", Some(Ok(scope))) => self.scope = Some(scope),
                ("MutatingWebhookConfiguration", Some(Err(error))) => {
                    refuse("metadata.annotations", format!("{error:#}"))
                }
                _ => {}
            }
        }
        definition::require_sound(&diagnostics)?;
        Ok(sources)
    }

    pub fn rulebook(&self) -> Rulebook {
        let scope = self.scope.clone().unwrap_or_else(Scope::chart_default);
        Rulebook::new(scope, self.namespaces.clone(), &self.definitions.0)
    }
}

fn labels(namespace: &Value) -> serde_json::Result<Labels> {
    let labels = Option::<HashMap<String, Option<String>>>::deserialize(&namespace["metadata"]["labels"])?;
    Ok(labels.into_iter().flatten().map(|(key, value)| (key, value.unwrap_or_default())).collect())
}

fn scope(configuration: &Value) -> Option<Result<Scope>> {
    let record = configuration["metadata"]["annotations"][keys::SCOPE_ANNOTATION].as_str()?;
    Some(serde_json::from_str(record).with_context(|| format!("cannot read the annotation {}", keys::SCOPE_ANNOTATION)))
}
