//! A move and its reason, as Events and `valetctl plan` tell them.

use std::fmt;

use serde::Serialize;

use crate::cluster::Unavailable;
use crate::text::count;

/// A change to one node's pool in one group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    pub group: String,
    pub node: String,
    pub from: Option<String>,
    pub to: Option<String>,
    pub reason: Reason,
    /// Whether it counts toward the group's `maxMovesPerMinute`.
    pub paced: bool,
    /// Whether it has to wait: for its turn, for pods, or because the group is paused or unstable.
    pub held: bool,
    /// The number of pods that it waits for, because they depend on its label.
    pub waits_for_pods: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Reason {
    Short,
    TakenByHigher,
    Surplus,
    Cordoned,
    NotReady,
    Removal,
    Spread,
    LeftOver,
    AssignmentDropped,
    LeftGroup,
    GroupDeleted,
    /// The pool stays, and only the taint changes.
    Retainted,
    /// The node does not match its pool's `targetSelector`.
    NotSelected,
    /// An elastic pool grows for pods that wait.
    Growth,
    /// An elastic pool gives back a node above its size.
    Idle,
    /// A short pool takes a node that an elastic one has above its size.
    Reclaimed,
    /// A member is swapped for a node that waiting pods can use.
    WaitingPods,
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [&self.from, &self.to]
            .map(|pool| pool.as_ref().map_or("no pool".into(), |pool| format!("{}/{pool}", self.group)));
        match self.waits_for_pods {
            0 if self.held => write!(f, "{} is held back from going from {from} to {to}", self.node),
            0 => write!(f, "{} goes from {from} to {to}", self.node),
            pods => write!(f, "{} goes from {from} to {to} only after a move of {}", self.node, count(pods, "pod")),
        }
    }
}

impl Reason {
    /// Whether a member leaves for this reason only because another node joins its pool.
    pub(super) fn needs_replacement(self) -> bool {
        matches!(
            self,
            Self::Surplus | Self::Cordoned | Self::NotReady | Self::Removal | Self::Spread | Self::WaitingPods
        )
    }
}

impl From<Unavailable> for Reason {
    fn from(cause: Unavailable) -> Self {
        match cause {
            Unavailable::Cordoned => Self::Cordoned,
            Unavailable::NotReady => Self::NotReady,
            Unavailable::Removal => Self::Removal,
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Short => "the pool was short",
            Self::TakenByHigher => "a higher pool was short",
            Self::Surplus => "the node was surplus",
            Self::Cordoned => "the node is cordoned",
            Self::NotReady => "the node is not Ready",
            Self::Removal => "the node is being removed",
            Self::Spread => "to spread the members evenly",
            Self::LeftOver => "no other pool needs the node",
            Self::AssignmentDropped => "the group has no such pool",
            Self::LeftGroup => "the node is no longer in the group",
            Self::GroupDeleted => "the group is being deleted",
            Self::Retainted => "its taint did not match its pool",
            Self::NotSelected => "the node does not match the pool's targetSelector",
            Self::Growth => "pods were waiting for the pool",
            Self::Idle => "the node was idle",
            Self::Reclaimed => "a pool was short, and an elastic one had nodes above its size",
            Self::WaitingPods => "pods were waiting that no member could take",
        })
    }
}
