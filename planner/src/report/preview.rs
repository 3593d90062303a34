//! What a change to the groups, the rules or the namespaces would do.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::Serialize;
use valet_api::keys::ASSIGNMENT_PREFIX;
use valet_api::v1alpha1::{AssignmentStatus, PolicySpec};

use super::drifted::{DriftReport, DriftedPod, DriftedWorkload, drift};
use super::overrides::{Override, overrides};
use super::pools::group_finding;
use super::rules::selecting_nothing;
use crate::catalog::{Catalog, Group, Source};
use crate::cluster::{ClusterState, Namespaces, Node, Phase, Pods};
use crate::drift::depends_on_label;
use crate::finding::{Finding, Severity};
use crate::k8s::condition;
use crate::moves::EvictionView;
use crate::pools::{self, Move};
use crate::text::count;

const MOST_NAMED: usize = 5;

#[derive(Clone, Debug)]
pub struct Preview {
    pub moves: Vec<Move>,
    /// As they would end up.
    pub nodes: Vec<Arc<Node>>,
    /// Every group, as it would end up.
    pub groups: Vec<GroupPreview>,
    /// Only what the change is the cause of. Pods that it would leave held and with nowhere to go count as `pending`.
    pub drift: DriftReport,
    /// The pods that would go on running without a label that they require. A restart of their kubelet can fail them.
    pub left_without_label: Vec<UnlabelledPod>,
    /// Those that the change brings.
    pub overridden: Vec<Override>,
    /// Of the given rules and groups, those that would select no pod or no node.
    pub selecting_nothing: BTreeSet<Source>,
}

impl Preview {
    pub fn needs_attention(&self) -> bool {
        !self.drift.misplaced.is_empty() || self.drift.has_dead_end() || !self.left_without_label.is_empty()
    }

    /// `None` if all would be well.
    pub fn severity(&self) -> Option<Severity> {
        let DriftReport { pending, idle, .. } = &self.drift;
        let is_doubtful = self.needs_attention() || !self.selecting_nothing.is_empty();
        let has_stranded = self.drift.has_dead_end() || !pending.is_empty() || !idle.is_empty();
        if has_stranded { Some(Severity::Critical) } else { is_doubtful.then_some(Severity::Warning) }
    }

