//! The interface of release 0.1, at its paths. Nothing else in valet imports it.
//!
//! An item that kept its shape is re-exported. The others wrap today's, and convert at the boundary.

use valet_api::{Frozen, LabelSelector, Labels};

pub use crate::k8s::Selector;

impl Selector {
    /// Selects what has all of `labels` and matches `selector`.
    pub fn new(labels: &Labels, selector: Option<&LabelSelector>) -> Self {
        Self::compile(labels, selector.map(Frozen::to_current).as_ref())
    }
}

/// Kubernetes' resource quantities.
pub mod quantity {
    pub use crate::k8s::{Quantity, QuantityError};
}

/// Which namespaces the webhook is called for.
pub mod scope {
    pub use crate::catalog::{OutOfScope, Scope};
}

/// The validator of groups and rules.
pub mod validate {
    use std::borrow::Cow;

    use serde_json::Value;
    use valet_api::{Frozen, GroupSpec, RuleSpec};

    use crate::Problem;
    use crate::validation::{self, NamedGroup};
    pub use crate::validation::{Report, RuleKind};

    /// Validates the `spec` of the NodeAssignmentGroup `name`.
    pub fn group(name: &str, spec: &Value) -> Report<GroupSpec> {
        frozen(validation::group(name, spec))
    }

    /// Validates the `spec` of a rule.
    pub fn rule(kind: RuleKind, spec: &Value) -> Report<RuleSpec> {
        frozen(validation::rule(kind, spec))
    }

    /// The groups and assignments that a rule names and that do not exist. `group` looks one up by name.
    pub fn unknown_pools<'a>(rule: &RuleSpec, group: impl Fn(&str) -> Option<&'a GroupSpec>) -> Vec<Problem> {
        let pools: Vec<_> = rule.scheduling.pools.to_current().iter().map(Into::into).collect();
        validation::unknown_pools(&pools, |name| named(group(name)))
    }

    pub(super) fn named(group: Option<&GroupSpec>) -> NamedGroup<'_> {
        let pools = |spec: &GroupSpec| Cow::Owned(spec.all_assignments().map(|it| it.name.clone()).collect());
        group.map_or(NamedGroup::Missing, |spec| NamedGroup::Valid { pools: pools(spec), is_open_ended: false })
    }

    fn frozen<T: Frozen>(Report { errors, warnings, spec, .. }: Report<T::Current>) -> Report<T> {
        Report { errors, warnings, spec: spec.as_ref().and_then(T::from_current), remains: None }
    }
}

/// What a rule's status should say.
pub mod rule_status {
    use std::sync::Arc;

    use jiff::Timestamp;
    use serde::Deserialize;
    use valet_api::{Frozen, GroupSpec, RuleStatus};

    use crate::catalog::{Rule, Validity};

    /// A rule of either kind, deserialized from the API's JSON however wrong its spec is.
    #[derive(Clone, Debug, Deserialize)]
    #[serde(from = "Rule")]
    pub struct StoredRule {
        pub resource_version: String,
        pub status: RuleStatus,
        rule: Arc<Rule>,
    }

    impl StoredRule {
        /// Whether the two have, and are due, the same status.
        pub fn reports_like(&self, other: &Self) -> bool {
            let (ours, theirs) = (&self.rule, &other.rule);
            (ours.meta.generation, ours.errors(), ours.pools())
                == (theirs.meta.generation, theirs.errors(), theirs.pools())
                && self.status == other.status
        }

        /// `group` looks one up by name.
        pub fn status_due<'a>(&self, group: impl Fn(&str) -> Option<&'a GroupSpec>, now: Timestamp) -> RuleStatus {
            let validity = Validity::of(&self.rule, |name| super::validate::named(group(name)), &[]);
            let status = validity.status(&self.status.to_current(), None, self.rule.meta.generation, now);
            Frozen::from_current(&status).unwrap_or_default()
        }
    }

    #[doc(hidden)]
    impl From<Rule> for StoredRule {
        fn from(rule: Rule) -> Self {
            let status = Frozen::from_current(&rule.status).unwrap_or_default();
            Self { resource_version: rule.meta.resource_version.clone(), status, rule: Arc::new(rule) }
        }
    }
}

/// Whether the scheduler may put a pod on a node, by labels and taints.
pub mod fit {
    use std::fmt;

