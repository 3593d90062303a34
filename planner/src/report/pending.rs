//! Why pods are Pending, and whether a rule or a pool is to blame.

use std::collections::BTreeSet;

use valet_api::keys::{MOVE_GATE, SPLIT_GATE};

use super::cause::Cause;
use super::node_filter::FilteredNodes;
use crate::catalog::Source;
use crate::cluster::{ClusterState, Phase, Pod};
use crate::drift::{Attribution, Detector, Replacement};
use crate::k8s::{SchedulerReason, stable_hash};
use crate::scheduler::NodeShapes;
use crate::text;

/// The reason of the Event.
pub const HELD_BY_PLACEMENT: &str = "HeldByPlacement";
/// The API server's limit on an Event's message.
const MAX_MESSAGE: usize = 1024;
const MAX_NAMED: usize = 4;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnosis {
    /// Empty for a pod that has a node, or that no scheduler has tried yet.
    pub causes: Vec<Cause>,
    /// Without some rule or pool the pod would have more nodes to choose from, and valet will not change that by itself.
    pub is_held_by_placement: bool,
}

impl Diagnosis {
    /// The name and the message of the pod's Event. The name is the same for the same causes, so no leader repeats it.
    pub fn event(&self, pod: &Pod) -> Option<(String, String)> {
        self.is_held_by_placement.then(|| {
            let message = Vec::from_iter(self.causes.iter().take(MAX_NAMED).map(Cause::to_string)).join("; ");
            let message =
                self.causes.iter().take(1).fold(message, |all, it| format!("{all}. Next: {}", it.next_step()));
            let start = pod.name[..pod.name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
            (format!("{start}.{:016x}", stable_hash((pod.uid, &message))), text::line(&message, MAX_MESSAGE))
        })
    }
}

/// Holds for one state of the cluster.
pub struct Diagnoser<'a>(pub(super) Detector<'a>);

impl<'a> Diagnoser<'a> {
    pub fn new(cluster: &'a ClusterState) -> Self {
        Self(Detector::new(cluster))
    }

    pub fn diagnose(&mut self, pod: &Pod) -> Diagnosis {
        if pod.phase != Phase::Unscheduled || pod.class.is_stripped {
            return without_nodes(pod);
        }
        let replacement = self.0.replacement(pod);
        diagnose(&replacement, &self.0.shapes, pod)
    }
}

/// All that the pod itself tells.
pub(super) fn without_nodes(pod: &Pod) -> Diagnosis {
    let of_scheduler = reasons(pod).map(|reason| Cause::Scheduler { reason: reason.clone(), narrowed_by: Vec::new() });
    Diagnosis { causes: gates(pod).chain(of_scheduler).collect(), is_held_by_placement: false }
}

pub(super) fn diagnose(replacement: &Replacement, shapes: &NodeShapes, pod: &Pod) -> Diagnosis {
    let (stored, attributor) = (&*replacement.class.spec, replacement.attributor_of_stored_pod());
    let nodes = FilteredNodes::new(stored, &attributor, shapes);
    let by_labels = nodes.causes(&replacement.cluster.catalog);

    // Those of a node that has nothing but rules and pools against it, and that is large enough once it is empty.
    let mut narrowed_by = BTreeSet::new();
    for (sample, failures) in nodes.attributions() {
        let lacks = |reason: &SchedulerReason| matches!(reason, SchedulerReason::Insufficient(it) if sample.largest.get(it) < pod.requests.get(it));
        let sources: Option<Vec<_>> = failures.filter(|from| **from != Attribution::PackLeft).map(source_of).collect();
        narrowed_by.extend(sources.filter(|_| !reasons(pod).any(lacks)).into_iter().flatten());
    }
    let is_narrowed = !narrowed_by.is_empty();
    let narrowed_by = Vec::from_iter(narrowed_by.into_iter().flatten().take(MAX_NAMED));
    let of_scheduler = reasons(pod).filter(|it| by_labels.is_empty() && !it.is_of_labels_or_taints()).map(|reason| {
        let may_help = *reason != SchedulerReason::VolumeUnavailable;
        Cause::Scheduler {
            reason: reason.clone(),
            narrowed_by: if may_help { narrowed_by.clone() } else { Vec::new() },
        }
    });
    let causes = Vec::from_iter(gates(pod).chain(of_scheduler).chain(by_labels.iter().cloned()));

    let is_valets = |cause: &Cause| match cause {
        Cause::Gate(_) | Cause::NoNodes | Cause::PackLeft => false,
        Cause::Scheduler { narrowed_by, .. } => !narrowed_by.is_empty(),
        Cause::EmptyTerm { from } | Cause::NoNodeMatches { from, .. } | Cause::ClosestNodesFail { from, .. } => {
            source_of(from).is_some()
        }
        Cause::Taint(taint) => is_narrowed || attributor.pool_of_taint(taint).is_some(),
        _ => true,
    };
    Diagnosis { is_held_by_placement: pod.is_unschedulable() && causes.iter().any(is_valets), causes }
}

/// `None` if it is not valet's doing, and `Some(None)` for a rule that cannot be named any more.
fn source_of(from: &Attribution) -> Option<Option<Source>> {
    match from {
        Attribution::Valet(source) => Some(Some(source.clone())),
        Attribution::Pool(group) | Attribution::StoppedPackLeft(group) => {
            Some(Some(Source::Group(group.as_str().into())))
        }
        Attribution::OutdatedRule => Some(None),
        _ => None,
    }
}

fn gates(pod: &Pod) -> impl Iterator<Item = Cause> {
    let foreign = pod.not_scheduled.iter().filter(|_| pod.is_active()).flat_map(|it| &it.foreign_gate);
    pod.is_gated()
        .then_some(SPLIT_GATE)
        .into_iter()
        .chain(pod.awaits_nomination().then_some(MOVE_GATE))
        .chain(foreign.map(|name| &**name))
        .map(|name| Cause::Gate(name.into()))
}

fn reasons(pod: &Pod) -> impl Iterator<Item = &SchedulerReason> {
    pod.not_scheduled.iter().filter(|_| pod.is_unschedulable()).flat_map(|it| &it.reasons)
}
