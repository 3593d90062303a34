//! What a change to the groups, the rules or the namespaces would do.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Serialize;
use valet_api::keys::ASSIGNMENT_PREFIX;
use valet_api::v1alpha1::AssignmentStatus;

use super::drifted::{DriftedWorkload, by_workload};
use crate::catalog::{Catalog, Group, Source};
use crate::drift::{ClusterView, Detector, depends_on_label};
use crate::k8s::{Namespaces, Node, Phase, Pod, PodUsage, Volumes, condition};
use crate::pools::{self, Move};

#[derive(Clone, Debug)]
pub struct Preview {
    pub moves: Vec<Move>,
    /// Every group, as it would end up.
    pub groups: Vec<GroupPreview>,
    /// Only the pods that the change would misplace.
    pub misplaced: Vec<DriftedWorkload>,
    /// The pods that would go on running without a label that they require. A restart of their kubelet can fail them.
    pub left_without_label: Vec<UnlabelledPod>,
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
pub fn preview(
    today: ClusterView,
    catalog: &Catalog,
    namespaces: &Namespaces,
    pods: &[Pod],
    volumes: Option<&Volumes>,
    now: Timestamp,
) -> Preview {
    let settled =
        pools::settle(catalog, namespaces, today.nodes, &pods.iter().map(PodUsage::from).collect(), volumes, now);
    let mut before = Detector::new(today);
    let mut after = Detector::new(ClusterView { catalog, namespaces, nodes: &settled.nodes, ..today });
    let bound = pods.iter().filter(|pod| pod.phase == Phase::Bound);
    let misplaced = bound.filter_map(|pod| Some((pod, after.check(pod)?.beyond(before.check(pod).as_ref())?)));
    let misplaced = by_workload(today.owners, misplaced);
    let groups = settled.groups.into_iter().map(|group| {
        let (reason, message) = condition::ready(&group.status.conditions);
        GroupPreview { name: group.name, pools: group.status.assignments, reason, message }
    });
    let left_without_label = left_without_label(today.nodes, &settled.nodes, pods);
    Preview { groups: groups.collect(), moves: settled.moves, misplaced, left_without_label }
}

fn left_without_label(before: &[Node], after: &[Node], pods: &[Pod]) -> Vec<UnlabelledPod> {
    let nodes: HashMap<_, _> = before.iter().zip(after).map(|(old, new)| (&*old.name, (old, new))).collect();
    let mut found = Vec::new();
    for pod in pods.iter().filter(|pod| {
        pod.phase == Phase::Bound && !pod.class.has_daemon_set_owner() && !pod.class.has_mirror_annotation
    }) {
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