    use serde::{Deserialize, Deserializer};
    use valet_api::Labels;

    pub use crate::k8s::Taint;
    use crate::k8s::{FilterFailure, Fit, Node, SchedulingSpec};

    /// A pod's nodeSelector, required node affinity and tolerations. Deserializes from its `spec`.
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Constraints(pub(super) SchedulingSpec);

    impl<'de> Deserialize<'de> for Constraints {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            SchedulingSpec::deserialize(deserializer).map(|spec| Self(spec.node_constraints()))
        }
    }

    /// One reason why a pod may not go to a node.
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    #[non_exhaustive]
    pub enum Misfit {
        NodeSelector { key: String, value: String },
        Affinity { key: String, clause: String },
        EmptyTerm,
        Taint(Taint),
    }

    impl fmt::Display for Misfit {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            match self {
                Self::NodeSelector { key, value } => write!(f, "nodeSelector {key}={value}"),
                Self::Affinity { clause, .. } => write!(f, "node affinity {clause}"),
                Self::EmptyTerm => FilterFailure::EmptyTerm.fmt(f),
                Self::Taint(taint) => FilterFailure::Taint(taint.clone()).fmt(f),
            }
        }
    }

    impl Constraints {
        /// Whether the nodeSelector and the required affinity allow the node.
        pub fn selects(&self, name: &str, labels: &Labels) -> bool {
            Fit::new(&self.0).fits(&Node::new(name, labels.clone(), Vec::new()))
        }

        /// Whether the pod may be scheduled in spite of the taint.
        pub fn tolerates(&self, taint: &Taint) -> bool {
            self.0.tolerates(taint)
        }

        /// All that keeps the pod off the node. Empty where it fits.
        pub fn misfits<'a>(
            &self,
            name: &str,
            labels: &Labels,
            taints: impl IntoIterator<Item = &'a Taint>,
        ) -> Vec<Misfit> {
            let node = Node::new(name, labels.clone(), taints.into_iter().cloned().collect());
            let misfit = |failure| match failure {
                FilterFailure::NodeSelector(it) => Misfit::NodeSelector { value: it.values.to_string(), key: it.key },
                FilterFailure::NodeAffinity(it) => {
                    Misfit::Affinity { clause: crate::text::line(&it.to_string(), 500), key: it.key }
                }
                FilterFailure::Taint(taint) => Misfit::Taint(taint),
                _ => Misfit::EmptyTerm,
            };
            Fit::new(&self.0).failures(&node).into_iter().map(misfit).collect()
        }
    }
}

/// What becomes of a new pod.
pub mod pods {
    use std::sync::Arc;

    use serde_json::Value;

    use super::fit::Constraints;
    use crate::Problem;
    use crate::admission::{self, Evaluation, RuleOutcome};
    pub use crate::admission::{Admission, Refusal};
    use crate::catalog::{Catalog, Group, Rule};
    pub use crate::catalog::{DAEMON_SET_CONTROLLER, Miss, NODE_USER_PREFIX, Request, RuleId, Source};
    pub use crate::k8s::IncomingPod as Pod;

    /// Compiled rules and groups.
    #[derive(Clone, Debug, Default)]
    pub struct Policy(Catalog);

    impl Policy {
        /// Adds or replaces a rule, given its `spec` as stored, and returns what is wrong with it.
        pub fn set_rule(&mut self, id: RuleId, spec: &Value) -> Vec<Problem> {
            let rule = Arc::new(Rule::compile(id, spec));
            self.0.insert_rule(rule.clone());
            rule.errors().to_vec()
        }

        pub fn remove_rule(&mut self, id: &RuleId) {
            self.0.remove(&Source::Rule(id.clone()));
        }

        /// Adds or replaces a group, given its `spec` as stored, and returns what is wrong with it.
        pub fn set_group(&mut self, name: &str, spec: &Value) -> Vec<Problem> {
            let group = Arc::new(Group::compile(name, spec));
            self.0.insert_group(group.clone());
            group.errors.clone()
        }

        pub fn remove_group(&mut self, name: &str) {
            self.0.remove(&Source::Group(name.into()));
        }

        /// Whether any rule looks at the labels of a pod's namespace.
        pub fn reads_namespaces(&self) -> bool {
            self.0.reads_namespaces()
        }

