//! The set of rules and groups.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use valet_api::keys;
use valet_api::v1alpha1::RuleStatus;

use super::attributes::AdmissionAttributes;
use super::awaited::AwaitedReplacements;
use super::group::{ClosedPools, Group};
use super::index::Index;
use super::rule::Rule;
use super::scope::Scope;
use super::source::{RuleId, Source};
use super::validity::Validity;
use crate::Problem;
use crate::cluster::NamespaceLabels;
use crate::k8s::{AutoscalerStatus, Classes, DeviceClaims, ObjectMeta, PriorityClass, RuntimeClass};
use crate::validation::NamedGroup;

/// Compiled rules and groups, valid or not, and the webhook's scope. A change to one object leaves the others as they are.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// By default every namespace, which suits the webhook: the API server applies the scope before it calls.
    pub scope: Scope,
    /// No controller would lift a gate now, so the pods of a split get none.
    pub is_leaderless: bool,
    /// Only the webhook knows them.
    pub awaited: AwaitedReplacements,
    pub priority_classes: Classes<PriorityClass>,
    pub runtime_classes: Classes<RuntimeClass>,
    /// The webhook knows none, and fetches those of each pod.
    pub device_claims: DeviceClaims,
    /// The webhook does not know it, and fetches it for a group or a rule that it may bear on.
    pub cluster_autoscaler: AutoscalerStatus,
    /// Each rule, with its buckets in the index.
    rules: BTreeMap<RuleId, (Arc<Rule>, Vec<u64>)>,
    index: Index,
    namespace_readers: usize,
    identity_readers: usize,
    splits: usize,
    groups: BTreeMap<Arc<str>, Arc<Group>>,
    /// The groups with an exclusive or audited pool, which every review has to look at.
    closed_groups: BTreeMap<Arc<str>, Arc<Group>>,
    /// The groups with a PackLeft pool, which every review of a pod with a priority has to look at.
    packing_groups: BTreeMap<Arc<str>, Arc<Group>>,
}

impl Catalog {
    /// Adds or replaces a rule.
    pub fn insert_rule(&mut self, rule: Arc<Rule>) {
        self.remove_rule(&rule.id);
        let buckets = if rule.is_live() { self.index.insert(&rule) } else { Vec::new() };
        self.namespace_readers += usize::from(rule.reads_namespaces());
        self.identity_readers += usize::from(rule.reads_pod_identity());
        self.splits += usize::from(rule.has_split());
        self.rules.insert(rule.id.clone(), (rule, buckets));
    }

    /// Adds or replaces a group.
    pub fn insert_group(&mut self, group: Arc<Group>) {
        match group.closed {
            Some(_) => self.closed_groups.insert(group.name.clone(), group.clone()),
            None => self.closed_groups.remove(&group.name),
        };
        match group.packs() {
            true => self.packing_groups.insert(group.name.clone(), group.clone()),
            false => self.packing_groups.remove(&group.name),
        };
        self.groups.insert(group.name.clone(), group);
    }

    /// Adds or replaces a rule or a group, with this metadata. A group keeps its status, as it does in a cluster.
    pub(crate) fn insert(&mut self, source: &Source, meta: ObjectMeta, spec: &Value) {
        match source {
            Source::Rule(id) => self.insert_rule(Arc::new(Rule { meta, ..Rule::compile(id.clone(), spec) })),
            Source::Group(name) => {
                let status = self.group(name).map(|old| old.status.clone()).unwrap_or_default();
                self.insert_group(Arc::new(Group::new(name, meta, spec, status)));
            }
        }
    }

    /// Does what `kubectl apply` of this `spec` would: if it is new or differs, it is newer than every pod.
    pub fn apply(&mut self, source: &Source, spec: &Value) {
        let is_unchanged = match source {
            Source::Rule(id) => self.rule(id).is_some_and(|old| old.has_spec_of(&Rule::compile(id.clone(), spec))),
            Source::Group(name) => self.group(name).is_some_and(|old| old.has_spec_of(&Group::compile(name, spec))),
        };
        if !is_unchanged {
            self.insert(source, ObjectMeta { spec_changed: Some(Timestamp::MAX), ..ObjectMeta::default() }, spec);
        }
    }

    pub fn remove(&mut self, source: &Source) {
        match source {
            Source::Rule(id) => self.remove_rule(id),
            Source::Group(name) => {
                self.groups.remove(name);
                self.closed_groups.remove(name);
                self.packing_groups.remove(name);
            }
        }
    }

    fn remove_rule(&mut self, id: &RuleId) {
        if let Some((rule, buckets)) = self.rules.remove(id) {
            self.index.remove(&rule, &buckets);
            self.namespace_readers -= usize::from(rule.reads_namespaces());
            self.identity_readers -= usize::from(rule.reads_pod_identity());
            self.splits -= usize::from(rule.has_split());
        }
    }

    /// Cluster rules first, then by namespace and name.
    pub fn rules(&self) -> impl Iterator<Item = &Arc<Rule>> {
        self.rules.values().map(|(rule, _)| rule)
    }

    pub fn rule(&self, id: &RuleId) -> Option<&Arc<Rule>> {
        self.rules.get(id).map(|(rule, _)| rule)
    }

    /// By name.
    pub fn groups(&self) -> impl DoubleEndedIterator<Item = &Group> {
        self.groups.values().map(Arc::as_ref)
    }

    /// The groups for which nodes may be written. If one without its finalizer were deleted, its labels and taints
    /// would stay on the nodes.
    pub fn groups_with_finalizer(&self) -> impl Iterator<Item = &Group> {
        self.groups().filter(|group| group.finalizers_to_hold().is_none())
    }

