//! The controller's metrics.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::{MetricType, counter::Counter, family::Family};
use valet_client::ErrorKind;
use valet_planner::pools::{GroupPlan, Packed};

use crate::{move_metrics::ReplacedPods, policy_metrics::PolicyMetrics, split_metrics::SplitMetrics};

pub struct Metrics {
    plans: Counter,
    plan_seconds: Histogram,
    writes: Family<[(&'static str, &'static str); 1], Counter>,
    last_plan: Arc<LastPlan>,
    pub policies: Arc<PolicyMetrics>,
    pub replaced: Arc<ReplacedPods>,
    pub splits: SplitMetrics,
}

/// Series drawn from the last plan at each scrape, so that they go with their nodes and groups.
#[derive(Debug, Default)]
struct LastPlan(Mutex<(Vec<GroupPlan>, Vec<Packed>)>);

fn outcome(failure: Option<ErrorKind>) -> [(&'static str, &'static str); 1] {
    let outcome = match failure {
        None => "ok",
        Some(kind) if kind.is_stale() => "conflict",
        Some(_) => "error",
    };
    [("outcome", outcome)]
}

impl Metrics {
    pub fn new(registry: &valet_runtime::Metrics) -> Self {
        let plan_seconds = Histogram::new(exponential_buckets(0.001, 4.0, 7));
        let metrics = Self {
            plans: registry.register("valet_plans", "Plans made", Counter::default()),
            plan_seconds: registry.register("valet_plan_duration_seconds", "Time to make a plan", plan_seconds),
            writes: registry.register("valet_node_writes", "Attempts to write a node", Family::default()),
            last_plan: Arc::default(),
            policies: Arc::default(),
            replaced: Arc::default(),
            splits: SplitMetrics::new(registry),
        };
        // A series that starts with its first failure would hide that failure from rate().
        for failure in [None, Some(ErrorKind::Conflict), Some(ErrorKind::Rejected)] {
            metrics.writes.get_or_create(&outcome(failure)).inc_by(0);
        }
        registry.collect(metrics.last_plan.clone());
        registry.collect(metrics.policies.clone());
        registry.collect(metrics.replaced.clone());
        metrics
    }

    pub fn planned(&self, took: Duration) {
        self.plans.inc();
        self.plan_seconds.observe(took.as_secs_f64());
    }

    pub fn wrote(&self, failure: Option<ErrorKind>) {
        self.writes.get_or_create(&outcome(failure)).inc();
    }

    pub fn publish(&self, mut groups: Vec<GroupPlan>, packed: Vec<Packed>) {
        groups.retain(|group| !group.finished);
        *self.last_plan.lock() = (groups, packed);
    }

    /// Drops the series of groups, pools and policies, which only the leader reports.
    pub fn withdraw(&self) {
        self.publish(Vec::new(), Vec::new());
        self.policies.publish(Vec::new());
        self.replaced.publish(0, None);
        self.splits.publish((0, None));
    }
}

impl LastPlan {
    fn lock(&self) -> MutexGuard<'_, (Vec<GroupPlan>, Vec<Packed>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Collector for LastPlan {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let (groups, packed) = &*self.lock();

        let help = "Nodes that a pool wants, has, and has available.";
        let mut family = encoder.encode_descriptor("valet_pool_nodes", help, None, MetricType::Gauge)?;
        for group in groups {
            for pool in &group.status.assignments {
                for (state, nodes) in
                    [("desired", pool.desired), ("current", pool.current), ("available", pool.available)]
                {
                    let labels = [("group", &*group.name), ("assignment", &*pool.name), ("state", state)];
                    family.encode_family(&labels)?.encode_gauge(&nodes)?;
                }
            }
        }

        let help = "The share of a pool's scarcest resource that pods request, from 0 to 1.";
        let mut family = encoder.encode_descriptor("valet_pool_full_ratio", help, None, MetricType::Gauge)?;
        for (group, pool) in groups.iter().flat_map(|group| group.fullness.iter().map(move |pool| (group, pool))) {
            let labels = [("group", &*group.name), ("assignment", &*pool.assignment)];
            family.encode_family(&labels)?.encode_gauge(&pool.scarcest.fullness.ratio().min(1.0))?;
        }

        let help = "1 if the group is Ready, else 0.";
        let mut family = encoder.encode_descriptor("valet_group_ready", help, None, MetricType::Gauge)?;
        for (group, ready) in groups.iter().filter_map(|group| Some((group, group.status.conditions.first()?))) {
            let labels = [("group", &*group.name), ("reason", &*ready.reason)];
            family.encode_family(&labels)?.encode_gauge(&u32::from(ready.status == "True"))?;
        }

        let help = "How full a member of a PackLeft pool is, from 0 to 1.";
        let mut family = encoder.encode_descriptor("kubevalet_packleft_full_percent", help, None, MetricType::Gauge)?;
        packed.iter().try_for_each(|member| {
            let labels = [
                ("node_assignment_group", &*member.group),
                ("node_assignment", &*member.assignment),
                ("node_name", &*member.node),
                ("pack_left_state", member.state.as_str()),
            ];
            family.encode_family(&labels)?.encode_gauge(&member.fullness.ratio().min(1.0))
        })
    }
}
