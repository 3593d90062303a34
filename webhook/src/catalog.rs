//! The rules and groups in force, kept current by three watches.

use std::{
    collections::HashSet,
    sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
};

use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use valet_client::{Cache, Key, Query, Resource, Watch};
use valet_planner::catalog::{Catalog, Group, Rule, RuleId, Source};
use valet_runtime::{Gate, Runtime};

use crate::{kind::WatchedKind, metrics::Metrics, problems::summary};

#[derive(Clone, Default)]
pub(crate) struct WatchedCatalog(Arc<RwLock<Catalog>>);

/// The spec stays text, so that decoding cannot fail, and an edit of the status alone compiles nothing.
#[derive(Deserialize)]
struct Stored {
    spec: Option<Box<RawValue>>,
}

fn source_of(kind: WatchedKind, key: &Key) -> Source {
    match kind {
        WatchedKind::ClusterRule | WatchedKind::Rule => Source::Rule(RuleId::new(key.namespace(), key.name())),
        WatchedKind::Group => Source::Group(key.name().into()),
    }
}

impl WatchedCatalog {
    pub(crate) fn start(runtime: &Runtime, metrics: &Metrics) -> Self {
        let catalog = Self::default();
        for (kind, gate, resource) in [
            (WatchedKind::ClusterRule, "clusterpodassignmentrules", Resource::CLUSTER_RULES),
            (WatchedKind::Rule, "podassignmentrules", Resource::RULES),
            (WatchedKind::Group, "nodeassignmentgroups", Resource::GROUPS),
        ] {
            let gate = runtime.readiness.gate(gate);
            tokio::spawn(catalog.clone().follow(kind, runtime.api.watch(Query::all(resource)), gate, metrics.clone()));
        }
        catalog
    }

    pub(crate) fn read(&self) -> RwLockReadGuard<'_, Catalog> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    async fn follow(self, kind: WatchedKind, mut events: Watch<Stored>, gate: Gate, metrics: Metrics) {
        let mut specs = Cache::<Box<str>>::default();
        let mut invalid = HashSet::new();
        while let Some(event) = events.next().await {
            let event = event.filter_map(|stored| Some(stored.spec.map_or_else(|| "null".into(), Into::into)));
            specs.apply(event, |key, _, spec| {
                invalid.remove(key);
                let source = source_of(kind, key);
                let Some(spec) = spec else {
                    self.write().remove(&source);
                    return metrics.forget(source);
                };
                if let Err(cause) = self.set(source, spec) {
                    tracing::warn!(kind = kind.short_name(), name = %key, cause, "a stored object is invalid");
                    invalid.insert(key.clone());
                }
            });
            metrics.loaded(kind, specs.count() - invalid.len(), invalid.len());
            if specs.is_loaded() {
                gate.open();
            }
            // Reviews share this thread, and would otherwise wait for a whole page of objects to be compiled.
            tokio::task::yield_now().await;
        }
    }

    /// An invalid object is set too: the planner decides what is left of it.
    fn set(&self, source: Source, spec: &str) -> Result<(), String> {
        let parsed = serde_json::from_str::<Value>(spec);
        let spec = parsed.as_ref().unwrap_or(&Value::Null);
        // Each is compiled before the lock is taken, so that reviews need not wait for that.
        let problems = match source {
            Source::Rule(id) => {
                let rule = Arc::new(Rule::compile(id, spec));
                self.write().insert_rule(rule.clone());
                rule.errors().to_vec()
            }
            Source::Group(name) => {
                let group = Arc::new(Group::compile(&name, spec));
                self.write().insert_group(group.clone());
                group.errors.clone()
            }
        };
        match parsed {
            Err(error) => Err(format!("spec: {error}")),
            Ok(_) if problems.is_empty() => Ok(()),
            Ok(_) => Err(summary(&problems)),
        }
    }

    fn write(&self) -> RwLockWriteGuard<'_, Catalog> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}
