//! What a change to the groups, the rules or the namespaces would do.

use jiff::Timestamp;
use valet_api::v1alpha1::AssignmentStatus;

use super::drifted::{DriftedWorkload, by_workload};
use crate::catalog::{Catalog, Group, Source};
use crate::drift::{ClusterView, Detector};
use crate::k8s::{Namespaces, Phase, Pod, PodUsage, condition};
use crate::pools::{self, Move};

#[derive(Clone, Debug)]
pub struct Preview {
    pub moves: Vec<Move>,
    /// Every group, as it would end up.
    pub groups: Vec<GroupPreview>,
    /// Only the pods that the change would misplace.
    pub misplaced: Vec<DriftedWorkload>,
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
    now: Timestamp,
) -> Preview {
    let settled = pools::settle(catalog, today.nodes, &pods.iter().map(PodUsage::from).collect(), now);
    let mut before = Detector::new(today);
    let mut after = Detector::new(ClusterView { catalog, namespaces, nodes: &settled.nodes, ..today });
    let bound = pods.iter().filter(|pod| pod.phase == Phase::Bound);
    let misplaced = bound.filter_map(|pod| Some((pod, after.check(pod)?.beyond(before.check(pod).as_ref())?)));
    let misplaced = by_workload(today.owners, misplaced);
    let groups = settled.groups.into_iter().map(|group| {
        let (reason, message) = condition::ready(&group.status.conditions);
        GroupPreview { name: group.name, pools: group.status.assignments, reason, message }
    });
    Preview { groups: groups.collect(), moves: settled.moves, misplaced }
}

/// A group whose `existingLabel` differs between the two, which the API server would not allow.
pub fn immutable_change(before: &Catalog, after: &Catalog) -> Option<Source> {
    let label = |group: &Group| group.spec.as_ref().and_then(|spec| spec.existing_label.clone());
    let changed = before.groups().find(|old| after.group(&old.name).is_some_and(|new| label(old) != label(new)));
    changed.map(|group| Source::Group(group.name.clone()))
}
