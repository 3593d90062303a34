//! Pods that are out of place, by workload, as `drift` and `plan` print them.

use std::collections::BTreeMap;

use serde::Serialize;
use valet_planner::report::{DriftedPod, DriftedWorkload, Obstacle};

use crate::advice;
use crate::options::Global;
use crate::output::{Tone, count, paint, printable, some_of};

#[derive(Serialize)]
pub struct WorkloadEntry {
    namespace: String,
    owner: String,
    pods: Vec<PodEntry>,
    /// `None` if every replacement would have a node to go to.
    obstacle: Option<ObstacleEntry>,
    restart: String,
}

#[derive(Serialize)]
struct PodEntry {
    name: String,
    /// `None` for a Pending pod.
    node: Option<String>,
    reasons: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ObstacleEntry {
    reason: &'static str,
    message: String,
    /// valet's rules leave no node at all. Otherwise it is only a warning.
    dead_end: bool,
}

impl From<Obstacle> for ObstacleEntry {
    fn from(obstacle: Obstacle) -> Self {
        let (blocker, message) = (&obstacle.blocker, obstacle.to_string());
        Self { reason: blocker.reason(), message, dead_end: blocker.is_valets_dead_end() }
    }
}

pub fn entries(global: &Global, drifted: Vec<DriftedWorkload>) -> Vec<WorkloadEntry> {
    let entry = |DriftedWorkload { workload, pods, restart, obstacle }| {
        let names: Vec<_> = pods.iter().map(|pod: &DriftedPod| pod.name.as_str()).collect();
        let restart = advice::line(global, &restart, &workload, &names);
        let pod = |pod: DriftedPod| PodEntry {
            name: pod.name,
            node: pod.node.as_deref().map(Into::into),
            reasons: pod.drift.map(|drift| drift.reasons()).unwrap_or_default(),
        };
        WorkloadEntry {
            owner: workload.to_string(),
            namespace: workload.namespace,
            pods: pods.into_iter().map(pod).collect(),
            obstacle: obstacle.map(Into::into),
            restart,
        }
    };
    drifted.into_iter().map(entry).collect()
}

pub fn pods_in(workloads: &[WorkloadEntry]) -> usize {
    workloads.iter().map(|workload| workload.pods.len()).sum()
}

pub fn render(workloads: &[WorkloadEntry]) -> String {
    let mut text = String::new();
    for workload in workloads {
        let title = printable(&format!("{} in {}", workload.owner, workload.namespace));
        let pods = if workload.pods.is_empty() { "no pod now".into() } else { count(workload.pods.len(), "pod") };
        text += &format!("{}: {pods}\n", paint(Tone::Heading, title));
        let mut by_reasons = BTreeMap::<_, Vec<_>>::new();
        for pod in &workload.pods {
            let place = pod.node.as_ref().map_or("Pending".into(), |node| format!("on {node}"));
            by_reasons.entry(&pod.reasons).or_default().push(format!("{} ({place})", pod.name));
        }
        for (reasons, pods) in by_reasons {
            text += &format!("  {}\n", some_of(&pods));
            text.extend(reasons.iter().map(|reason| format!("    {}\n", paint(Tone::Caution, printable(reason)))));
        }
        if let Some(ObstacleEntry { message, dead_end, .. }) = &workload.obstacle {
            let label = if *dead_end { paint(Tone::Bad, "error") } else { paint(Tone::Caution, "warning") };
            text += &format!("  {label}: {}\n", printable(message));
        }
        if !workload.pods.is_empty() {
            text += &format!("  restart: {}\n", workload.restart);
        }
        text += "\n";
    }
    text
}
