//! The metrics of the pods that run outside their ReplicaSet.

use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

/// How many there are, and when the first left. Its age is worked out at each scrape.
#[derive(Debug, Default)]
pub struct ReplacedPods(Mutex<(usize, Option<Timestamp>)>);

impl ReplacedPods {
    pub fn publish(&self, count: usize, since: Option<Timestamp>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = (count, since);
    }
}

impl Collector for ReplacedPods {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let (count, since) = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let age = since.map_or(0.0, |since| Timestamp::now().duration_since(since).as_secs_f64());
        let gauges = [
            ("valet_replaced_pods", "Pods that run outside their ReplicaSet while a replacement starts.", count as f64),
            ("valet_oldest_replaced_pod_age_seconds", "How long the first of those has done so.", age),
        ];
        gauges.into_iter().try_for_each(|(name, help, value)| {
            encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value)
        })
    }
}
