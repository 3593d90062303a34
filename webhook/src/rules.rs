//! The rules and groups in force, kept current by three watches.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, PoisonError, RwLock, RwLockReadGuard},
};

use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use valet_api::{ClusterPodAssignmentRule, GroupSpec, NodeAssignmentGroup, PodAssignmentRule};
use valet_planner::{
    pods::{Policy, RuleId, Source},
    validate,
};
use valet_runtime::{
    Gate, Runtime,
    watch::{self, Cache, Key, Watch},
};

use crate::{kind::WatchedKind, metrics::Metrics, problems::summary};

#[derive(Default)]
pub(crate) struct RulesAndGroups {
    pub(crate) policy: Policy,
    /// For `/validate`, which warns of unknown pools. An invalid group has none.
    pub(crate) groups: HashMap<String, GroupSpec>,
}

#[derive(Clone, Default)]
pub(crate) struct Rules(Arc<RwLock<RulesAndGroups>>);

/// The spec stays text, so that no object is beyond decoding, and an edit of
/// the status alone is seen to change nothing.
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

impl Rules {
    pub(crate) fn start(runtime: &Runtime, metrics: &Metrics) -> Self {
        let rules = Self::default();
        for (kind, gate, source) in [
            (WatchedKind::ClusterRule, "clusterpodassignmentrules", watch::Source::all::<ClusterPodAssignmentRule>()),
            (WatchedKind::Rule, "podassignmentrules", watch::Source::all::<PodAssignmentRule>()),
            (WatchedKind::Group, "nodeassignmentgroups", watch::Source::all::<NodeAssignmentGroup>()),
        ] {
            let gate = runtime.readiness.gate(gate);
            tokio::spawn(rules.clone().follow(kind, runtime.watch(source), gate, metrics.clone()));
        }
        rules
    }

    pub(crate) fn read(&self) -> RwLockReadGuard<'_, RulesAndGroups> {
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
                    self.remove(&source);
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
            // A page of objects is compiled without a pause otherwise, and reviews share the thread.
            tokio::task::yield_now().await;
        }
    }

    /// An invalid object is set too: the planner decides what is left of it.
    fn set(&self, source: Source, spec: &str) -> Result<(), String> {
        let parsed = serde_json::from_str::<Value>(spec);
        let spec = parsed.as_ref().unwrap_or(&Value::Null);
        let problems = match source {
            Source::Rule(id) => self.edit(|state| state.policy.set_rule(id, spec)),
            Source::Group(name) => {
                let group = validate::group(&name, spec).spec.unwrap_or_default();
                self.edit(|state| {
                    state.groups.insert(name.to_string(), group);
                    state.policy.set_group(&name, spec)
                })
            }
        };
        match parsed {
            Err(error) => Err(format!("spec: {error}")),
            Ok(_) if problems.is_empty() => Ok(()),
            Ok(_) => Err(summary(&problems)),
        }
    }

    fn remove(&self, source: &Source) {
        self.edit(|state| match source {
            Source::Rule(id) => state.policy.remove_rule(id),
            Source::Group(name) => {
                state.groups.remove(&**name);
                state.policy.remove_group(name);
            }
        });
    }

    fn edit<T>(&self, edit: impl FnOnce(&mut RulesAndGroups) -> T) -> T {
        edit(&mut self.0.write().unwrap_or_else(PoisonError::into_inner))
    }
}