        /// Decides on a pod that is being created. The patch has no undo annotation.
        pub fn admit(&self, pod: &Pod, request: &Request) -> Result<Admission, Refusal> {
            admission::preview(&self.0, pod, request)
        }

        /// A verdict for every rule in the pod's reach, in order, and then for every group with closed assignments.
        pub fn explain(&self, pod: &Pod, request: &Request) -> Vec<Verdict> {
            let verdict = |Evaluation { source, outcome, .. }| {
                let lines = RuleOutcome::details(&outcome);
                let effect = |spec: crate::k8s::SchedulingSpec| Effect {
                    lines,
                    constraints: Constraints(spec.node_constraints()),
                };
                let outcome = match outcome {
                    RuleOutcome::Applies(spec) => Outcome::Applies(effect(spec)),
                    RuleOutcome::Audited(spec) => Outcome::Audited(effect(spec.unwrap_or_default())),
                    RuleOutcome::Missed(miss) => Outcome::Missed(miss),
                    RuleOutcome::Refuses(refusal) => Outcome::Refuses(refusal),
                    RuleOutcome::Invalid(problems) => Outcome::Invalid(problems),
                };
                Verdict { source, outcome }
            };
            admission::evaluate(&self.0, pod, request).into_iter().map(verdict).collect()
        }
    }

    /// What one rule or group makes of a pod.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct Verdict {
        pub source: Source,
        pub outcome: Outcome,
    }

    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub enum Outcome {
        Applies(Effect),
        Audited(Effect),
        Missed(Miss),
        Refuses(Refusal),
        Invalid(Vec<Problem>),
    }

    /// What a rule or group would give to a pod that has no scheduling fields of its own.
    #[derive(Clone, Debug, Default)]
    #[non_exhaustive]
    pub struct Effect {
        pub lines: Vec<String>,
        pub constraints: Constraints,
    }
}

/// Which node belongs to which pool, and the writes that get it there.
pub mod nodes {
    use jiff::Timestamp;
    use serde::Deserialize;
    use valet_api::{Frozen, GroupSpec, GroupStatus};

    pub use crate::catalog::PackState;
    pub use crate::k8s::{ClusterUsage as Workload, Fullness, Node, PodUsage as Footprint};
    pub use crate::pools::{Move, NodeWrite, Packed, Reason, cleanup};
    use crate::{catalog, pools};

    impl Footprint {
        /// Whether the pod neither takes room on a node nor was found unschedulable.
        pub fn is_weightless(&self) -> bool {
            self.is_nothing()
        }
    }

    /// A NodeAssignmentGroup, deserialized from the API's JSON however wrong its spec is.
    #[derive(Clone, Debug, Deserialize)]
    #[serde(from = "catalog::Group")]
    #[non_exhaustive]
    pub struct Group {
        pub name: String,
        pub uid: String,
        pub resource_version: String,
        pub spec: Option<GroupSpec>,
        pub status: GroupStatus,
        compiled: catalog::Group,
    }

    #[doc(hidden)]
    impl From<catalog::Group> for Group {
        fn from(compiled: catalog::Group) -> Self {
            Self {
                name: compiled.name.to_string(),
                uid: compiled.meta.uid.clone(),
                resource_version: compiled.meta.resource_version.clone(),
                spec: compiled.spec.as_ref().and_then(Frozen::from_current),
                status: Frozen::from_current(&compiled.status).unwrap_or_default(),
                compiled,
            }
        }
    }

    impl Group {
        /// Whether the two differ in nothing that a plan reads or writes.
        pub fn plans_like(&self, other: &Self) -> bool {
            self.current().plans_like(&other.current())
        }

        /// The finalizers that it must have before any node is written for it, unless it has just those.
        pub fn finalizers_to_hold(&self) -> Option<Vec<String>> {
            self.compiled.finalizers_to_hold()
        }

        /// Its finalizers without valet's, if it has any of those.
        pub fn finalizers_once_released(&self) -> Option<Vec<String>> {
            self.compiled.finalizers_once_released()
        }

        /// With the caller's edits to the public fields.
        fn current(&self) -> catalog::Group {
            let mut group = self.compiled.clone();
            (group.name, group.meta.uid, group.status) =
                (self.name.as_str().into(), self.uid.clone(), self.status.to_current());
            group
        }
    }

