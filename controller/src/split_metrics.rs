//! The metrics of splits.

use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::{MetricType, counter::Counter, family::Family};
use valet_planner::split::WriteFailure;

pub struct SplitMetrics {
    pub fallbacks: Counter,
    writes: Family<[(&'static str, &'static str); 1], Counter>,
    gates: Arc<Gates>,
}

/// How many pods are gated, and since when the first has been. Its age is worked out at each scrape.
#[derive(Debug, Default)]
struct Gates(Mutex<(usize, Option<Timestamp>)>);

impl SplitMetrics {
    pub fn new(registry: &valet_runtime::Metrics) -> Self {
        let metrics = Self {
            fallbacks: registry.register("valet_split_fallbacks", "Pods evicted to fall back", Counter::default()),
            writes: registry.register("valet_pod_writes", "Attempts to write a pod of a split", Family::default()),
            gates: Arc::default(),
        };
        for outcome in ["ok", "conflict", "error"] {
            metrics.writes.get_or_create(&[("outcome", outcome)]).inc_by(0);
        }
        registry.collect(metrics.gates.clone());
        metrics
    }

    pub fn wrote(&self, failure: Option<WriteFailure>) {
        let outcome = failure.map_or("ok", |it| if it == WriteFailure::Outdated { "conflict" } else { "error" });
        self.writes.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub fn publish(&self, gates: (usize, Option<Timestamp>)) {
        *self.gates.0.lock().unwrap_or_else(PoisonError::into_inner) = gates;
    }
}

impl Collector for Gates {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let (count, since) = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let help = "Pods that wait at valet's scheduling gate.";
        encoder.encode_descriptor("valet_gated_pods", help, None, MetricType::Gauge)?.encode_gauge(&(count as i64))?;
        let help = "How long the first of those has waited.";
        let age = since.map_or(0.0, |since| Timestamp::now().duration_since(since).as_secs_f64());
        encoder.encode_descriptor("valet_oldest_gate_age_seconds", help, None, MetricType::Gauge)?.encode_gauge(&age)
    }
}
