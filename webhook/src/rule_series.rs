//! A counter with a series for each rule and group, of which one namespace's rules get only so many.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use prometheus_client::encoding::{EncodeLabelSet, LabelSetEncoder};
use prometheus_client::metrics::{counter::Counter, family::Family};
use valet_planner::catalog::{RuleId, Source};

use crate::kind::WatchedKind;

const PER_NAMESPACE: usize = 100;
/// The name under which a namespace's further rules are counted together. No object can have it.
const OTHER: &str = "_other";

#[derive(Clone)]
pub(crate) struct RuleSeries {
    family: Family<Series, Counter>,
    /// How many rules of each namespace have a series of their own.
    counts: Arc<Mutex<HashMap<String, usize>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Series(Source);

impl EncodeLabelSet for Series {
    fn encode(&self, encoder: &mut LabelSetEncoder) -> std::fmt::Result {
        let (kind, namespace, name) = match &self.0 {
            Source::Rule(id) if id.namespace().is_some() => (WatchedKind::Rule, id.namespace(), id.name()),
            Source::Rule(id) => (WatchedKind::ClusterRule, None, id.name()),
            Source::Group(name) => (WatchedKind::Group, None, &**name),
        };
        // Prometheus uses the label `namespace` for the namespace of the scraped pod.
        [("kind", kind.short_name()), ("rule_namespace", namespace.unwrap_or_default()), ("name", name)].encode(encoder)
    }
}

impl Series {
    fn other(namespace: &str) -> Self {
        Self(Source::Rule(RuleId::new(Some(namespace), OTHER)))
    }

    fn namespace(&self) -> Option<&str> {
        match &self.0 {
            Source::Rule(id) => id.namespace(),
            Source::Group(_) => None,
        }
    }
}

impl RuleSeries {
    pub(crate) fn register(registry: &valet_runtime::Metrics, name: &str, help: &str) -> Self {
        Self { family: registry.register(name, help, Family::default()), counts: Arc::default() }
    }

    pub(crate) fn count(&self, source: Source) {
        let series = Series(source);
        if self.family.get(&series).map(|counter| counter.inc()).is_some() {
            return;
        }
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(namespace) = series.namespace()
            && self.family.get(&series).is_none()
        {
            let count = counts.entry(namespace.to_owned()).or_default();
            if *count == PER_NAMESPACE {
                self.family.get_or_create(&Series::other(namespace)).inc();
                return;
            }
            *count += 1;
        }
        self.family.get_or_create(&series).inc();
    }

    pub(crate) fn forget(&self, source: Source) {
        let series = Series(source);
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        if self.family.remove(&series)
            && let Some(namespace) = series.namespace()
            && let Some(count) = counts.get_mut(namespace)
        {
            *count -= 1;
            if *count == 0 {
                counts.remove(namespace);
                self.family.remove(&Series::other(namespace));
            }
        }
    }
}
