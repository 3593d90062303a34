//! The metrics of eviction policies, drawn from their status at each scrape.

use std::sync::{Arc, Mutex, PoisonError};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use valet_api::v1alpha1::{PodsToMove, PolicyStatus};
use valet_planner::moves::Policy;

#[derive(Debug, Default)]
pub struct PolicyMetrics(Mutex<Vec<Arc<Policy>>>);

impl PolicyMetrics {
    pub fn publish(&self, policies: Vec<Arc<Policy>>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = policies;
    }
}

impl Collector for PolicyMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let policies = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let statuses = || policies.iter().map(|policy| (&*policy.name, &policy.status));

        let mut gauge = |name, help, value: fn(&PolicyStatus) -> u32| {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            statuses().try_for_each(|(name, it)| family.encode_family(&[("policy", name)])?.encode_gauge(&value(it)))
        };
        gauge("valet_misplaced_pods", "Pods that are not where the rules say.", |status| status.misplaced)?;
        gauge("valet_moving_pods", "Moves that wait for a Ready replacement.", |status| status.moving)?;

        // A reason that has nothing to move reads as 0, where a missing series would look like a failure.
        let mut by_reason = |name, help, value: fn(&PodsToMove) -> Option<u32>| {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (policy, pods) in policies.iter().flat_map(|it| it.pods_to_move().map(move |pods| (&it.name, pods))) {
                if let Some(value) = value(&pods) {
                    let reason = format!("{:?}", pods.reason);
                    family.encode_family(&[("policy", policy), ("reason", &reason)])?.encode_gauge(&value)?;
                }
            }
            Ok(())
        };
        by_reason("valet_pods_to_move", "Pods that have a reason to move.", |pods| Some(pods.count))?;
        by_reason("valet_move_gain", "The workloads, nodes or waiting pods that those moves are for.", |pods| {
            pods.gain
        })?;

        let help = "Pods that cannot be moved now.";
        let mut family = encoder.encode_descriptor("valet_blocked_pods", help, None, MetricType::Gauge)?;
        for (name, blocked) in statuses().flat_map(|(name, it)| it.blocked.iter().map(move |blocked| (name, blocked))) {
            family.encode_family(&[("policy", name), ("reason", &*blocked.reason)])?.encode_gauge(&blocked.count)?;
        }

        let help = "Moves that have succeeded since the policy was created.";
        let mut family = encoder.encode_descriptor("valet_moved_pods", help, None, MetricType::Counter)?;
        for (name, status) in statuses() {
            let moved = u64::from(status.moved);
            family.encode_family(&[("policy", name)])?.encode_counter::<NoLabelSet, _, u64>(&moved, None)?;
        }

        let help = "1 if the policy is Ready, else 0.";
        let mut family = encoder.encode_descriptor("valet_policy_ready", help, None, MetricType::Gauge)?;
        for (name, ready) in statuses().filter_map(|(name, status)| Some((name, status.conditions.first()?))) {
            let labels = [("policy", name), ("reason", &*ready.reason)];
            family.encode_family(&labels)?.encode_gauge(&u32::from(ready.status == "True"))?;
        }
        Ok(())
    }
}
