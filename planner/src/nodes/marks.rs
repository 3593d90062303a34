//! The keys under which a group marks its nodes.

use valet_api::keys::{ASSIGNMENT_PREFIX, AUTOSCALER_SAFE_PREFIX, PACK_LEFT_PREFIX};

use super::{Node, PackState, node::Taint};

#[derive(Clone, Debug)]
pub(super) struct Keys {
    /// Of the label and the taint that hold the assignment.
    pub member: String,
    /// Of the label and the taint that hold the PackLeft state.
    pub packing: String,
    /// Of that taint under `autoscalerSafe`.
    pub safe_packing: String,
}

impl Keys {
    pub fn new(group: &str) -> Self {
        Self {
            member: valet_api::keys::assignment_key(group),
            packing: format!("{PACK_LEFT_PREFIX}{group}"),
            safe_packing: format!("{AUTOSCALER_SAFE_PREFIX}{group}"),
        }
    }

    /// The group, existing or not, that one of valet's own keys belongs to.
    pub fn group_of(key: &str) -> Option<&str> {
        key.strip_prefix(ASSIGNMENT_PREFIX).or_else(|| key.strip_prefix(PACK_LEFT_PREFIX))
    }

    pub fn mark(&self, node: &Node) -> bool {
        node.labels.contains_key(&self.member) || node.has_taint(&self.member) || self.mark_as_packed(node)
    }

    pub fn mark_as_packed(&self, node: &Node) -> bool {
        node.labels.contains_key(&self.packing) || node.taints.iter().any(|taint| self.is_packing_taint(taint))
    }

    /// The autoscaler's prefix is open to all, so there only the value tells valet's taint from a namesake.
    pub fn is_packing_taint(&self, taint: &Taint) -> bool {
        taint.key == self.packing
            || (taint.key == self.safe_packing && taint.value.as_deref().and_then(PackState::named).is_some())
    }

    /// Whether the node has this value and effect under the member key, and nothing else there.
    pub fn has_member_taint(&self, node: &Node, wanted: Option<(&str, &str)>) -> bool {
        let present = node.taints.iter().filter(|taint| taint.key == self.member);
        present.map(|taint| (taint.value.as_deref().unwrap_or_default(), &*taint.effect)).eq(wanted)
    }
}
