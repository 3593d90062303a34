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
    registry::Registry,
};

use crate::event::Key;

type ByResource = Family<[(&'static str, String); 1], Counter>;

#[derive(Clone, Default)]
pub struct WatchMetrics {
    ages: Arc<Ages>,
    lists: ByResource,
    errors: ByResource,
    undecodable: ByResource,
}

/// One watch's share of the metrics.
#[derive(Debug)]
pub(crate) struct WatchStats {
    pub(crate) resource: String,
    began: Instant,
    heard_after_millis: AtomicU64,
    /// 0 unless it has failed since it was last current.
    failed_after_millis: AtomicU64,
    /// The last call of `catch_up` that it has answered. The highest number while it lists.
    pub(crate) caught_up: AtomicU64,
    pub(crate) lists: Counter,
    pub(crate) errors: Counter,
}

#[derive(Debug, Default)]
struct Ages(Mutex<Vec<Weak<WatchStats>>>);

impl WatchMetrics {
    pub fn register(&self, registry: &mut Registry) {
        registry.register_collector(Box::new(self.ages.clone()));
        registry.register("valet_watch_lists", "Complete lists, the first included", self.lists.clone());
        registry.register("valet_watch_errors", "Lists and watches that failed", self.errors.clone());
        registry.register("valet_watch_undecodable", "Objects skipped as undecodable", self.undecodable.clone());
    }

    /// For how long some watch has been failing, or listing again after that.
    pub fn longest_gap(&self) -> Duration {
        let watches = self.ages.0.lock().unwrap_or_else(PoisonError::into_inner);
        let gap = |stats: Arc<WatchStats>| match stats.failed_after_millis.load(Relaxed) {
            0 => Duration::ZERO,
            failed => stats.began.elapsed().saturating_sub(Duration::from_millis(failed)),
        };
        watches.iter().filter_map(Weak::upgrade).map(gap).max().unwrap_or_default()
    }

    pub(crate) fn have_all_caught_up(&self, call: u64) -> bool {
        let watches = self.ages.0.lock().unwrap_or_else(PoisonError::into_inner);
        watches.iter().filter_map(Weak::upgrade).all(|stats| stats.caught_up.load(Relaxed) >= call)
    }

    /// Logs and counts an object that cannot be decoded.
    pub(crate) fn skipped(&self, resource: &str, key: &Key, error: &serde_json::Error) {
        tracing::warn!(resource, %key, %error, "skipping an object that cannot be decoded");
        self.undecodable_of(resource).inc();
    }

    pub(crate) fn undecodable_of(&self, resource: &str) -> Counter {
        self.undecodable.get_or_create_owned(&[("resource", resource.to_owned())])
    }

    pub(crate) fn track(&self, resource: &str) -> Arc<WatchStats> {
        // A series that starts with its first failure would hide that failure from rate().
        self.undecodable_of(resource);
        let labels = [("resource", resource.to_owned())];
        let stats = Arc::new(WatchStats {
            resource: resource.to_owned(),
            began: Instant::now(),
            heard_after_millis: AtomicU64::new(0),
            failed_after_millis: AtomicU64::new(0),
            caught_up: AtomicU64::new(u64::MAX),
            lists: self.lists.get_or_create_owned(&labels),
            errors: self.errors.get_or_create_owned(&labels),
        });
        let mut watches = self.ages.0.lock().unwrap_or_else(PoisonError::into_inner);
        watches.retain(|stats| stats.strong_count() > 0);
        watches.push(Arc::downgrade(&stats));
        stats
    }
}

impl WatchStats {
    /// The API server has just shown that the watch is current.
    pub(crate) fn mark_current(&self) {
        self.heard_after_millis.store(self.millis(), Relaxed);
        self.failed_after_millis.store(0, Relaxed);
    }

    pub(crate) fn mark_behind(&self) {
        let _ = self.failed_after_millis.compare_exchange(0, self.millis().max(1), Relaxed, Relaxed);
    }

    fn millis(&self) -> u64 {
        u64::try_from(self.began.elapsed().as_millis()).unwrap_or(u64::MAX)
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
        let watches = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for stats in watches.iter().filter_map(Weak::upgrade) {
            let age = oldest.entry(stats.resource.clone()).or_default();
            *age = stats.age().max(*age);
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
