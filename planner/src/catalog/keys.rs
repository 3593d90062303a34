//! The labels and taints that a group puts on its nodes.

use valet_api::keys::{
    ASSIGNMENT_PREFIX, AUTOSCALER_SAFE_PREFIX, LEAVING_PREFIX, PACK_LEFT_PREFIX, PACKED_NODE_PREFIX,
};
use valet_api::v1alpha1::PackLeft;

use crate::cluster::Node;
use crate::k8s::Taint;

/// Whether a member of a PackLeft pool takes new pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PackState {
    Use,
    Avoid,
    Deny,
}

impl PackState {
    /// The value of the label and of the taint.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Use => "Use",
            Self::Avoid => "Avoid",
            Self::Deny => "Deny",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        [Self::Use, Self::Avoid, Self::Deny].into_iter().find(|state| state.as_str() == name)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Keys {
    /// Of the label and the taint that hold the pool.
    pub member: String,
    /// Of the label and the taint that hold the PackLeft state.
    pub packing: String,
    /// Of that taint under `autoscalerSafe`.
    pub safe_packing: String,
    /// Of the label that has another value on each member of a PackLeft pool, and of the taint on those in reserve.
    pub packed_node: String,
    /// Of the taint on a member that waits for its pods before it leaves.
    pub leaving: String,
}

impl Keys {
    pub fn new(group: &str) -> Self {
        Self {
            member: valet_api::keys::assignment_key(group),
            packing: format!("{PACK_LEFT_PREFIX}{group}"),
            safe_packing: format!("{AUTOSCALER_SAFE_PREFIX}{group}"),
            packed_node: format!("{PACKED_NODE_PREFIX}{group}"),
            leaving: format!("{LEAVING_PREFIX}{group}"),
        }
    }

    /// The group, existing or not, that one of valet's own keys belongs to.
    pub fn group_of(key: &str) -> Option<&str> {
        [ASSIGNMENT_PREFIX, PACK_LEFT_PREFIX, PACKED_NODE_PREFIX, LEAVING_PREFIX]
            .iter()
            .find_map(|it| key.strip_prefix(it))
    }

    pub fn are_on(&self, node: &Node) -> bool {
        node.labels.contains_key(&self.member)
            || node.has_taint(&self.member)
            || node.has_taint(&self.leaving)
            || self.packing_is_on(node)
    }

    pub fn packing_is_on(&self, node: &Node) -> bool {
        node.labels.contains_key(&self.packing)
            || node.labels.contains_key(&self.packed_node)
            || node.taints.iter().any(|taint| self.is_packing_taint(taint))
    }

    /// Others use the autoscaler's prefix too, so there only the value tells valet's taint from theirs.
    pub fn is_packing_taint(&self, taint: &Taint) -> bool {
        taint.key == self.packing
            || taint.key == self.packed_node
            || (taint.key == self.safe_packing && PackState::named(&taint.value).is_some())
    }

    /// The group, existing or not, whose PackLeft state the taint holds, as the node's label does.
    pub fn packing_group_of<'t>(taint: &'t Taint, node: &Node) -> Option<&'t str> {
        let group = [PACK_LEFT_PREFIX, AUTOSCALER_SAFE_PREFIX].iter().find_map(|it| taint.key.strip_prefix(it));
        let mut states = node.labels.iter().filter(|(_, state)| **state == taint.value);
        group.filter(|group| states.any(|(key, _)| key.strip_prefix(PACK_LEFT_PREFIX) == Some(group)))
    }

    pub fn packing_taint(&self, packing: &PackLeft) -> &str {
        if packing.autoscaler_safe { &self.safe_packing } else { &self.packing }
    }

    /// Whether the taint is the one that this group keeps for a membership, or for leaving it.
    pub fn is_pool_taint(&self, taint: &Taint) -> bool {
        taint.key == self.member || taint.key == self.leaving
    }

    pub fn labels(&self) -> [&str; 3] {
        [&self.member, &self.packing, &self.packed_node]
    }

    /// Whether the node has this value and effect under the member key, and nothing else there.
    pub fn has_member_taint(&self, node: &Node, wanted: Option<(&str, &str)>) -> bool {
        let present = node.taints.iter().filter(|taint| taint.key == self.member);
        present.map(|taint| (&*taint.value, &*taint.effect)).eq(wanted)
    }
}
