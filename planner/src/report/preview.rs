//! What a change to the groups, the rules or the namespaces would do.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::Serialize;
use valet_api::keys::ASSIGNMENT_PREFIX;
use valet_api::v1alpha1::{AssignmentStatus, PolicySpec};

use super::drifted::{DriftReport, DriftedPod, DriftedWorkload, drift};
use super::overrides::{Override, overrides};
use crate::catalog::{Catalog, Group, Source};
use crate::cluster::{ClusterState, Namespaces, Node, Phase, Pods};
use crate::drift::depends_on_label;
use crate::k8s::condition;
use crate::moves::EvictionView;
use crate::pools::{self, Move};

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

/// `today` is the cluster as it is; `catalog` and `namespaces` are what those would be after the change.
pub fn preview(today: EvictionView, catalog: &Catalog, namespaces: &Namespaces) -> Preview {
    let mut changed =
        ClusterState { catalog: catalog.clone(), namespaces: namespaces.clone(), ..today.cluster.clone() };
    let settled = pools::settle(&changed, today.now);
    (changed.catalog, changed.nodes) = (catalog.without_deleted_groups(), settled.nodes.clone());
    let [before, after] =
        [today, EvictionView { cluster: &changed, ..today }].map(|view| drift(view, &PolicySpec::default(), &|_| true));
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