    pub fn group(&self, name: &str) -> Option<&Arc<Group>> {
        self.groups.get(name)
    }

    pub fn contains(&self, source: &Source) -> bool {
        self.meta_of(source).is_some()
    }

    /// Whether any rule looks at the labels of a pod's namespace.
    pub fn reads_namespaces(&self) -> bool {
        self.namespace_readers > 0
    }

    pub(crate) fn reads_pod_identity(&self) -> bool {
        self.identity_readers > 0 || self.scope.object_selector.reads_identity()
    }

    /// Whether the taint is PackLeft's, which the controller lifts as soon as a pod waits for the node.
    pub(crate) fn lifts_on_demand(&self, taint: &crate::k8s::Taint, node: &crate::cluster::Node) -> bool {
        let group = super::keys::Keys::packing_group_of(taint, node).and_then(|name| self.group(name));
        group.is_some_and(|group| group.is_moving_nodes())
    }

    pub fn has_splits(&self) -> bool {
        self.splits > 0
    }

    /// `namespaces` are those that are known. They matter only to a rule that names pools by their labels.
    pub fn validity_of(&self, rule: &Rule, namespaces: NamespaceLabels) -> Validity {
        let fields = rule.injection.as_ref().ok().map(|injection| &injection.fields);
        let unknown = fields.map(|it| self.unknown_classes(it.priority_class(), it.runtime_class()));
        match unknown.filter(|problems| !problems.is_empty()) {
            Some(problems) => Validity::UnknownClass(problems),
            None => Validity::of(rule, |name| self.named_group(name), namespaces),
        }
    }

    /// Of a rule that names these.
    pub(super) fn unknown_classes(&self, priority: Option<&str>, runtime: Option<&str>) -> Vec<Problem> {
        let missing = [
            ("priorityClassName", "PriorityClass", priority.filter(|name| self.priority_classes.lacks(name))),
            ("runtimeClassName", "RuntimeClass", runtime.filter(|name| self.runtime_classes.lacks(name))),
        ];
        let problem = |(field, kind, name): (&str, &str, Option<&str>)| {
            let message = format!("there is no {kind} {}, so the pods that would get it are refused", name?);
            Some(Problem { field: format!("spec.scheduling.{field}"), message })
        };
        missing.into_iter().filter_map(problem).collect()
    }

    pub fn reads_device_claims(&self) -> bool {
        self.rules().any(|rule| rule.reads_device_claims())
    }

    /// The status that the rule should have. Without `namespaces`, a stored status that may come from them stands.
    pub fn status_of(&self, rule: &Rule, namespaces: Option<NamespaceLabels>, now: Timestamp) -> RuleStatus {
        let validity = self.validity_of(rule, namespaces.unwrap_or_default());
        let is_undecided = namespaces.is_none() && rule.names_pools_by_namespace() && validity == Validity::Valid;
        if is_undecided && rule.status.observed_generation == rule.meta.generation {
            return rule.status.clone();
        }
        validity.status(&rule.status, self.scope.gap_in(&rule.selector.pod), rule.meta.generation, now)
    }

    pub(crate) fn named_group(&self, name: &str) -> NamedGroup<'_> {
        match self.groups.get(name) {
            None => NamedGroup::Missing,
            Some(group) if !group.errors.is_empty() => NamedGroup::Invalid,
            Some(group) => NamedGroup::Valid {
                pools: Cow::Borrowed(&group.pools),
                is_open_ended: group.pools.is_empty() && group.existing_label().is_some(),
            },
        }
    }

    pub(crate) fn meta_of(&self, source: &Source) -> Option<&ObjectMeta> {
        match source {
            Source::Rule(id) => self.rule(id).map(|rule| &rule.meta),
            Source::Group(name) => self.group(name).map(|group| &group.meta),
        }
    }

    /// Every rule that selects the pod, and few that do not.
    pub(crate) fn candidates_for(&self, pod: &AdmissionAttributes) -> Vec<&Rule> {
        self.index.candidates(pod)
    }

    /// By the group's name.
    pub(crate) fn closed_pools(&self) -> impl Iterator<Item = (&Arc<str>, &ClosedPools)> {
        self.closed_groups.iter().filter_map(|(name, group)| Some((name, group.closed.as_ref()?)))
    }

    /// By name.
    pub(crate) fn packing_groups(&self) -> impl Iterator<Item = &Group> {
        self.packing_groups.values().map(Arc::as_ref)
    }

    /// The groups that some rule names.
    pub(crate) fn named_groups(&self) -> BTreeSet<&str> {
        self.rules().flat_map(|rule| rule.pools()).map(|pool| &*pool.group).collect()
    }

    /// Whether a leader would watch the pods for its pools or its splits.
    pub fn needs_pods(&self) -> bool {
        self.has_splits() || self.groups().any(Group::needs_pods)
    }

    /// The node label of a group's pools. A group that does not exist yet has the usual one, so that pods which
    /// require it wait for it.
    pub fn key_of_group(&self, name: &str) -> String {
        let existing = self.groups.get(name).and_then(|group| group.existing_label());
        existing.map_or_else(|| keys::assignment_key(name), str::to_owned)
    }

    /// False where [`Self::key_of_group`] is only a guess: a group that is gone may have had an `existingLabel`.
    pub(crate) fn knows_key_of_group(&self, name: &str) -> bool {
        self.groups.get(name).is_some_and(|group| group.is_key_known())
    }

    /// The group whose pools are told apart by this label or taint.
    pub fn group_of_key<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        let existing = || self.groups().rfind(|group| group.existing_label() == Some(key)).map(|group| &*group.name);
        key.strip_prefix(keys::ASSIGNMENT_PREFIX).or_else(existing)
    }
}
