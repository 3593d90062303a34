//! Groups that select nodes by each other's labels.

use std::collections::BTreeSet;

use super::group::{Group, GroupMode};
use super::keys::Keys;

/// Each set of groups in which every one depends on all the others, directly or not. `groups` are in the order of their
/// names, and so is each set.
pub(crate) fn circles<'a>(groups: &[&'a Group]) -> Vec<Vec<&'a Group>> {
    let position = |name: &str| groups.binary_search_by(|group| (*group.name).cmp(name)).ok();
    let read_by = |group: &&Group| -> BTreeSet<usize> {
        let writes_nodes = matches!(group.mode, GroupMode::Active | GroupMode::Paused);
        group.layout.labels_read().filter(|_| writes_nodes).filter_map(Keys::group_of).filter_map(position).collect()
    };
    let reads: Vec<_> = groups.iter().map(read_by).collect();
    let reach = |from: usize| {
        let (mut reached, mut next) = (BTreeSet::new(), vec![from]);
        while let Some(at) = next.pop() {
            next.extend(reads[at].iter().filter(|&&read| reached.insert(read)));
        }
        reached
    };
    let reached: Vec<_> = (0..groups.len()).map(reach).collect();
    let circle = |first: usize| {
        let all = Vec::from_iter(reached[first].iter().copied().filter(|&other| reached[other].contains(&first)));
        (all.len() > 1 && all[0] == first).then(|| all.into_iter().map(|at| groups[at]).collect())
    };
    (0..groups.len()).filter_map(circle).collect()
}