    /// A cluster at one moment.
    #[derive(Clone, Debug)]
    pub struct Snapshot<'a> {
        nodes: Vec<&'a Node>,
        groups: Vec<catalog::Group>,
        pods: Option<&'a Workload>,
    }

    impl<'a> Snapshot<'a> {
        /// `pods` must be all of them or `None`. Without them, a group whose moves depend on pods waits.
        pub fn new(
            nodes: impl IntoIterator<Item = &'a Node>,
            groups: impl IntoIterator<Item = &'a Group>,
            pods: Option<&'a Workload>,
        ) -> Self {
            Self { nodes: nodes.into_iter().collect(), groups: groups.into_iter().map(Group::current).collect(), pods }
        }

        fn run(&self, planner: fn(&pools::Snapshot, Timestamp) -> pools::Plan, now: Timestamp) -> Plan {
            let plan = planner(&pools::Snapshot::new(self.nodes.iter().copied(), &self.groups, self.pods), now);
            let pools::Plan { moves, writes, groups, packed, needs_pods, again_at, .. } = plan;
            let outcome = |pools::GroupPlan { name, status, finished, charged, .. }| Outcome {
                name,
                status: Frozen::from_current(&status).unwrap_or_default(),
                finished,
                charged,
            };
            Plan { moves, writes, groups: groups.into_iter().map(outcome).collect(), packed, needs_pods, again_at }
        }
    }

    #[derive(Clone, Debug, Default)]
    #[non_exhaustive]
    pub struct Plan {
        pub moves: Vec<Move>,
        pub writes: Vec<NodeWrite>,
        pub groups: Vec<Outcome>,
        pub packed: Vec<Packed>,
        pub needs_pods: bool,
        pub again_at: Option<Timestamp>,
    }

    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct Outcome {
        pub name: String,
        pub status: GroupStatus,
        pub finished: bool,
        charged: bool,
    }

    impl Outcome {
        /// Takes paced moves of this plan off the record, because they were not made.
        pub fn refund(&mut self, moves: usize) {
            let status = self.status.to_current();
            let mut plan = pools::GroupPlan { status, charged: self.charged, ..Default::default() };
            plan.refund(moves);
            self.status = Frozen::from_current(&plan.status).unwrap_or_default();
        }
    }

    /// What to write now.
    pub fn plan(cluster: &Snapshot, now: Timestamp) -> Plan {
        cluster.run(pools::plan, now)
    }

    /// The same as if no group had a `maxMovesPerMinute`.
    pub fn target(cluster: &Snapshot, now: Timestamp) -> Plan {
        cluster.run(pools::plan_unpaced, now)
    }
}

/// Why a pod is Pending or misplaced.
pub mod diagnose {
    use std::collections::HashMap;

    use serde::{Deserialize, Serialize};
    use serde_json::Value;
    use valet_api::Labels;

    use super::pods::{Outcome, Verdict};
    use crate::admission::{self, Refusal};
    pub use crate::admission::{Admitted, PodManifest as Candidate, template_pointer};
    use crate::catalog::{Catalog, OutOfScope, Scope, Source};
    use crate::drift::{ClusterView, Replacement};
    use crate::k8s::{Namespace, Namespaces, Node, ObjectMeta, Owner, Owners, Phase, Pod, SchedulingSpec};
    pub use crate::k8s::{roles, zone};
    use crate::report;
    pub use crate::report::{CauseKind, RuleState};
    pub use crate::validation::type_and_metadata as envelope;

    /// A node's name, labels and taints. Deserializes from the API's JSON.
    #[derive(Clone, Debug, Deserialize)]
    #[serde(from = "Node")]
    pub struct Site {
        pub name: String,
        node: Node,
    }

    impl From<&Node> for Site {
        fn from(node: &Node) -> Self {
            node.clone().into()
        }
    }

    #[doc(hidden)]
    impl From<Node> for Site {
        fn from(node: Node) -> Self {
            Self { name: node.name.clone(), node }
        }
    }

    /// The scheduling fields that a workload's template gives its pods.
    #[derive(Clone, Debug, Default)]
    pub struct Origin(SchedulingSpec);

