//! The metrics of all watches.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, PoisonError, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use prometheus_client::{
    collector::Collector,
    encoding::DescriptorEncoder,
    metrics::{MetricType, counter::Counter, family::Family},
};

use crate::Metrics;

type ByResource = Family<[(&'static str, String); 1], Counter>;

#[derive(Clone)]
pub(crate) struct Health {
    ages: Arc<Ages>,
    lists: ByResource,
    errors: ByResource,
    undecodable: ByResource,
}

/// One watch's share of the metrics.
#[derive(Debug)]
pub(super) struct Pulse {
    resource: String,
    began: Instant,
    heard_after_millis: AtomicU64,
    pub(super) lists: Counter,
    pub(super) errors: Counter,
    pub(super) undecodable: Counter,
}

#[derive(Debug, Default)]
struct Ages(Mutex<Vec<Weak<Pulse>>>);

impl Health {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let ages = Arc::<Ages>::default();
        metrics.collect(ages.clone());
        let counter = |name, help| metrics.register(name, help, ByResource::default());
        Self {
            ages,
            lists: counter("valet_watch_lists", "Complete lists, the first included"),
            errors: counter("valet_watch_errors", "Lists and watches that failed"),
            undecodable: counter("valet_watch_undecodable", "Objects skipped as undecodable"),
        }
    }

    pub(super) fn track(&self, resource: &str) -> Arc<Pulse> {
        let labels = [("resource", resource.to_owned())];
        let pulse = Arc::new(Pulse {
            resource: resource.to_owned(),
            began: Instant::now(),
            heard_after_millis: AtomicU64::new(0),
            lists: self.lists.get_or_create_owned(&labels),
            errors: self.errors.get_or_create_owned(&labels),
            undecodable: self.undecodable.get_or_create_owned(&labels),
        });
        let mut pulses = self.ages.0.lock().unwrap_or_else(PoisonError::into_inner);
        pulses.retain(|pulse| pulse.strong_count() > 0);
        pulses.push(Arc::downgrade(&pulse));
        pulse
    }
}

impl Pulse {
    /// The API server has just shown that the watch is current.
    pub(super) fn beat(&self) {
        let millis = u64::try_from(self.began.elapsed().as_millis()).unwrap_or(u64::MAX);
        self.heard_after_millis.store(millis, Relaxed);
    }

    fn age(&self) -> Duration {
        let heard = Duration::from_millis(self.heard_after_millis.load(Relaxed));
        self.began.elapsed().saturating_sub(heard)
    }
}

impl Collector for Ages {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        // Two watches of one resource must not make two equal series.
        let mut oldest = BTreeMap::<String, Duration>::new();
        let pulses = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for pulse in pulses.iter().filter_map(Weak::upgrade) {
            let age = oldest.entry(pulse.resource.clone()).or_default();
            *age = pulse.age().max(*age);
        }
        let mut family = encoder.encode_descriptor(
            "valet_watch_age_seconds",
            "Time since the watch was last known to be current.",
            None,
            MetricType::Gauge,
        )?;
        oldest.into_iter().try_for_each(|(resource, age)| {
            family.encode_family(&[("resource", resource)])?.encode_gauge(&age.as_secs_f64())
        })
    }
}
