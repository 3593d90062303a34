//! Why a pod is where it is, or why it is nowhere.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cause::Cause;
use super::node_filter::{Exclusion, FilteredNodes};
use super::node_verdicts::NodeVerdicts;
use super::pending;
use super::replicas::Replicas;
use super::rule_history::RuleHistory;
use super::splits::PodSplit;
use crate::admission::{self, PodManifest, Refusal, Undo, summary};
use crate::as_text;
use crate::catalog::{Request, Skip, Source};
use crate::cluster::{ClusterState, Phase, Pod};
use crate::drift::{Attributor, Drift, Replacement, RuleChange, Violation, applied_effects};
use crate::finding::Finding;
use crate::k8s::{DEFAULT_SCHEDULER, IncomingPod, Resources, SchedulingSpec};
use crate::moves::{EvictionView, RoomOutlook};
use crate::scheduler::{NodeShapes, Simulation, Unknown};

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
    /// Those of them that pass every filter of the scheduler.
    pub schedulable: Vec<String>,
    /// Those of them that pass every filter which valet can judge, and what it cannot.
    pub unknown: Vec<String>,
    #[serde(serialize_with = "as_text::each")]
    pub not_judged: Vec<Unknown>,
    /// Of a workload that is yet to be created.
    pub replicas: Option<Replicas>,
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
    /// Of a pod that lacks only room. It depends on the policies: see [`room_outlook`](crate::moves::room_outlook).
    pub room: Option<RoomOutlook>,
    /// What the policies will do about a pod that is out of place: see [`prospect_of`](super::prospect_of).
    pub prospect: Option<Finding>,
    /// As the scheduler counts them.
    pub requests: Resources,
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
pub fn foresee(view: EvictionView, manifest: &PodManifest, object: &Value) -> Explanation {
    let cluster = view.cluster;
    let out_of_scope = manifest.skip(&cluster.catalog, &cluster.namespaces);
    let evaluate = |pod: &IncomingPod, request: &Request| admission::evaluate(&cluster.catalog, pod, request);
    let evaluations =
        out_of_scope.is_none().then(|| manifest.review(&cluster.namespaces, manifest.pod(), evaluate).ok());
    let evaluations = evaluations.flatten().unwrap_or_default();
    let rules = evaluations.iter().cloned().map(RuleHistory::of_new_pod).collect();
    let mut explanation = Explanation { out_of_scope, rules, ..Explanation::default() };
    match admission::dry_run(&cluster.catalog, &cluster.namespaces, manifest) {
        Ok(admitted) => {
            let spec = |pod: &Value| SchedulingSpec::deserialize(&pod["spec"]).unwrap_or_default();
            let (incoming, effects) = (spec(manifest.pod()), applied_effects(evaluations));
            let attributor = Attributor::for_new_pod(&cluster.catalog, &incoming, &effects);
            let shapes = &NodeShapes::new(&cluster.nodes);
            explanation.causes = explanation.filter(shapes, &spec(&admitted.pod), &attributor).causes(&cluster.catalog);
            explanation.warnings = admitted.warnings;
            match Pod::of_manifest(&admitted.pod, &manifest.namespace, object).map(|pod| cluster.with_classes(pod)) {
                Ok(pod) => {
                    explanation.requests = Resources::clone(&pod.requests);
                    explanation.replicas = Replicas::place(view, &pod, object);
                    let first = pod.numbered(object["metadata"]["name"].as_str().unwrap_or_default(), 0);
                    let causes = explanation.schedule(&Simulation::new(cluster), &first, &attributor);
                    let has_no_node = explanation.replicas.is_none_or(|replicas| replicas.fit + replicas.unknown == 0);
                    if has_no_node && explanation.schedulable.is_empty() && explanation.unknown.is_empty() {
                        explanation.causes.extend(causes);
                    }
                }
                Err(error) => {
                    let cause = crate::text::line(&error.to_string(), 200);
                    explanation.refused = Some(Refusal::Unreadable { field: "spec".into(), cause });
                }
            }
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
        requests: Resources::clone(&pod.requests),
        ..Explanation::default()
    }
}

/// The same with what the rules make of it. The cluster's nodes are not looked at.
pub fn explain_without_nodes(cluster: &ClusterState, pod: &Pod) -> Explanation {
    by_rules(&Replacement::of(cluster, pod.exact_class(), pod.created()), pod)
}

fn by_rules(replacement: &Replacement, pod: &Pod) -> Explanation {
    let (today, recorded) = (replacement.evaluate(admission::evaluate_all), Vec::from_iter(replacement.recorded()));
    Explanation {
        out_of_scope: replacement.cluster.skips(pod),
        refused: replacement.admitted.as_ref().err().cloned(),
        rules: RuleHistory::of_existing_pod(&replacement.cluster.catalog, today, &recorded, pod.created()),
        has_split: replacement.split.is_some(),
        ..explain_alone(pod)
    }
}

/// For a pod that exists, and so keeps what the rules gave it when it was created.
pub fn explain(cluster: &ClusterState, pod: &Pod) -> Explanation {
    let (replacement, shapes) =
        (Replacement::of(cluster, pod.exact_class(), pod.created()), NodeShapes::new(&cluster.nodes));
    let mut explanation = by_rules(&replacement, pod);
    let drift = if pod.phase == Phase::Unscheduled {
        explanation.causes = pending::diagnose(&replacement, &shapes, pod).causes;
        replacement.held(&shapes)
    } else {
        let node =
            cluster.nodes.iter().find(|node| pod.phase == Phase::Bound && pod.node.as_deref() == Some(&node.name));
        node.and_then(|node| replacement.misplaced_on(node))
    };
    match drift {
        Some(Drift::Misplaced(violations)) => explanation.misplaced = violations,
        Some(Drift::Held(changes)) => explanation.outdated = changes,
        _ => {}
    }
    let (attributor, mut simulation) = (replacement.attributor_of_stored_pod(), Simulation::new(cluster));
    explanation.filter(&shapes, &replacement.class.spec, &attributor);
    simulation.remove(pod);
    explanation.schedule(&simulation, &pod.exact(), &attributor);
    explanation
}

impl Explanation {
    /// Whether only PackLeft stops the pod, which lasts until the controller has opened a node.
    pub fn waits_for_pack_left(&self) -> bool {
        self.causes.contains(&Cause::PackLeft)
    }

    /// What keeps the pod off the nodes that pass every filter.
    pub fn against_schedulable(&self) -> &'static str {
        let is_gated = self.causes.iter().any(|cause| matches!(cause, Cause::Gate(_)));
        if is_gated { "only a scheduling gate" } else { "nothing: they fit" }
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
            || self.replicas.is_some_and(|replicas| replicas.are_short())
            || self.scheduler.is_some()
    }

    /// Adds what the filters say beyond labels and taints. Returns what fails on the nodes that those allow.
    fn schedule(&mut self, simulation: &Simulation, pod: &Pod, attributor: &Attributor) -> Vec<Cause> {
        let verdicts = NodeVerdicts::new(simulation, pod);
        self.excluded.extend(verdicts.exclusions(attributor));
        let causes = verdicts.causes();
        (self.schedulable, self.unknown) = (verdicts.schedulable, verdicts.unknown);
        self.not_judged = verdicts.not_judged.into_iter().collect();
        causes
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
