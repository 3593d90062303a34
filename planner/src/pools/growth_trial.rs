//! Whether growing helps the pods that wait.
//!
//! The planner sees labels, taints, room and volumes, and the scheduler much more. A pod that seems to fit a member and
//! still waits may need a node of its own, for a port or for anti-affinity, or may fit nowhere. One more node tells.

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};

use crate::k8s::PendingKey;

/// The scheduler's longest backoff between two attempts at a pod.
const BACKOFF: SignedDuration = SignedDuration::from_secs(10);
/// How long pods have to take a node that was added for them.
const TRIAL: SignedDuration = SignedDuration::from_secs(15);
/// After a node of its own has helped one pod, the next waits only this long for its own.
const NEXT_POD: SignedDuration = SignedDuration::from_secs(2);

/// By the pool's name, what the pods have in common, and since when they wait.
pub(super) type Trials = HashMap<(String, PendingKey, Option<Timestamp>), Trial>;

#[derive(Clone, Debug)]
pub(super) struct Trial {
    pub stage: Stage,
    /// How many pods waited, and how many of their claims were bound. A change of either is progress.
    pub pods: usize,
    pub bound_claims: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Stage {
    /// Members have room. If the pods still wait at that time, they get a node of their own.
    Fitting {
        until: Timestamp,
    },
    /// This node was added for them, because the members were full or because their room did not help.
    Grown {
        node: String,
        until: Timestamp,
        is_own: bool,
    },
    Futile,
}

impl Stage {
    pub fn fitting(now: Timestamp) -> Self {
        Self::Fitting { until: later(now, BACKOFF) }
    }

    pub fn grown(node: &str, is_own: bool, now: Timestamp) -> Self {
        Self::Grown { node: node.to_owned(), until: later(now, TRIAL), is_own }
    }

    pub fn ends_at(&self) -> Option<Timestamp> {
        match self {
            Self::Fitting { until } | Self::Grown { until, .. } => Some(*until),
            Self::Futile => None,
        }
    }
}

impl Trial {
    /// The stage of pods that were in this trial. `has_room` says whether a node is a member with room for one of them.
    pub fn next(
        &self,
        pods: usize,
        bound_claims: usize,
        has_room: impl Fn(&str) -> bool,
        now: Timestamp,
    ) -> Option<Stage> {
        let has_progress = pods < self.pods || bound_claims != self.bound_claims;
        match &self.stage {
            Stage::Grown { is_own: true, .. } if has_progress => Some(Stage::Fitting { until: later(now, NEXT_POD) }),
            _ if has_progress => None,
            // Other pods were quicker, which says nothing of these.
            Stage::Grown { node, .. } if !has_room(node) => None,
            Stage::Grown { until, .. } if *until <= now => Some(Stage::Futile),
            stage => Some(stage.clone()),
        }
    }
}

fn later(now: Timestamp, wait: SignedDuration) -> Timestamp {
    now.checked_add(wait).unwrap_or(now)
}
