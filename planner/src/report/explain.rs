//! Why a pod is where it is, or why it is nowhere.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::as_text;
use super::cause::Cause;
use super::node_filter::{Exclusion, FilteredNodes};
use super::pending;
use super::rule_history::RuleHistory;
use super::splits::PodSplit;
use crate::admission::{self, PodManifest, Refusal, Undo, summary};
use crate::catalog::{Request, Skip, Source};
use crate::drift::{Attributor, ClusterView, Drift, Replacement, RuleChange, Violation, applied_effects};
use crate::k8s::{DEFAULT_SCHEDULER, IncomingPod, NodeShapes, Phase, Pod, SchedulingSpec};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    #[serde(serialize_with = "as_text::optional")]
    pub scheduler: Option<SchedulerNote>,
    /// The node that the pod is bound to.
    pub node: Option<String>,
    /// Why the webhook is not called for the pod.
    #[serde(serialize_with = "as_text::optional")]
    pub out_of_scope: Option<Skip>,
    /// Why the pod, or one like it, would be refused today.
    #[serde(serialize_with = "as_text::optional")]
    pub refused: Option<Refusal>,
    pub warnings: Vec<String>,
    pub rules: Vec<RuleHistory>,
    /// The scheduling fields of a pod that exists, in words.
    pub asks: Vec<String>,
    /// The values of its own that rules have replaced.
    pub overridden: Vec<String>,
    /// The nodes that its labels and taints allow. Room, ports, volumes and other pods are not considered.
    pub fitting: Vec<String>,
    pub excluded: Vec<Exclusion>,
    /// Why a pod that needs a node has none.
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
    let out_of_scope = manifest.skip(view.catalog, view.namespaces);
    let evaluate = |pod: &IncomingPod, request: &Request| admission::evaluate(view.catalog, pod, request);
    let evaluations = out_of_scope.is_none().then(|| manifest.review(view.namespaces, manifest.pod(), evaluate).ok());
    let evaluations = evaluations.flatten().unwrap_or_default();
    let rules = evaluations.iter().cloned().map(RuleHistory::of_new_pod).collect();
    let mut explanation = Explanation { out_of_scope, rules, ..Explanation::default() };
    match admission::dry_run(view.catalog, view.namespaces, manifest) {
        Ok(admitted) => {
            let spec = |pod: &Value| SchedulingSpec::deserialize(&pod["spec"]).unwrap_or_default();
            let (incoming, effects) = (spec(manifest.pod()), applied_effects(evaluations));
            let attributor = Attributor::for_new_pod(view.catalog, &incoming, &effects);
            let shapes = &NodeShapes::new(view.nodes);
            explanation.causes = explanation.filter(shapes, &spec(&admitted.pod), &attributor).causes(view.catalog);
            explanation.warnings = admitted.warnings;
        }
        Err(refusal) => explanation.refused = Some(refusal),
    }
    explanation
}

/// All that a pod tells by itself, for someone who may read nothing else.
pub fn explain_alone(pod: &Pod) -> Explanation {
    let class = pod.exact_class();
    let message = pod.not_scheduled.as_ref().and_then(|it| it.message.clone()).map(SchedulerNote::Message);
    let other_scheduler =
        Some(class.spec.scheduler()).filter(|it| pod.phase == Phase::Unscheduled && *it != DEFAULT_SCHEDULER);
    let recorded = Source::parse_list(class.rules_annotation.as_deref().unwrap_or_default(), &class.namespace);
    let undo = class.undo_annotation.as_deref().and_then(Undo::parse);
    let mut spec = SchedulingSpec::clone(&class.spec);
    spec.tolerations.retain(|toleration| !toleration.is_default());
    spec.scheduler_name.take_if(|name| name == DEFAULT_SCHEDULER);
    Explanation {
        scheduler: message.or_else(|| other_scheduler.map(|name| SchedulerNote::Silent(name.to_owned()))),
        node: pod.node.as_deref().map(Into::into),
        rules: recorded.into_iter().map(RuleHistory::recorded).collect(),
        asks: summary::all_lines(&spec),
        overridden: undo.map(|undo| undo.overridden(&class.spec)).unwrap_or_default(),
        causes: pending::without_nodes(pod).causes,
        gated: pod.is_gated(),
        ..Explanation::default()
    }
}

/// The same with what the rules make of it. The view's nodes are not looked at.
pub fn explain_without_nodes(view: ClusterView, pod: &Pod) -> Explanation {
    by_rules(&Replacement::of(view, pod.exact_class(), pod.created()), pod)
}

fn by_rules(replacement: &Replacement, pod: &Pod) -> Explanation {
    let (today, recorded) = (replacement.evaluate(admission::evaluate_all), Vec::from_iter(replacement.recorded()));
    Explanation {
        out_of_scope: replacement.view.skips(pod),
        refused: replacement.admitted.as_ref().err().cloned(),
        rules: RuleHistory::of_existing_pod(replacement.view.catalog, today, &recorded, pod.created()),
        has_split: replacement.split.is_some(),
        ..explain_alone(pod)
    }
}

/// For a pod that exists, and so keeps what the rules gave it when it was created.
pub fn explain(view: ClusterView, pod: &Pod) -> Explanation {
    let (replacement, shapes) = (Replacement::of(view, pod.exact_class(), pod.created()), NodeShapes::new(view.nodes));
    let mut explanation = by_rules(&replacement, pod);
    let drift = if pod.phase == Phase::Unscheduled {
        explanation.causes = pending::diagnose(&replacement, &shapes, pod).causes;
        replacement.held(&shapes)
    } else {
        let node = view.nodes.iter().find(|node| pod.phase == Phase::Bound && pod.node.as_deref() == Some(&node.name));
        node.and_then(|node| replacement.misplaced_on(node))
    };
    match drift {
        Some(Drift::Misplaced(violations)) => explanation.misplaced = violations,
        Some(Drift::Held(changes)) => explanation.outdated = changes,
        _ => {}
    }
    explanation.filter(&shapes, &replacement.class.spec, &replacement.attributor_of_stored_pod());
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

    fn filter<'a>(
        &mut self,
        shapes: &NodeShapes<'a>,
        spec: &SchedulingSpec,
        attributor: &Attributor,
    ) -> FilteredNodes<'a> {
        let nodes = FilteredNodes::new(spec, attributor, shapes);
        (self.fitting, self.excluded) = (nodes.fitting(), nodes.exclusions());
        nodes
    }
}