    /// In one line.
    pub fn summary(&self) -> String {
        let pods_in = |workloads: &[DriftedWorkload]| workloads.iter().map(|it| it.pods.len()).sum::<usize>();
        let (made, misplaced) = (self.moves.iter().filter(|it| !it.held), &self.drift.misplaced);
        let paced = Some(made.clone().filter(|it| it.paced).count()).filter(|paced| *paced > 0);
        let paced = paced.map(|paced| format!(" ({paced} paced)")).unwrap_or_default();
        let mut text = format!(
            "{}{paced}, {} left misplaced",
            count(made.count(), "move"),
            count(pods_in(misplaced), "running pod")
        );
        text += &self.drift.stranded();
        for source in self.selecting_nothing.iter().take(MOST_NAMED) {
            text += &format!("; {source} selects no {}", if let Source::Group(_) = source { "node" } else { "pod" });
        }
        text
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct UnlabelledPod {
    pub namespace: String,
    pub name: String,
    pub node: String,
    pub group: String,
}

#[derive(Clone, Debug)]
pub struct GroupPreview {
    pub name: String,
    pub pools: Vec<AssignmentStatus>,
    /// Of its Ready condition.
    pub reason: String,
    pub message: String,
}

impl GroupPreview {
    pub fn finding(&self) -> Option<Finding> {
        group_finding(&self.reason, &self.message)
    }
}

/// `today` is the cluster as it is; `catalog` and `namespaces` are what those would be after the change, which
/// brings the `given` rules and groups.
pub fn preview(today: EvictionView, catalog: &Catalog, namespaces: &Namespaces, given: &[Source]) -> Preview {
    let mut changed =
        ClusterState { catalog: catalog.clone(), namespaces: namespaces.clone(), ..today.cluster.clone() };
    let settled = pools::settle(&changed, today.now);
    (changed.catalog, changed.nodes) = (catalog.without_deleted_groups(), settled.nodes.clone());
    let [before, after] =
        [today, EvictionView { cluster: &changed, ..today }].map(|view| drift(view, &PolicySpec::default(), &|_| true));
    let rules = given.iter().filter(|source| matches!(source, Source::Rule(_)));
    let mut unused = selecting_nothing(&changed, rules.cloned().collect());
    let empty = settled.groups.iter().filter(|group| group.status.num_matched == 0);
    unused.extend(empty.map(|group| Source::Group(group.name.as_str().into())).filter(|group| given.contains(group)));
    let groups = settled.groups.into_iter().map(|group| {
        let (reason, message) = condition::ready(&group.status.conditions);
        GroupPreview { name: group.name, pools: group.status.assignments, reason, message }
    });
    let left_without_label = left_without_label(&today.cluster.nodes, &settled.nodes, &today.cluster.pods);
    Preview {
        groups: groups.collect(),
        moves: settled.moves,
        nodes: settled.nodes,
        drift: beyond(after, &before),
        left_without_label,
        selecting_nothing: unused,
        overridden: overrides(&changed).difference(&overrides(today.cluster)).cloned().collect(),
    }
}

/// What `after` says and `before` does not.
fn beyond(mut after: DriftReport, before: &DriftReport) -> DriftReport {
    let earlier = || [&before.misplaced, &before.held, &before.pending, &before.idle].into_iter().flatten();
    let drifts: HashMap<_, _> = earlier().flat_map(|it| &it.pods).map(|pod| (pod.uid, pod.drift.as_ref())).collect();
    let obstacles: BTreeSet<_> =
        earlier().filter_map(|it| Some((&it.workload, it.obstacle.as_ref()?.blocker.reason()))).collect();
    let has_new_obstacle = |it: &DriftedWorkload| {
        it.obstacle.as_ref().is_some_and(|new| !obstacles.contains(&(&it.workload, new.blocker.reason())))
    };
    for workload in after.misplaced.iter_mut().filter(|it| !(it.is_dead_end() && has_new_obstacle(it))) {
        workload.pods.retain_mut(|DriftedPod { uid, drift, .. }| {
            *drift = drift.take().and_then(|drift| drift.beyond(drifts.get(uid).copied().flatten()));
            drift.is_some()
        });
    }
    after.misplaced.retain(|workload| !workload.pods.is_empty());
    after.pending.extend(std::mem::take(&mut after.held).into_iter().filter(DriftedWorkload::is_dead_end));
    after.pending.retain(has_new_obstacle);
    after.idle.retain(has_new_obstacle);
    let splits: BTreeSet<_> = before.splits.iter().map(|it| (&it.namespace, &it.owner, it.to_string())).collect();
    after.splits.retain(|it| !splits.contains(&(&it.namespace, &it.owner, it.to_string())));
    after
}

fn left_without_label(before: &[Arc<Node>], after: &[Arc<Node>], pods: &Pods) -> Vec<UnlabelledPod> {
    let changed = before.iter().zip(after).filter(|(old, new)| !Arc::ptr_eq(old, new));
    let nodes: HashMap<_, _> = changed.map(|(old, new)| (&*old.name, (old, new))).collect();
    let mut found = Vec::new();
    for pod in pods.iter().filter(|pod| pod.phase == Phase::Bound && !pod.class.belongs_to_its_node()) {
        let Some((old, new)) = pod.node.as_deref().and_then(|name| nodes.get(name)) else { continue };
        for (key, group) in old.labels.keys().filter_map(|key| Some((key, key.strip_prefix(ASSIGNMENT_PREFIX)?))) {
            if depends_on_label(&pod.class.spec, old, key, new.label(key)) {
                let (namespace, name) = (pod.class.namespace.clone(), pod.name.to_string());
                found.push(UnlabelledPod { namespace, name, node: old.name.clone(), group: group.to_owned() });
            }
        }
    }
    found
}

/// A group whose `existingLabel` differs between the two, which the API server would not allow.
pub fn immutable_change(before: &Catalog, after: &Catalog) -> Option<Source> {
    let label = |group: &Group| group.spec.as_ref().and_then(|spec| spec.existing_label.clone());
    let changed = before.groups().find(|old| after.group(&old.name).is_some_and(|new| label(old) != label(new)));
    changed.map(|group| Source::Group(group.name.clone()))
}
