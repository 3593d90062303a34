//! The rules and groups in force, and the classes that they name, kept current by watches.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    sync::{Arc, PoisonError, RwLock, RwLockReadGuard},
};

use futures::StreamExt;
use serde::{Deserialize, de::DeserializeOwned, de::IgnoredAny};
use serde_json::{Value, value::RawValue};
use valet_client::{Cache, Key, Query, Resource, Watch};
use valet_planner::catalog::{AwaitedReplacements, Catalog, Group, Rule, RuleId, Source};
use valet_planner::k8s::{Classes, FieldNames, NamedMeta, StoredObject};
use valet_runtime::{Gate, Runtime};

use crate::{kind::WatchedKind, metrics::Metrics, problems::summary, rule_sizes::RuleSizes, slow_lane::SlowLane};

/// A larger spec is compiled in the slow lane, because that may take more than a millisecond.
const QUICK_BYTES: usize = 16 << 10;

/// A change is made in place, unless a slow review still has a snapshot.
#[derive(Clone, Default)]
pub(crate) struct WatchedCatalog(Arc<RwLock<Arc<Catalog>>>);

/// It stays text, so that decoding cannot fail, and an edit of what no review reads compiles nothing.
#[derive(Deserialize)]
struct Stored {
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
    /// Named, so that it is skipped rather than buffered with the other fields.
    #[serde(rename = "metadata")]
    _metadata: IgnoredAny,
    #[serde(flatten)]
    other_fields: FieldNames,
}

fn text(raw: &Option<Box<RawValue>>) -> &str {
    raw.as_deref().map_or("null", RawValue::get)
}

fn source_of(kind: WatchedKind, key: &Key) -> Source {
    match kind {
        WatchedKind::ClusterRule | WatchedKind::Rule => Source::Rule(RuleId::new(key.namespace(), key.name())),
        WatchedKind::Group => Source::Group(key.name().into()),
    }
}

impl WatchedCatalog {
    pub(crate) fn start(
        runtime: &Runtime,
        metrics: &Metrics,
        sizes: &Arc<RuleSizes>,
        slow_lane: &Arc<SlowLane>,
    ) -> Self {
        let catalog = Self::default();
        for (kind, gate, resource) in [
            (WatchedKind::ClusterRule, "clusterpodassignmentrules", Resource::CLUSTER_RULES),
            (WatchedKind::Rule, "podassignmentrules", Resource::RULES),
            (WatchedKind::Group, "nodeassignmentgroups", Resource::GROUPS),
        ] {
            let gate = runtime.readiness.gate(gate);
            let events = runtime.api.watch(Query::all(resource));
            tokio::spawn(catalog.clone().follow(kind, events, gate, metrics.clone(), sizes.clone(), slow_lane.clone()));
        }
        catalog.follow_classes(runtime, "priorityclasses", Resource::PRIORITY_CLASSES, |it| &mut it.priority_classes);
        catalog.follow_classes(runtime, "runtimeclasses", Resource::RUNTIME_CLASSES, |it| &mut it.runtime_classes);
        catalog
    }

    /// Without the right to list them, the webhook is ready all the same.
    fn follow_classes<T>(
        &self,
        runtime: &Runtime,
        gate: &'static str,
        resource: Resource,
        field: fn(&mut Catalog) -> &mut Classes<T>,
    ) where
        T: DeserializeOwned + Clone + PartialEq + Send + 'static,
    {
        let (this, client, gate) = (self.clone(), runtime.api.clone(), runtime.readiness.gate(gate));
        tokio::spawn(async move {
            let set = |all| {
                this.change(|catalog| *field(catalog) = all);
                gate.open();
            };
            client.follow_classes(resource, || gate.open(), set).await;
        });
    }

