//! Groups in a circle, each of which selects nodes by the others' labels.

use std::borrow::Cow;

use super::write::NodeDraft;
use crate::catalog::Group;
use crate::cluster::Node;

/// Each node as `group` should see it: with what the earlier groups write in this plan, and without the labels of a
/// later group that is about to lose the node to this one. So the earlier name wins.
pub(super) fn seen_by<'a>(group: &Group, circle: &[&Group], drafts: &[NodeDraft<'a>]) -> Vec<Cow<'a, Node>> {
    let later = circle.iter().filter(|other| other.name > group.name && other.is_active());
    let seen = |draft: &NodeDraft<'a>| {
        let mut node = draft.after_write();
        if node.labels.contains_key(&group.layout.keys.member) {
            let losing: Vec<_> = later.clone().filter(|other| !other.layout.matches(&node)).collect();
            for key in losing.into_iter().flat_map(|other| other.layout.keys.labels()) {
                if node.labels.contains_key(key) {
                    node.to_mut().labels.remove(key);
                }
            }
        }
        node
    };
    drafts.iter().map(seen).collect()
}
