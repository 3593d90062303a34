//! The labels and taints that a group puts on its nodes.

use valet_api::keys::{ASSIGNMENT_PREFIX, AUTOSCALER_SAFE_PREFIX, PACK_LEFT_PREFIX};

use crate::k8s::{Node, Taint};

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

    pub(crate) fn effect(self) -> Option<&'static str> {
        match self {
            Self::Use => None,
            Self::Avoid => Some("PreferNoSchedule"),
            Self::Deny => Some("NoSchedule"),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Keys {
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

    pub fn are_on(&self, node: &Node) -> bool {
        node.labels.contains_key(&self.member) || node.has_taint(&self.member) || self.packing_is_on(node)
    }

    pub fn packing_is_on(&self, node: &Node) -> bool {
        node.labels.contains_key(&self.packing) || node.taints.iter().any(|taint| self.is_packing_taint(taint))
    }

    /// Others use the autoscaler's prefix too, so there only the value tells valet's taint from theirs.
    pub fn is_packing_taint(&self, taint: &Taint) -> bool {
        taint.key == self.packing || (taint.key == self.safe_packing && PackState::named(&taint.value).is_some())
    }

    /// Whether the taint holds the PackLeft state that the node's label has, in whichever group.
    pub fn holds_pack_state(taint: &Taint, node: &Node) -> bool {
        let group = [PACK_LEFT_PREFIX, AUTOSCALER_SAFE_PREFIX].iter().find_map(|it| taint.key.strip_prefix(it));
        group.is_some_and(|group| node.label(&format!("{PACK_LEFT_PREFIX}{group}")) == Some(&taint.value))
    }

    /// Whether the node has this value and effect under the member key, and nothing else there.
    pub fn has_member_taint(&self, node: &Node, wanted: Option<(&str, &str)>) -> bool {
        let present = node.taints.iter().filter(|taint| taint.key == self.member);
        present.map(|taint| (&*taint.value, &*taint.effect)).eq(wanted)
    }
}