    impl Origin {
        /// From a pod's or a template's `spec`.
        pub fn of(spec: &Value) -> Self {
            Self(SchedulingSpec::deserialize(spec).unwrap_or_default())
        }
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Stage<'a> {
        Unscheduled,
        /// Bound to this node, whether or not its containers have started.
        Running(&'a str),
        /// Finished, or being deleted.
        Over,
    }

    /// A pod as the API server returns it.
    #[derive(Clone, Copy, Debug)]
    pub struct StoredPod<'a> {
        pod: &'a Value,
        template: Option<&'a Origin>,
    }

    impl<'a> StoredPod<'a> {
        /// `template` is its owner's, where that can be had.
        pub fn new(pod: &'a Value, template: Option<&'a Origin>) -> Self {
            Self { pod, template }
        }

        pub fn stage(&self) -> Stage<'a> {
            match Pod::deserialize(self.pod).map_or(Phase::Unscheduled, |pod| pod.phase) {
                Phase::Unscheduled => Stage::Unscheduled,
                Phase::Bound => Stage::Running(self.pod["spec"]["nodeName"].as_str().unwrap_or_default()),
                _ => Stage::Over,
            }
        }

        /// The reference to an object's controlling owner.
        pub fn controller_of(object: &Value) -> Option<&Value> {
            object["metadata"]["ownerReferences"].as_array()?.iter().find(|owner| owner["controller"] == true)
        }
    }

    /// The webhook's scope, the namespaces, the rules and the groups.
    pub struct Rulebook(Catalog, Namespaces);

    impl Rulebook {
        /// `objects` are whole rules and groups, valid or not.
        pub fn new<'a>(
            scope: Scope,
            namespaces: HashMap<String, Labels>,
            objects: impl IntoIterator<Item = (&'a Source, &'a Value)>,
        ) -> Self {
            let mut book = Self(Catalog::default(), Namespaces::default());
            book.0.scope = scope;
            namespaces.into_iter().for_each(|(name, labels)| book.1.add(Namespace { name, labels }));
            for (source, object) in objects {
                book.0.insert(
                    source,
                    ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default(),
                    &object["spec"],
                );
            }
            book
        }

        /// `None` if the webhook is called for the namespace.
        pub fn excludes(&self, namespace: &str) -> Option<OutOfScope> {
            self.0.scope.excludes(namespace, &self.1.labels_of(namespace))
        }

        /// Whether a rule may want labels of this namespace that are not known.
        pub fn lacks_labels_of(&self, namespace: &str) -> bool {
            self.0.reads_namespaces() && !self.1.contains(namespace)
        }

        pub fn admit(&self, candidate: &Candidate) -> Result<Admitted, Refusal> {
            admission::dry_run(&self.0, &self.1, candidate)
        }

        /// The rules and groups that select the pod today, whether to apply, to audit or to refuse.
        pub fn selecting(&self, pod: &StoredPod) -> Vec<Source> {
            self.ask(pod, &[], |view, pod| replacement(view, pod).selecting())
        }

        /// Why today's rules and pools would not let the pod's replacement onto the node. Empty if they would.
        pub fn misplaced(&self, pod: &StoredPod, site: &Site) -> Vec<String> {
            let sites = std::slice::from_ref(site);
            self.ask(pod, sites, |view, pod| Some(replacement(view, pod).misplaced_on(&view.nodes[0])?.reasons()))
                .unwrap_or_default()
        }

        /// How the rules have changed since an unscheduled pod was created, if that is what holds it. Else empty.
        pub fn held(&self, pod: &StoredPod, sites: &[Site]) -> Vec<String> {
            self.ask(pod, sites, |view, pod| {
                Some(replacement(view, pod).held(&crate::k8s::NodeShapes::new(view.nodes))?.reasons())
            })
            .unwrap_or_default()
        }

        /// For a pod that is yet to be created.
        pub fn foresee(&self, candidate: &Candidate, sites: &[Site]) -> Explanation {
            self.view(sites, &Owners::default(), |view| in_words(report::foresee(view, candidate)))
        }

        /// For a pod that exists.
        pub fn explain(&self, pod: &StoredPod, sites: &[Site]) -> Explanation {
            self.ask(pod, sites, |view, pod| in_words(report::explain(view, pod)))
        }

        fn ask<T: Default>(&self, stored: &StoredPod, sites: &[Site], ask: impl FnOnce(ClusterView, &Pod) -> T) -> T {
            let Ok(mut pod) = Pod::deserialize(stored.pod) else { return T::default() };
            let mut owners = Owners::default();
            if let Some(template) = stored.template {
                let reference = std::sync::Arc::make_mut(&mut pod.class).owner.get_or_insert_default();
                reference.kind = if reference.kind.is_empty() { "None".into() } else { reference.kind.clone() };
                owners.add(Owner::with_template(&reference.uid, template.0.clone()));
            }
            self.view(sites, &owners, |view| ask(view, &pod))
        }

        fn view<T>(&self, sites: &[Site], owners: &Owners, ask: impl FnOnce(ClusterView) -> T) -> T {
            let mut nodes: Vec<_> = sites.iter().map(|site| site.node.clone()).collect();
            nodes.iter_mut().zip(sites).for_each(|(node, site)| node.name.clone_from(&site.name));
            let nodes = &Vec::from_iter(nodes.into_iter().map(Into::into));
            ask(ClusterView { catalog: &self.0, namespaces: &self.1, nodes, owners })
        }
    }

    fn replacement<'a>(view: ClusterView<'a>, pod: &Pod) -> Replacement<'a> {
        Replacement::of(view, pod.exact_class(), pod.created())
    }

    #[derive(Clone, Debug, Default, Serialize)]
    #[serde(rename_all = "camelCase")]
    #[non_exhaustive]
    pub struct Explanation {
        pub node: Option<String>,
        pub out_of_scope: Option<String>,
        pub refused: Option<String>,
        pub warnings: Vec<String>,
        pub rules: Vec<RuleReport>,
        pub fitting: Vec<String>,
        pub excluded: Vec<Exclusion>,
        pub causes: Vec<Cause>,
        pub misplaced: Vec<String>,
        pub outdated: Vec<String>,
    }

    #[derive(Clone, Debug, Serialize)]
    #[serde(rename_all = "camelCase")]
    #[non_exhaustive]
    pub struct RuleReport {
        pub name: String,
        pub state: RuleState,
        pub details: Vec<String>,
        pub newer_than_pod: bool,
    }

    impl From<Verdict> for RuleReport {
        fn from(Verdict { source, outcome }: Verdict) -> Self {
            let (state, details) = match outcome {
                Outcome::Applies(effect) => (RuleState::Applied, effect.lines),
                Outcome::Audited(effect) => (RuleState::Audited, effect.lines),
                Outcome::Missed(miss) => (RuleState::Missed, vec![miss.to_string()]),
                Outcome::Refuses(refusal) => (RuleState::Refuses, vec![refusal.to_string()]),
                Outcome::Invalid(problems) => (RuleState::Invalid, problems.iter().map(ToString::to_string).collect()),
            };
            Self { name: source.to_string(), state, details, newer_than_pod: false }
        }
    }

    #[derive(Clone, Debug, Serialize)]
    #[non_exhaustive]
    pub struct Exclusion {
        pub by: String,
        pub from: String,
        pub nodes: Vec<String>,
    }

    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
    #[non_exhaustive]
    pub struct Cause {
        pub kind: CauseKind,
        pub message: String,
    }

    fn in_words(it: report::Explanation) -> Explanation {
        let rule = |rule: &report::RuleHistory| RuleReport {
            name: rule.source.to_string(),
            state: rule.state,
            details: rule.details(),
            newer_than_pod: rule.newer_than_pod,
        };
        let exclusion =
            |it: report::Exclusion| Exclusion { by: it.by.to_string(), from: it.from.to_string(), nodes: it.nodes };
        Explanation {
            node: it.node,
            out_of_scope: it.out_of_scope.map(|why| why.to_string()),
            refused: it.refused.map(|why| why.to_string()),
            warnings: it.warnings,
            rules: it.rules.iter().map(rule).collect(),
            fitting: it.fitting,
            excluded: it.excluded.into_iter().map(exclusion).collect(),
            causes: it.causes.iter().map(|cause| Cause { kind: cause.kind(), message: cause.to_string() }).collect(),
            misplaced: it.misplaced.iter().map(ToString::to_string).collect(),
            outdated: it.outdated.iter().map(ToString::to_string).collect(),
        }
    }
}
