//! Why a pod is where it is, or why it is nowhere.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::as_text;
use super::node_filter::{Cause, Exclusion, FilteredNodes};
use super::rule_history::RuleHistory;
use super::splits::PodSplit;
use crate::admission::{self, PodManifest, Refusal};
use crate::catalog::{OutOfScope, Request};
use crate::drift::{Attributor, ClusterView, Drift, Replacement, RuleChange, Violation, applied_effects};
use crate::k8s::{DEFAULT_SCHEDULER, IncomingPod, Phase, Pod, SchedulingSpec};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    #[serde(serialize_with = "as_text::optional")]
    pub scheduler: Option<SchedulerNote>,
    /// The node that the pod is bound to.
    pub node: Option<String>,
    /// Why the webhook is not called for the pod's namespace.
    #[serde(serialize_with = "as_text::optional")]
    pub out_of_scope: Option<OutOfScope>,
    /// Why the pod, or one like it, would be refused today.
    #[serde(serialize_with = "as_text::optional")]
    pub refused: Option<Refusal>,
    pub warnings: Vec<String>,
    pub rules: Vec<RuleHistory>,
    /// The nodes that its labels and taints allow. Room, ports, volumes and other pods are not considered.
    pub fitting: Vec<String>,
    pub excluded: Vec<Exclusion>,
    /// Why no node fits a pod that needs one.
    pub causes: Vec<Cause>,
    /// Why today's rules and pools would not allow its node.
    #[serde(serialize_with = "as_text::each")]
    pub misplaced: Vec<Violation>,
    /// The changes since its creation that a new pod would profit from.
    #[serde(serialize_with = "as_text::each")]
    pub outdated: Vec<RuleChange>,
    /// It waits at valet's gate for its subset.
    pub gated: bool,
    /// Today's rules split such pods. [`split_of`](super::split_of) tells more, from the other pods.
    #[serde(skip)]
    pub has_split: bool,
    pub split: Option<PodSplit>,
}

/// What the scheduler made of a pod that it has not placed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SchedulerNote {
    Message(String),
    /// The pod names this scheduler, not the default one, and has had no answer.
    Silent(String),
}

impl fmt::Display for SchedulerNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Message(message) => f.write_str(message),
            Self::Silent(name) => write!(f, "{name} has said nothing of the pod; is that scheduler running?"),
        }
    }
}

/// For a pod that is yet to be created.
pub fn foresee(view: ClusterView, manifest: &PodManifest) -> Explanation {
    let out_of_scope = view.out_of_scope(&manifest.namespace);
    let evaluate = |pod: &IncomingPod, request: &Request| admission::evaluate(view.catalog, pod, request);
    let evaluations = out_of_scope.is_none().then(|| manifest.review(view.namespaces, manifest.pod(), evaluate).ok());
    let evaluations = evaluations.flatten().unwrap_or_default();
    let rules = evaluations.iter().cloned().map(RuleHistory::of_new_pod).collect();
    let mut explanation = Explanation { out_of_scope, rules, ..Explanation::default() };
    match admission::dry_run(view.catalog, view.namespaces, manifest) {
        Ok(admitted) => {
            let spec = |pod: &Value| SchedulingSpec::deserialize(&pod["spec"]).unwrap_or_default();
            let (incoming, effects) = (spec(manifest.pod()), applied_effects(evaluations));
            explanation.filter(view, &spec(&admitted.pod), &Attributor::for_new_pod(view.catalog, &incoming, &effects));
            explanation.warnings = admitted.warnings;
        }
        Err(refusal) => explanation.refused = Some(refusal),
    }
    explanation
}

/// For a pod that exists, and so keeps what the rules gave it when it was created.
pub fn explain(view: ClusterView, pod: &Pod) -> Explanation {
    let class = pod.exact_class();
    let replacement = Replacement::of(view, class.clone(), pod.created());
    let (today, recorded) = (replacement.evaluate(admission::evaluate_all), Vec::from_iter(replacement.recorded()));
    let is_unscheduled = pod.phase == Phase::Unscheduled;
    let message = pod.not_scheduled.as_ref().and_then(|it| it.message.clone()).map(SchedulerNote::Message);
    let other_scheduler = Some(class.spec.scheduler()).filter(|name| is_unscheduled && *name != DEFAULT_SCHEDULER);
    let mut explanation = Explanation {
        scheduler: message.or_else(|| other_scheduler.map(|name| SchedulerNote::Silent(name.to_owned()))),
        node: pod.node.as_deref().map(Into::into),
        out_of_scope: view.out_of_scope(&class.namespace),
        refused: replacement.admitted.as_ref().err().cloned(),
        rules: RuleHistory::of_existing_pod(view.catalog, today, &recorded, pod.created()),
        gated: pod.is_gated(),
        has_split: replacement.split.is_some(),
        ..Explanation::default()
    };
    let node = view.nodes.iter().find(|node| pod.phase == Phase::Bound && pod.node.as_deref() == Some(&node.name));
    match if is_unscheduled { replacement.held() } else { node.and_then(|node| replacement.misplaced_on(node)) } {
        Some(Drift::Misplaced(violations)) => explanation.misplaced = violations,
        Some(Drift::Held(changes)) => explanation.outdated = changes,
        _ => {}
    }
    explanation.filter(view, &class.spec, &replacement.attributor_of_stored_pod());
    if !is_unscheduled {
        explanation.causes.clear();
    }
    explanation
}

impl Explanation {
    /// Whether only PackLeft stops the pod, which lasts until the controller has opened a node.
    pub fn waits_for_pack_left(&self) -> bool {
        self.causes.contains(&Cause::PackLeft)
    }

    pub fn needs_restart(&self) -> bool {
        !(self.misplaced.is_empty() && self.outdated.is_empty())
            || self.split.as_ref().is_some_and(|it| it.belongs_in.is_some())
    }

    /// Whether the pod is misplaced, cannot be scheduled, or would be refused.
    pub fn needs_attention(&self) -> bool {
        self.refused.is_some()
            || !(self.causes.is_empty() || self.waits_for_pack_left())
            || self.needs_restart()
            || self.scheduler.is_some()
    }

    fn filter(&mut self, view: ClusterView, spec: &SchedulingSpec, attributor: &Attributor) {
        let nodes = FilteredNodes::new(spec, attributor, view.nodes);
        (self.fitting, self.excluded, self.causes) = (nodes.fitting(), nodes.exclusions(), nodes.causes(view.catalog));
    }
}