    /// For a quick review only: changes wait for the guard, and further reviews for them.
    pub(crate) fn read(&self) -> RwLockReadGuard<'_, Arc<Catalog>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn snapshot(&self) -> Arc<Catalog> {
        self.read().clone()
    }

    pub(crate) fn set_leaderless(&self, is_leaderless: bool) {
        self.change(|catalog| catalog.is_leaderless = is_leaderless);
    }

    pub(crate) fn set_awaited(&self, awaited: AwaitedReplacements) {
        if self.read().awaited != awaited {
            self.change(|catalog| catalog.awaited = awaited);
        }
    }

    async fn follow(
        self,
        kind: WatchedKind,
        mut events: Watch<Stored>,
        gate: Gate,
        metrics: Metrics,
        sizes: Arc<RuleSizes>,
        slow_lane: Arc<SlowLane>,
    ) {
        // Only a hash of each spec is kept.
        let (mut specs, hasher) = (Cache::<u64>::default(), RandomState::new());
        let mut invalid = HashSet::new();
        while let Some(event) = events.next().await {
            let (mut latest, mut changes) = (None, Vec::new());
            let event = event.filter_map(|mut stored| {
                // A group's status names the exclusive pools that it had.
                stored.status = stored.status.filter(|_| matches!(kind, WatchedKind::Group));
                let Stored { spec, status, other_fields, .. } = latest.insert(stored);
                Some(hasher.hash_one((text(spec), text(status), Vec::from_iter(other_fields.iter()))))
            });
            specs.apply(event, |key, _, _| changes.push((key.clone(), latest.take())));
            for (key, stored) in changes {
                invalid.remove(&key);
                let source = source_of(kind, &key);
                if let Source::Rule(id) = &source {
                    sizes.stored(id, stored.as_ref().map(|stored| text(&stored.spec).len()));
                }
                let Some(stored) = stored else {
                    self.change(|catalog| catalog.remove(&source));
                    metrics.forget(source);
                    continue;
                };
                let result = match text(&stored.spec).len() {
                    ..=QUICK_BYTES => self.set(kind, &key, stored),
                    _ => {
                        let (catalog, key) = (self.clone(), key.clone());
                        let set = slow_lane.run(move || catalog.set(kind, &key, stored)).await;
                        set.unwrap_or_else(|error| Err(error.to_string()))
                    }
                };
                if let Err(cause) = result {
                    tracing::warn!(kind = kind.short_name(), name = %key, cause, "a stored object is invalid");
                    invalid.insert(key);
                }
            }
            metrics.loaded(kind, specs.count() - invalid.len(), invalid.len());
            if specs.is_loaded() {
                gate.open();
            }
            // Reviews share this thread, and would otherwise wait for a whole page of objects to be compiled.
            tokio::task::yield_now().await;
        }
    }

    /// An invalid object is set too: the planner decides what is left of it.
    fn set(&self, kind: WatchedKind, key: &Key, stored: Stored) -> Result<(), String> {
        let (name, namespace) = (key.name().to_owned(), key.namespace().map(str::to_owned));
        let (spec, unreadable) = match serde_json::from_str(text(&stored.spec)) {
            Ok(spec) => (spec, None),
            Err(error) => (Value::Null, Some(error)),
        };
        let object = StoredObject {
            metadata: NamedMeta { name, namespace, ..NamedMeta::default() },
            spec,
            status: serde_json::from_str(text(&stored.status)).unwrap_or_default(),
            other_fields: stored.other_fields,
        };
        // Each is compiled before the lock is taken, so that reviews need not wait for that.
        let problems = match kind {
            WatchedKind::ClusterRule | WatchedKind::Rule => {
                let rule = Arc::new(Rule::from(object));
                self.change(|catalog| catalog.insert_rule(rule.clone()));
                rule.errors().to_vec()
            }
            WatchedKind::Group => {
                let group = Arc::new(Group::from(object));
                self.change(|catalog| catalog.insert_group(group.clone()));
                group.errors.clone()
            }
        };
        match unreadable {
            Some(error) => Err(format!("spec: {error}")),
            None if problems.is_empty() => Ok(()),
            None => Err(summary(&problems)),
        }
    }

    fn change(&self, change: impl FnOnce(&mut Catalog)) {
        change(Arc::make_mut(&mut self.0.write().unwrap_or_else(PoisonError::into_inner)));
    }
}
