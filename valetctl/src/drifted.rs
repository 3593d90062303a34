//! Pods that need a restart, by workload, as `drift` and `plan` print them.

use std::collections::BTreeMap;

use serde::Serialize;
use valet_planner::drift::Restart;
use valet_planner::k8s::Workload;
use valet_planner::report::{DriftedPod, DriftedWorkload};

use crate::options::Global;
use crate::output::{Tone, count, paint, printable, some_of};

#[derive(Serialize)]
pub struct WorkloadEntry {
    namespace: String,
    owner: String,
    pods: Vec<PodEntry>,
    restart: String,
}

#[derive(Serialize)]
struct PodEntry {
    name: String,
    /// `None` for a Pending pod.
    node: Option<String>,
    reasons: Vec<String>,
}

pub fn entries(global: &Global, drifted: Vec<DriftedWorkload>) -> Vec<WorkloadEntry> {
    let entry = |DriftedWorkload { workload, pods, restart }| {
        let names: Vec<_> = pods.iter().map(|pod: &DriftedPod| pod.name.as_str()).collect();
        let restart = restart_command(global, restart, &workload, &names);
        let pod = |pod: DriftedPod| PodEntry {
            name: pod.name,
            node: pod.node.as_deref().map(Into::into),
            reasons: pod.drift.reasons(),
        };
        WorkloadEntry {
            owner: workload.to_string(),
            namespace: workload.namespace,
            pods: pods.into_iter().map(pod).collect(),
            restart,
        }
    };
    drifted.into_iter().map(entry).collect()
}

/// The command that replaces these pods, in the cluster that valetctl was pointed at.
pub fn restart_command(global: &Global, restart: Restart, workload: &Workload, pods: &[&str]) -> String {
    let title = workload.to_string();
    let kubeconfig = global.kubeconfig.as_ref().map(|path| path.to_string_lossy());
    let mut words = vec!["kubectl"];
    words.extend(kubeconfig.iter().flat_map(|path| ["--kubeconfig", path]));
    words.extend(global.context.iter().flat_map(|context| ["--context", context]));
    words.extend(["-n", &workload.namespace]);
    if restart == Restart::Rollout {
        words.extend(["rollout", "restart", &title]);
    } else {
        words.extend(["delete", "pod"].iter().chain(pods));
    }
    let command = words.into_iter().map(quoted).collect::<Vec<_>>().join(" ");
    if restart == Restart::DeleteAndApply {
        format!("{command}  # nothing recreates it: apply it again")
    } else {
        command
    }
}

/// An owner's name is whatever the author of the reference wrote, and the command is meant to be pasted.
fn quoted(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c)) {
        return word.into();
    }
    format!("'{}'", printable(word).replace('\'', r"'\''"))
}

pub fn pods_in(workloads: &[WorkloadEntry]) -> usize {
    workloads.iter().map(|workload| workload.pods.len()).sum()
}

pub fn render(workloads: &[WorkloadEntry]) -> String {
    let mut text = String::new();
    for workload in workloads {
        let title = printable(&format!("{} in {}", workload.owner, workload.namespace));
        text += &format!("{}: {}\n", paint(Tone::Heading, title), count(workload.pods.len(), "pod"));
        let mut by_reasons = BTreeMap::<_, Vec<_>>::new();
        for pod in &workload.pods {
            let place = pod.node.as_ref().map_or("Pending".into(), |node| format!("on {node}"));
            by_reasons.entry(&pod.reasons).or_default().push(format!("{} ({place})", pod.name));
        }
        for (reasons, pods) in by_reasons {
            text += &format!("  {}\n", some_of(&pods));
            text.extend(reasons.iter().map(|reason| format!("    {}\n", paint(Tone::Caution, printable(reason)))));
        }
        text += &format!("  restart: {}\n\n", workload.restart);
    }
    text
}
